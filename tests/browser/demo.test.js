import assert from "node:assert/strict";
import { test } from "node:test";

import { startDemo } from "./demo-harness.js";
import { assertSound, eventually } from "./harness.js";

test("the demo's three things to try end with every order handled", async (t) => {
  const app = await startDemo(t);
  const page = await app.open(app.link, { signIn: false });
  const press = (name) => page.getByRole("button", { name }).click();
  const follow = (name) => page.getByRole("main").getByRole("link", { name }).first().click();
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  await assertSound(page);

  const failedBefore = page.locator(".notice", { hasText: "The same request failed before" });
  await page.goto("/hooks/fulfil/logs?status=failed&replay=1");
  await press("Rehearse");
  assert.match(await failedBefore.innerText(), /\d+ × POST \S+ answered 422/);
  await page.keyboard.press("Escape");
  await follow("Debug");
  await press("Run test");
  assert.match(await failedBefore.innerText(), /shipments answered 422/);
  for (const [hook, status] of Object.entries({ fulfil: 422, accounting: 503 })) {
    const warning = new RegExp(`same request failed before\\s+.*answered ${status}`);
    const [{ eventId }] = await app.runs(`hook=${hook}&status=failed`);
    assert.match(app.rehook("rehearse", "--hook", hook, "--status", "failed"), warning);
    assert.match(app.rehook("test", hook, "--event", eventId), warning);
  }

  await page.goto("/hooks/fulfil");
  const code = page.getByRole("textbox", { name: "Code" });
  await code.fill((await code.inputValue()).replace("zip:", "postal_code:"));
  await press("Save and deploy");
  const isSaved = async () => (await app.api("GET", "/api/hooks/fulfil")).version === 2;
  await eventually("the new version", isSaved);
  await app.settle();
  await follow("Logs");
  await page.waitForURL(/logs/);
  await page.getByLabel("Status").selectOption({ label: "Failed" });
  await page.waitForURL(/status=failed/);
  await press("Replay matching runs");
  await page.getByText("These completed writes would happen again").waitFor();
  await page.getByLabel("Skip completed actions").check();
  await page.getByLabel("I understand").check();
  await press(/^Replay \d+ runs$/);
  await page.getByRole("heading", { name: "Bulk replay completed" }).waitFor();
  assert.deepEqual(await app.runs("hook=fulfil&unresolved=true"), []);

  await page.goto("/sources/shop/settings");
  await page.getByLabel("New secret").fill("outlet-secret-2");
  await press("Add secret");
  const isReleased = async () => (await app.api("GET", "/api/sources/shop")).quarantined === 0;
  await eventually("the release", isReleased);

  await page.goto("/recover");
  await press("Last 24 hours");
  await press("See the plan");
  await press("Start recovery");
  await page.getByRole("heading", { name: "What it did" }).waitFor();
  await assertSound(page);
  const { receipt } = await app.api("GET", `/api/recoveries/${page.url().split("/").pop()}`);
  for (const outcome of ["succeeded", "retried", "released", "recovered"]) {
    assert.ok(receipt[outcome] > 0, `no event is ${outcome}`);
  }
  assert.deepEqual([receipt.stillFailing, receipt.unknown], [0, []]);
  assert.deepEqual(await app.runs("unresolved=true"), []);
});
