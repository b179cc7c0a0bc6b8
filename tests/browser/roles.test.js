// The developer's, the approver's and the admin's paths through the example data.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";

import { browse, fill, inspect, inspectMenu, press, sees, serve } from "./support.js";

/** An upstream registry with one server, and an npm index with its package. */
async function upstream(t) {
  const packages = [{ registryType: "npm", identifier: "@example/notes-mcp", version: "latest" }];
  const servers = [{ server: { name: "com.example/notes", version: "1.2.0", description: "Reads and writes notes", packages } }];
  const manifest = { license: "MIT", author: "Example tools", dist: { integrity: "sha512-abc" }, scripts: { postinstall: "node build.js" } };
  const document = { "dist-tags": { latest: "1.2.0" }, versions: { "1.2.0": manifest }, time: { "1.2.0": new Date() } };
  const server = createServer(({ url }, response) => {
    response.statusCode = /servers|notes/.test(url) ? 200 : 503;
    response.end(JSON.stringify(url.includes("/servers") ? { servers } : document));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test("with the example data", async (t) => {
  const service = await serve(t, "--demo");
  const [open, url] = [await browse(t, service.url), await upstream(t)];
  const signIn = async (name) => {
    const page = await open();
    await page.goto("/");
    await page.getByLabel("Email").focus();
    await page.keyboard.type(`${name}@example.com`);
    await page.keyboard.press("Tab");
    await page.keyboard.type(`${service.printed.match(/password (\S+)/)[1]}\n`);
    await sees(page, "Example data.");
    return page;
  };
  const [developer, approver, admin] = [await signIn("developer"), await signIn("approver"), await signIn("admin")];

  await t.test("every page is accessible", async () => {
    await inspectMenu(admin, "full");
    for (const path of ["/servers/files", "/teams/web", "/audit/4", "/people/3", "/inventory/uses?enforce=data"]) {
      assert.equal((await admin.goto(path)).status(), 200, path);
      await inspect(admin, `full${path.split("?")[0].replaceAll("/", "-")}`);
    }
  });

  await t.test("an approver reads an upgrade as a diff, limits its tools, and sees drift", async () => {
    await admin.goto("/requests");
    await admin.getByRole("link", { name: "git", exact: true }).click();
    await sees(admin, "Pushes a branch to a remote.");
    await inspect(admin, "examined-upgrade");
    await admin.getByLabel("git_push").uncheck();
    await press(admin, "Limit it to the ticked tools");
    await sees(admin, "git_blame, git_log, git_reset");
    await inspect(admin, "examined-limit");

    await admin.goto("/servers/docs");
    await admin.getByRole("link", { name: "See the change." }).click();
    await sees(admin, "What has changed since it was approved");
    await inspect(admin, "examined-drift");
  });

  await t.test("a developer takes a config, tries a file and asks for a server from upstream", async () => {
    await inspect(developer, "developer-overview");
    await developer.goto("/use");
    await developer.getByLabel("Client").selectOption("vscode");
    await developer.getByLabel("files").uncheck();
    await press(developer, "Update");
    assert.deepEqual(Object.keys(JSON.parse(await developer.locator(".copyable code").first().innerText()).servers), ["browser", "docs", "git"]);
    await inspect(developer, "developer-config");

    await developer.goto("/try");
    await fill(developer, "Config file", '{"mcpServers": {"git": {"command": "uvx", "args": ["example-git-mcp"]}}}');
    await press(developer, "Check it");
    await sees(developer, "It would fail.");
    await inspect(developer, "developer-try");

    await admin.goto("/sources");
    await fill(admin, "Address", url);
    await press(admin, "Save the source");
    await inspect(admin, "sources");
    await service.api("POST", "/sources", { kind: "registry", url });
    await developer.goto("/add");
    await developer.getByRole("link", { name: "Search the registry" }).click();
    await inspect(developer, "developer-discover");
    await press(developer, "Review it");
    assert.equal(await developer.getByLabel("Command or URL").inputValue(), "npx -y @example/notes-mcp@1.2.0");
    await inspect(developer, "developer-ask");
    await fill(developer, "What do you need it for?", "Meeting notes");
    await press(developer, "Send the request");
    await sees(developer, "Asked for notes 1.2.0");
  });

  await t.test("an approver approves one request and rejects another", async () => {
    await approver.goto("/requests");
    await approver.getByRole("link", { name: "notes", exact: true }).click();
    await inspect(approver, "approver-review");
    await press(approver, "Approve");
    await sees(approver, "3 days old");
    await approver.getByLabel("I accept a version that is younger").check();
    await press(approver, "Approve");
    await sees(approver, "Approved notes 1.2.0");

    await approver.goto("/requests");
    await approver.getByRole("link", { name: "git", exact: true }).click();
    await inspect(approver, "approver-upgrade");
    await fill(approver, "Comment", "Wait for the fix");
    await press(approver, "Reject");
    await developer.goto("/requests");
    await sees(developer, "Wait for the fix");
  });

  await t.test("an admin promotes, exempts, blocks and finds who was exposed", async () => {
    await admin.goto("/servers/browser");
    await admin.getByText("Promote", { exact: true }).click();
    await sees(admin, "of devices already allow it");
    await admin.getByText("Revoke", { exact: true }).last().click();
    await sees(admin, "This affects");
    await inspect(admin, "admin-upgrade");
    await press(admin, "Make it current");

    await admin.goto("/inventory?failing=on");
    await admin.getByLabel("@example/memory-mcp", { exact: true }).check();
    await fill(admin, "Reason", "Rollout");
    await press(admin, "Exempt for 30 days");
    await sees(admin, /Exempted \d+ entries/);
    await admin.getByLabel("example-search-mcp", { exact: true }).check();
    await press(admin, "Review them");
    await sees(admin, "This is ready.");

    await admin.goto("/inventory");
    await admin.getByRole("link", { name: "Block example-search-mcp" }).click();
    await press(admin, "See what it hits");
    await sees(admin, "This affects");
    await inspect(admin, "admin-block");
    await press(admin, "Block it everywhere");
    await admin.getByRole("link", { name: "Who was exposed" }).first().click();
    await sees(admin, "SEARCH_API_KEY");
    await inspect(admin, "admin-exposure");
    const [download] = await Promise.all([admin.waitForEvent("download"), admin.getByText("Export CSV").click()]);
    assert.equal(download.suggestedFilename(), "mcpolicy-uses.csv");
    await admin.goto("/exemptions");
    await inspect(admin, "admin-exemptions");
  });
});
