// One VS Code window in Chromium, inside `sealed`. No real server starts: each bare command is a stub.
import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import { createRequire } from "node:module";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const home = process.env.HOME;
export const read = (file) => JSON.parse(fs.readFileSync(file, "utf8"));

export function put(file, content, mode) {
  fs.mkdirSync(path.dirname(`${home}/${file}`), { recursive: true });
  fs.writeFileSync(`${home}/${file}`, typeof content === "string" ? content : JSON.stringify(content), { mode });
}

export async function until(what, holds) {
  for (let tries = 0; tries < 900; tries++) {
    if (await holds()) return;
    await sleep(200);
  }
  throw new Error(`VS Code never ${what}`);
}

/** It writes into the project, where a sandbox lets it, and says whether it could read `~/private`. */
export function stub(command) {
  const note = `$ASKED_NAME: $(basename "$0") $* ($(cat ${home}/private/file 2>/dev/null || echo confined))`;
  put("private/file", "free");
  put(`bin/${command}`, `#!/bin/sh\necho "${note}" >>${home}/work/started\nsleep 60\n`, 0o755);
}

const ports = new Set();

/** Makes a URL's host this loopback, in the private /etc, and notes each request to it. */
export function mock(url) {
  const isSecure = url.protocol === "https:";
  const port = url.port || (isSecure ? 443 : 80);
  fs.appendFileSync("/etc/hosts", `\n127.0.0.1 ${url.hostname}`);
  if (ports.has(port)) return;
  ports.add(port);
  function answer(request, response) {
    fs.appendFileSync(`${home}/work/started`, `${request.headers["asked-name"]}: ${request.headers.host}${request.url}\n`);
    response.writeHead(500).end();
  }
  const [key, cert] = [`${home}/key`, `${home}/cert`];
  execFileSync("openssl", `req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout ${key} -out ${cert}`.split(" "), { stdio: "ignore" });
  const tls = { key: fs.readFileSync(key), cert: fs.readFileSync(cert) };
  (isSecure ? https.createServer(tls, answer) : http.createServer(answer)).listen(port, "127.0.0.1");
}

/** Runs each command that is written to the file `order`, and then removes that file. */
const EXTENSION = `
  const { commands } = require("vscode");
  const fs = require("fs");
  exports.activate = () => setInterval(() => {
    if (!fs.existsSync("${home}/order")) return;
    const order = JSON.parse(fs.readFileSync("${home}/order", "utf8"));
    fs.rmSync("${home}/order");
    commands.executeCommand(...order);
  }, 100);`;

async function order(...command) {
  put("order.new", command);
  fs.renameSync(`${home}/order.new`, `${home}/order`);
  await until("took a command", () => !fs.existsSync(`${home}/order`));
}

/**
 * VS Code finds its servers by degrees and tells nobody when it is done. So they are started until `sign` has, and then
 * for as long as more follow. Gives what the stubs and mocks have noted.
 */
async function startServers(sign) {
  const noted = () => [...new Set(fs.readFileSync(`${home}/work/started`, "utf8").split("\n").filter(Boolean))];
  let before;
  for (let round = 0; round < 40; round++) {
    await order("workbench.mcp.startServer", "*", { autoTrustChanges: true, promptType: "only-new" });
    await sleep(4000);
    if (noted().length === before) return noted();
    if (noted().some((line) => line.includes(sign))) before = noted().length;
  }
  throw new Error(`VS Code never started ${sign}`);
}

/** The web build reads no policy file, so its values go in as the settings that they stand for. */
export async function open(installed, policy) {
  const list = (text) => text && JSON.parse(text);
  put("data/User/settings.json", {
    "chat.mcp.allowedServers": list(policy.ChatAllowedMcpServers),
    "chat.mcp.deniedServers": list(policy.ChatDeniedMcpServers),
    "chat.mcp.gallery.serviceUrl": policy.McpGalleryServiceUrl,
    "chat.mcp.gallery.enabled": Boolean(policy.McpGalleryServiceUrl),
    "workbench.startupEditor": "none",
  });
  put("work/started", "");
  put("extensions/test.ask-1.0.0/main.js", EXTENSION);
  put("extensions/test.ask-1.0.0/package.json", {
    name: "ask", publisher: "test", version: "1.0.0", main: "main.js",
    engines: { vscode: "^1.100.0" }, activationEvents: ["onStartupFinished"],
  });
  const url = "http://127.0.0.1:8123";
  spawn(process.execPath, [
    `${installed}/node_modules/code-server/lib/vscode/out/server-main.js`,
    ...["--host", "127.0.0.1", "--port", "8123", "--without-connection-token", "--accept-server-license-terms"],
    ...["--disable-workspace-trust", "--disable-telemetry", "--force-disable-user-env"],
    ...["--server-data-dir", home, "--user-data-dir", `${home}/data`, "--extensions-dir", `${home}/extensions`],
  ], { env: { ...process.env, PATH: `${home}/bin:/usr/bin:/bin`, NODE_TLS_REJECT_UNAUTHORIZED: "0" }, stdio: "ignore" });
  await until("listened", () => fetch(`${url}/version`).catch(() => false));

  const { chromium } = createRequire(`${installed}/`)("playwright-core");
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  const page = await browser.newPage();
  await page.goto(`${url}/?folder=${home}/work`, { timeout: 120_000 });
  await order("noop");
  return { page, order, startServers };
}
