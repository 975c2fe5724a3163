import assert from "node:assert/strict";
import { test } from "node:test";

import { App, assertSound } from "./harness.js";

const FORWARD = `[hooks.app]\nsource = "shop"\nforward = "\${RECEIVER}/orders"\nretry = []\n`;

const button = (page, name) => page.getByRole("button", { name, exact: true });

async function confirm(page, name) {
  await button(page, name).click();
  await page.getByRole("alertdialog").getByRole("button", { name }).click();
}

test("a source from files is switched off and on", async (t) => {
  const app = await App.start(t);
  const page = await app.open("/sources/shop");
  await confirm(page, "Switch off");
  await button(page, "Switch on").waitFor();
  assert.equal((await app.api("GET", "/api/sources/shop")).enabled, false);
  await assertSound(page);
  await button(page, "Switch on").click();
  await button(page, "Switch off").waitFor();
  assert.equal((await app.api("GET", "/api/sources/shop")).enabled, true);
});

test("a recovery is cancelled from its page", async (t) => {
  const app = await App.start(t, FORWARD);
  app.receiver.answer = () => 500;
  await app.deliver({ id: 1 });
  await app.settle();
  let answer;
  const held = new Promise((resolve) => (answer = resolve));
  app.receiver.answer = () => held;
  const [from, to] = [-60_000, 60_000].map((ms) => new Date(Date.now() + ms));
  const { id } = await app.api("POST", "/api/recoveries", { from, to });

  const page = await app.open(`/recover/${id}`);
  const cancelled = page.waitForResponse(/\/cancel$/);
  await confirm(page, "Cancel recovery");
  await cancelled;
  answer(200);
  await page.getByText("admin cancelled it").waitFor();
  assert.equal(await button(page, "Cancel recovery").count(), 0);
});
