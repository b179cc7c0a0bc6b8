// The main job, as the README tells it: from the set-up link to a scan.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { PROGRAM, browse, fill, folder, inspect, inspectMenu, press, sees, serve } from "./support.js";

test("an admin approves two servers, and a developer pulls and scans them", async (t) => {
  const service = await serve(t);
  const page = await (await browse(t, service.url))();
  await page.goto(service.printed.match(/first admin at (\S+)/)[1]);
  await inspect(page, "welcome");
  await fill(page, "Email", "admin@example.com");
  await fill(page, "Password", "correct horse battery");
  await press(page, "Continue");
  await sees(page, "The steps to a first policy");
  await inspectMenu(page, "empty");

  await page.goto("/teams");
  await fill(page, "Slug", "Web Team");
  await press(page, "Create the team");
  assert.equal(await page.getByLabel("Slug").inputValue(), "Web Team");
  await inspect(page, "error-form");
  await fill(page, "Slug", "web");
  await press(page, "Create the team");
  await inspect(page, "empty-team");

  await page.getByRole("link", { name: "Add a server" }).click();
  await inspect(page, "add");
  await fill(page, "Snippet", '{"mcpServers": {"playwright": {"command": "npx", "args": ["-y", "@playwright/mcp@latest"]}}}');
  await press(page, "Review it");
  await sees(page, "is not pinned; write an exact version");
  await inspect(page, "add-unpinned");
  await fill(page, "Command or URL", "npx -y @playwright/mcp@0.0.41");
  await press(page, "Approve");
  await sees(page, "Approved playwright 0.0.41 for web");

  await page.goto("/add?team=web");
  await fill(page, "Snippet", "https://mcp.context7.com/mcp");
  await press(page, "Review it");
  await press(page, "Approve");
  await sees(page, "Approved context7");

  await page.goto("/tokens");
  await fill(page, "Name", "laptop");
  await page.getByLabel("web", { exact: true }).check();
  await press(page, "Create the token");
  await inspect(page, "token");
  const [cwd, HOME, MCPOLICY_TOKEN] = [folder(t), folder(t), await page.locator("#revealed pre code").innerText()];
  const run = (command) => spawnSync(PROGRAM, [command], { cwd, encoding: "utf8", env: { HOME, MCPOLICY_URL: service.url, MCPOLICY_TOKEN } });
  assert.deepEqual([run("pull").status, run("scan").status], [0, 0]);
  const file = join(cwd, ".mcp.json");
  assert.deepEqual(Object.keys(JSON.parse(readFileSync(file)).mcpServers), ["context7", "playwright"]);
  writeFileSync(file, readFileSync(file, "utf8").replace("0.0.41", "0.0.42"));
  const { status, stdout } = run("scan");
  assert.equal(status, 1);

  await page.goto(stdout.match(/http:\S+\/add\?\S+/)[0]);
  assert.equal(await page.getByLabel("Command or URL").inputValue(), "npx -y @playwright/mcp@0.0.42");
  await page.goto("/servers/nothing");
  await inspect(page, "error-page");
  await page.goto("/docs/");
  await sees(page, "Approve or request launches");
});
