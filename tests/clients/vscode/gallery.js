// Run by ask-vscode-gallery.
import fs from "node:fs";
import net from "node:net";
import { home, open, read, stub, until } from "./session.js";

const [installed, policyFile, name, socket] = process.argv.slice(2);
const policy = read(policyFile);
net.createServer((client) => {
  const service = net.connect(socket);
  [client, service].forEach((end) => end.on("error", () => {}));
  client.pipe(service).pipe(client);
}).listen(new URL(policy.McpGalleryServiceUrl).port, "127.0.0.1");
stub("npx");

const { page, order, startServers } = await open(installed, policy);
await order("workbench.extensions.search", "@mcp ");
// The web build has no profile of its own to install into.
await page.locator(".monaco-list-row").filter({ hasText: name }).first().click({ button: "right", timeout: 120_000 });
await page.getByRole("menuitem", { name: "Install in Workspace" }).hover();
await page.keyboard.press("Enter");
const config = () => [".vscode/mcp.json", ".mcp.json"].map((file) => `${home}/work/${file}`).find(fs.existsSync);
await until("wrote a config", config);
console.error((await startServers("npx")).join("\n"));
console.log(JSON.stringify({ path: config().slice(`${home}/work/`.length), text: fs.readFileSync(config(), "utf8") }));
process.exit();
