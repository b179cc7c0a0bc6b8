// What only a real browser shows: Back, a new sign-in, and the pointer.

import assert from "node:assert/strict";
import { test } from "node:test";

import { browse, fill, inspect, press, sees, serve } from "./support.js";

test("a form keeps what was typed, and its button stays readable", async (t) => {
  const service = await serve(t);
  const page = await (await browse(t, service.url))();
  const signIn = async (tab, button) => {
    await fill(tab, "Email", "admin@example.com");
    await fill(tab, "Password", "correct horse battery");
    await press(tab, button);
  };
  await page.goto(service.printed.match(/first admin at (\S+)/)[1]);
  await signIn(page, "Continue");

  await page.goto("/add");
  await fill(page, "Snippet", "npx -y notes@1.0.0");
  await press(page, "Review it");
  await fill(page, "Reason", "typed with care");
  await page.getByRole("link", { name: "Teams" }).click();
  await page.goBack();
  await page.waitForFunction(() => document.querySelector("[name=reason]")?.value === "typed with care");

  const button = page.getByRole("button", { name: "Approve", exact: true });
  const background = () => button.evaluate((element) => getComputedStyle(element).backgroundColor);
  const atRest = await background();
  await button.hover();
  assert.equal(await background(), atRest);

  await page.context().clearCookies();
  await press(page, "Approve");
  await inspect(page, "sign-in-ended");
  const [tab] = await Promise.all([page.waitForEvent("popup"), page.getByRole("link", { name: "Sign in" }).click()]);
  await signIn(tab, "Sign in");
  await press(page, "2. Go back to the form");
  assert.equal(await page.getByLabel("Reason").inputValue(), "typed with care");
  await press(page, "Approve");
  await sees(page, "Approved notes 1.0.0");
});
