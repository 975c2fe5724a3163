import assert from "node:assert/strict";
import { test } from "node:test";

import { assertSound, eventually } from "./harness.js";
import { button, fulfilling, hold, paths, putHook } from "./replay-scene.js";

const FAILED = "/hooks/fulfil/logs?status=failed";
const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();

async function start(page, runs) {
  await page.getByLabel(`I understand that ${runs} will be replayed`).check();
  await button(page, `Replay ${runs}`).click();
}

test("a bulk replay is confirmed, paused, left, cancelled and dismissed, and the next takes the rest", async (t) => {
  const app = await fulfilling(t, { failed: 12 });
  const page = await app.open(FAILED);
  const dialog = page.getByRole("dialog");
  await button(page, "Replay matching runs").click();
  assert.ok(await button(page, "Replay 12 runs").isDisabled());
  assert.match(
    await dialog.innerText(),
    /runs with status failed[^]*would happen again\s+12 POST 127[^]*real, and count as usage[^]*not marked safe to re-run/,
  );
  await assertSound(page);
  await dialog.getByLabel("Skip completed actions").check();
  const release = hold(app);
  await start(page, "12 runs");
  await heading(page, "Bulk replay in progress");
  await page.getByText("4 running").waitFor();
  assert.equal(await button(page, "Replay matching runs").count(), 0);
  await assertSound(page);

  await button(page, "Pause").click();
  await heading(page, "Bulk replay paused");
  await page.goto("/batches");
  await page.locator("tbody").getByText("Paused").waitFor();
  await assertSound(page);
  await page.goto(FAILED);
  await button(page, "Resume").click();
  await heading(page, "Bulk replay in progress");
  await page.reload();
  await button(page, "Cancel replay").click();
  await button(page.getByRole("alertdialog"), "Cancel replay").click();
  await heading(page, "Bulk replay cancelled");
  await page.getByText("The last 4 runs are still finishing").waitFor();
  release();
  await page.getByText("4 succeeded").waitFor();
  await page.getByText("still finishing").waitFor({ state: "detached" });
  await page.getByRole("link", { name: "See its replay" }).nth(3).waitFor();
  await page.getByRole("link", { name: "Details" }).click();
  await page.locator("dt", { hasText: "8 dropped" }).waitFor();
  await assertSound(page);
  await page.goto(FAILED);
  await button(page, "Dismiss").click();
  await page.locator(".batch-banner").waitFor({ state: "detached" });

  await button(page, "Replay matching runs").click();
  await dialog.getByText("4 skipped: a replay has succeeded").waitFor();
  await dialog.getByLabel("Skip completed actions").check();
  await dialog.getByLabel("I understand that 8 runs").check();
  await dialog.getByLabel("Include Already replayed").check();
  assert.equal(await dialog.getByLabel("I understand that 12 runs").isChecked(), false);
  assert.ok(await button(page, "Replay 12 runs").isDisabled());
  await dialog.getByLabel("Include Already replayed").uncheck();
  await start(page, "8 runs");
  await heading(page, "Bulk replay completed");
  assert.deepEqual(paths(app), Array(12).fill("/shipments"));
});

test("a rehearsal shows its diffs and sends nothing", async (t) => {
  const app = await fulfilling(t, { failed: 3 });
  await putHook(app, { invoice: "{ order: id, note }" });
  const page = await app.open(`${FAILED}&replay=1`);
  await button(page, "Rehearse").click();
  const report = page.locator("#rehearsal");
  await report.getByText("Rehearsed 3 runs").waitFor();
  assert.match(await report.innerText(), /Changed\s+3 ×\s+POST \S+invoices[^]*New\s+3 ×/);
  assert.match(await report.locator("ins").innerText(), /^\+note: .*class=injected/);
  await assertSound(page);
  assert.deepEqual(paths(app), []);
  assert.equal(page.url(), app.url + FAILED);
});

test("a batch from another tab gets its message, and a stopped one its reason", async (t) => {
  const app = await fulfilling(t, { failed: 6 });
  const [first, second] = [
    await app.open(`${FAILED}&replay=1`, { refusals: [409] }),
    await app.open(FAILED),
  ];
  await button(first, "Replay 6 runs").waitFor();
  await button(second, "Replay matching runs").click();
  const release = hold(app);
  await start(second, "6 runs");
  await eventually("the batch", () => paths(app).length);
  await start(first, "6 runs");
  await first.getByText("A bulk replay of this hook is already under way").waitFor();
  await first.keyboard.press("Escape");
  await heading(first, "Bulk replay in progress");

  await app.api("PATCH", "/api/hooks/fulfil", { enabled: false });
  release();
  await heading(first, "Bulk replay stopped");
  await first.getByText("The hook is disabled").waitFor();
});

test("too many runs, and a count that takes too long, each get their message", async (t) => {
  const app = await fulfilling(t, { failed: 3, config: "[plan]\nmax_batch = 2" });
  const page = await app.open(`${FAILED}&replay=1`, { refusals: [409] });
  await page.getByText("Too many runs. One batch can hold 2 runs").waitFor();
  assert.equal(await button(page, "Replay 3 runs").count(), 0);
  await page.keyboard.press("Escape");

  // No store that a test can fill takes 20 s to count, so the server's answer is stood in for.
  const counting = new Promise((resolve) => page.route("/hooks/fulfil/replay", resolve));
  await button(page, "Replay matching runs").click();
  await page.getByText("Counting the matching runs").waitFor();
  await (await counting).fulfill({ status: 409, json: { code: "count_timeout", detail: "slow" } });
  await page.getByText("Counting these runs took too long").waitFor();
  await assertSound(page);
});
