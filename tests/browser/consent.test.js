// What is replayed is what the person saw and agreed to, once.

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertSound } from "./harness.js";
import { button, fulfilling, hold } from "./replay-scene.js";

const LOGS = "/hooks/fulfil/logs";

/** Keeps the page's first request that matches waiting, until the function that it gives is called. */
async function delay(page, pattern) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(pattern, (route) => released.then(() => route.continue()), { times: 1 });
  return release;
}

test("a slow dialog does not take the place of a later one", async (t) => {
  const app = await fulfilling(t, { failed: 2 });
  const [first, second] = await app.runs();
  const page = await app.open(LOGS);
  const release = await delay(page, new RegExp(first.id));
  await button(page, "Replay run").first().click();
  await button(page, "Replay run").last().click();
  await page.locator("#replay-subject").waitFor();
  release();
  await page.locator("[aria-busy]").waitFor({ state: "detached" });
  assert.ok((await page.locator("#replay-subject").innerText()).includes(second.resourceId));
});

test("a replay is refused if the chain was replayed while its dialog was open", async (t) => {
  const app = await fulfilling(t, { failed: 1 });
  const replayLatest = async () => {
    await app.api("POST", `/api/runs/${(await app.runs())[0].id}/replay`);
    await app.settle();
  };
  await replayLatest();
  const page = await app.open(LOGS, { refusals: [409] });
  const dialog = page.getByRole("dialog");
  await button(page, "Replay run").last().click();
  await dialog.getByText("This run has been replayed already").waitFor();
  await replayLatest();
  await button(dialog, "Replay").click();
  await dialog.getByRole("alert").waitFor();
  assert.equal((await app.runs()).length, 3);
});

test("a double click confirms nothing, and a button stays busy until the next page has come", async (t) => {
  const app = await fulfilling(t, { failed: 1 });
  const page = await app.open(`/runs/${(await app.runs())[0].id}`);
  await button(page, "Replay").click();
  const replay = button(page.getByRole("dialog"), "Replay");
  await replay.hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  assert.equal(await replay.getAttribute("aria-busy"), null);
  assert.equal((await app.runs()).length, 1);

  // No content keeps the browser on this page, as a slow answer would.
  await page.route(/\d\/runs\/run_\w+$/, (route) => route.fulfill({ status: 204 }));
  await Promise.all([page.waitForEvent("requestfailed"), replay.click()]);
  assert.equal(await replay.getAttribute("aria-busy"), "true");
});

test("rows hold still while the pointer is on their buttons", async (t) => {
  const app = await fulfilling(t, { failed: 1 });
  hold(app);
  await app.deliver({ id: 2 });
  const page = await app.open(LOGS);
  await page.clock.setFixedTime(Date.now());
  await button(page, "Replay run").hover();
  await app.deliver({ id: 3 });
  // A look starts only once the one before it has been dealt with.
  for (let looks = 0; looks < 2; looks++) await page.waitForRequest(LOGS);
  assert.equal(await page.locator("tbody tr").count(), 2);
  await page.mouse.move(0, 0);
  await page.locator("tbody tr").nth(2).waitFor();
});

test("a range means the same in every zone, and another filter leaves it as it was", async (t) => {
  const app = await fulfilling(t, { failed: 1 });
  const to = "2026-10-25T01:30:00.250Z";
  const viewport = { width: 390, height: 800 };
  const page = await app.open(`${LOGS}?to=${to}`, { viewport });
  await page.getByLabel("From").fill("2026-10-01T05:30");
  await page.getByLabel("Status").selectOption("Failed");
  await page.waitForURL(/status=failed/);
  const query = Object.fromEntries(new URL(page.url()).searchParams);
  assert.deepEqual(query, { status: "failed", from: "2026-10-01T00:00:00.000Z", to });

  await page.goto(LOGS);
  assert.ok(await page.getByLabel("From").isHidden());
  await button(page, "Dates").click();
  await page.getByLabel("From").waitFor();
  await assertSound(page);
});
