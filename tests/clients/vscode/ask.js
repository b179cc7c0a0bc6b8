// Run by ask-vscode.
import { mock, open, put, read, stub } from "./session.js";

const [installed, policyFile, configFile] = process.argv.slice(2);
const config = read(configFile);
const servers = config.servers ?? config.mcpServers;
// No client compares variables or headers, so one can tell the stub or the mock which server it is.
for (const [name, entry] of Object.entries(servers)) {
  if (entry.command) {
    entry.env = { ...entry.env, ASKED_NAME: name };
    if (!entry.command.includes("/")) stub(entry.command);
  } else if (entry.url.startsWith("http")) {
    entry.headers = { ...entry.headers, "Asked-Name": name };
    mock(new URL(entry.url.replace(/\$\{(?:env:)?(\w+)\}/g, (_, variable) => process.env[variable])));
  }
}
// One that must start, so that the others are not taken for blocked while VS Code is merely slow.
const policy = read(policyFile);
const names = Object.keys(servers);
servers.canary = { command: "canary", args: [] };
stub("canary");
policy.ChatAllowedMcpServers &&= JSON.stringify([...JSON.parse(policy.ChatAllowedMcpServers), { serverCommand: ["canary"] }]);
put(config.servers ? "work/.vscode/mcp.json" : "work/.mcp.json", config);

const { startServers } = await open(installed, policy);
// A sandbox takes longer to come up than the canary does.
if (Object.values(servers).some((entry) => entry.sandboxEnabled)) await startServers("canary");
const started = await startServers("canary");
console.error(started.join("\n"));
for (const name of names) {
  console.log(name, started.some((line) => line.startsWith(`${name}: `)) ? "allowed" : "blocked");
}
process.exit();
