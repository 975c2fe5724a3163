import assert from "node:assert/strict";
import { test } from "node:test";

import { App, MARKUP, assertSound } from "./harness.js";

const HOOK = `[hooks.fulfil]\nsource = "shop"\nscript = "fulfil.ts"\nretry = []\n`;
const SCRIPT =
  "export default (event) => { if (event.data.fault) throw new Error(event.data.fault); };";

test("a project with no events says what to do first, until one comes", async (t) => {
  const app = await App.start(t);
  const page = await app.open("/");
  assert.equal(
    await page.getByRole("link", { name: "Add a hook" }).getAttribute("href"),
    "/new/hook",
  );
  await assertSound(page);

  await app.deliver({ id: 1 });
  await page.reload();
  assert.match(await page.locator("#chart-events .chart-total").innerText(), /^1 received/);
  assert.equal(await page.locator("#first-steps").count(), 0);
});

test("failures are charted and grouped, and lead to their runs and their replay", async (t) => {
  const app = await App.start(t, HOOK, { "fulfil.ts": SCRIPT });
  const faults = [null, "no sku for order 17", "no sku for order 18", MARKUP];
  for (const [id, fault] of faults.entries()) await app.deliver({ id, fault });
  await app.settle();
  const page = await app.open("/");
  await page.getByRole("link", { name: "Month" }).click();
  await page.waitForURL("/?range=month");
  assert.match(await page.locator("#chart-failures .chart-total").innerText(), /^3 75% of 4 runs/);
  const groups = page.locator("#error-groups tbody tr");
  assert.match(await groups.first().innerText(), /no sku for order …\s+fulfil\s+2\s/);
  assert.match(await groups.last().innerText(), /<img class=injected/);
  assert.match(await page.locator("#source-shop").innerText(), /Not yet reconciled/);
  await assertSound(page);
  await page.setViewportSize({ width: 390, height: 800 });
  await assertSound(page);

  await page.locator("#chart-events svg a").last().focus();
  await page.keyboard.press("Tab");
  assert.match(await page.getByRole("tooltip").innerText(), /\d of \d runs? failed$/);
  await page.keyboard.press("Enter");
  await page.waitForURL(/\/runs\?status=failed.*&from=.*&to=/);
  await page.locator("tbody tr", { hasText: "Failed" }).first().waitFor();

  await page.goBack();
  await groups.first().getByRole("link", { name: "Replay" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Replay 2 runs" }).waitFor();

  const viewers = await app.open("/", { token: await app.tokenFor("viewer") });
  assert.equal(await viewers.locator("#error-groups tbody tr").count(), 2);
  assert.equal(await viewers.getByRole("link", { name: "Replay" }).count(), 0);
});
