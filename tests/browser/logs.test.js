import assert from "node:assert/strict";
import { test } from "node:test";

import { App, MARKUP, assertSound } from "./harness.js";
import { button, fulfilling, paths } from "./replay-scene.js";

const HOOK = `[hooks.check]\nsource = "shop"\nscript = "check.js"`;
const CHECK = "export default ({ data }) => { if (data.note) throw new Error(data.note); }";

test("filters live in the address, and those with no field are chips that reach the dialog", async (t) => {
  const app = await App.start(t, HOOK, { "check.js": CHECK });
  await app.deliver({ id: 1 });
  await app.deliver({ id: 2, note: MARKUP });
  await app.deliver({ id: 3, note: MARKUP }, { topic: "orders/paid" });
  await app.settle();
  const page = await app.open("/hooks/check/logs");
  const rows = page.locator("tbody tr");
  const labels = (found) => found.map((it) => it.ariaLabel);
  assert.deepEqual(await rows.first().locator(".actions > *").evaluateAll(labels), [
    "Copy payload to clipboard",
    "Replay run",
    "Debug",
  ]);
  await assertSound(page);

  await page.getByLabel("Status").selectOption("Failed");
  await page.waitForURL("/hooks/check/logs?status=failed");
  assert.equal(await rows.count(), 2);
  await page.getByLabel("Replayable only").check();
  await page.waitForURL(/status=failed&replayable=true/);
  await page.getByLabel("Resource id").fill(" 2 ");
  await page.keyboard.press("Enter");
  await page.waitForURL(/resourceId=2&/);
  assert.equal(await rows.count(), 1);
  await page.getByLabel("To", { exact: true }).fill("2020-01-01T05:30");
  await button(page, "Apply").click();
  await page.getByText("No runs match").waitFor();
  await button(page, "Replay matching runs").click();
  await page.getByText("up to 2020-01-01 05:30").waitFor();
  await page.getByText("There is nothing to replay").waitFor();

  await page.setViewportSize({ width: 390, height: 800 });
  await page.goto("/runs?type=orders/paid&status=failed,unprocessed");
  await page.getByLabel("Delivery source").selectOption("Webhook");
  await page.waitForURL(/status=failed%2Cunprocessed&origin=webhook&type=orders%2Fpaid/);
  await assertSound(page);
  await button(page, "Replay matching runs").click();
  await button(page, "Continue").click();
  await button(page, "Replay 1 run").waitFor();
  await page.getByRole("dialog").getByText("of type orders/paid").waitFor();
  await page.keyboard.press("Escape");
  await page.getByRole("link", { name: "Remove filter: Of type orders/paid" }).click();
  await rows.nth(1).waitFor();

  await app.deliver({ id: 4, note: "late" });
  await app.settle();
  await button(page, "Refresh").click();
  await rows.nth(2).waitFor();
});

test("scheduled retries are retried now, alone or together, and not replayed", async (t) => {
  const app = await fulfilling(t, { failed: 3, status: 500 });
  const page = await app.open("/hooks/fulfil/logs?status=scheduled_retry");
  const dialog = page.getByRole("dialog");
  assert.equal(await button(page, "Replay run").count(), 0);
  await button(page, "Replay matching runs").click();
  await dialog.getByText("Runs with a scheduled retry cannot be replayed").waitFor();
  const failed = dialog.getByRole("link", { name: "Show failed runs" });
  assert.equal(await failed.getAttribute("href"), "/hooks/fulfil/logs?status=failed");
  await assertSound(page);
  await button(dialog, "Retry them now").click();
  await dialog.getByLabel("I understand that 3 runs will be retried").check();
  await button(dialog, "Retry 3 runs").click();
  await page.getByText("Bulk retry completed").waitFor();
  assert.deepEqual(paths(app), Array(3).fill("/shipments"));

  app.receiver.answer = () => 500;
  await app.deliver({ id: 9 });
  await app.settle();
  app.receiver.answer = () => 200;
  await page.goto("/hooks/fulfil/logs?resourceId=9");
  await button(page, "Retry now").click();
  await button(dialog, "Retry now").click();
  await page.locator("tbody").getByText("Succeeded").waitFor();
});
