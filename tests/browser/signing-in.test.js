import assert from "node:assert/strict";
import { test } from "node:test";

import { App, ZONE, assertSound } from "./harness.js";

test("a token signs in and leads to the page that was asked for; signing out ends it", async (t) => {
  const app = await App.start(t);
  const page = await app.open("/audit", { signIn: false, refusals: [401] });
  await assertSound(page);
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await page.getByText("That token is not known here").waitFor();
  await page.getByLabel("Token").fill(` ${app.token} `);
  await page.keyboard.press("Enter");
  await page.waitForURL("/audit");

  const cookies = await page.context().cookies();
  const session = cookies.find((it) => it.name.startsWith("rehook_session"));
  assert.deepEqual([session.httpOnly, session.sameSite], [true, "Lax"]);
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.waitForURL("/sign-in");
  await page.context().addCookies([session]);
  await page.goto("/audit");
  assert.match(page.url(), /sign-in/);
});

test("the link of `rehook open` signs in once, and the page takes the viewer's zone", async (t) => {
  const app = await App.start(t);
  const link = app.rehook("open", "--print").trim();
  const page = await app.open(link, { signIn: false });
  await page.waitForFunction("document.cookie.includes('rehook_zone')");
  await page.waitForFunction("performance.getEntriesByType('navigation')[0].type === 'reload'");
  await page.goto("/audit");
  const time = page.locator("main time").first();
  const at = new Date(await time.getAttribute("datetime"));
  assert.ok(
    (await time.textContent()).includes(at.toLocaleTimeString("en-GB", { timeZone: ZONE })),
  );

  const second = await app.open(link, { signIn: false, refusals: [401] });
  await second.getByText("That link has been used").waitFor();
});

test("each tab stays in its workspace, and the theme is kept", async (t) => {
  const app = await App.start(t);
  await app.api("POST", "/api/workspaces", { name: "acme" });
  const page = await app.open("/", { refusals: [404] });
  await page.getByRole("button", { name: "Switch theme" }).click();
  await page.getByLabel("Workspace").selectOption("acme");
  await page.locator("body[data-workspace=acme]").waitFor();
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  await page.goto("/sources/shop");
  await page.getByRole("heading", { name: "Not found" }).waitFor();
  await assertSound(page);
});
