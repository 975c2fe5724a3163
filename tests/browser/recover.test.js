import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { startDemo } from "./demo-harness.js";
import { App, MARKUP, SECRET, assertSound } from "./harness.js";

const FORWARD = `[hooks.app]\nsource = "shop"\nforward = "\${RECEIVER}/orders"\nretry = []\n`;

const button = (page, name) => page.getByRole("button", { name, exact: true });

async function lines(page, section) {
  const texts = await page.locator(`${section} li`).allInnerTexts();
  return texts.map((text) => text.replace(/\s+/g, " ").trim());
}

test("a recovery goes from its window, by its plan and its steps, to a receipt for every event", async (t) => {
  const app = await App.start(t, FORWARD);
  await app.deliver({ id: 1 });
  await app.settle();
  app.receiver.answer = () => 500;
  for (const id of [2, 3]) await app.deliver({ id });
  await app.settle();
  await app.deliver({ id: 4 }, { secret: "rotated" });

  app.receiver.answer = () => 200;
  const config = readFileSync(join(app.folder, "rehook.toml"), "utf8");
  app.write({ "rehook.toml": config.replace(`"${SECRET}"`, `"rotated"`) });
  app.rehook("deploy");
  await app.settle();

  const page = await app.open("/recover");
  await assertSound(page);
  await button(page, "Last hour").click();
  await page.getByRole("combobox", { name: "Hook" }).selectOption("app");
  await button(page, "See the plan").click();
  await page.getByRole("heading", { name: "4 events so far" }).waitFor();
  assert.deepEqual(await lines(page, "#recovery-work"), [
    "2 to retry for hook app · failed, or awaiting a retry",
  ]);
  await assertSound(page);
  const [plan] = (await app.api("GET", "/api/recoveries")).items;
  assert.equal(Math.floor((new Date(plan.to) - new Date(plan.from)) / 600_000), 6);

  const sent = app.receiver.requests.length;
  let answer;
  const held = new Promise((resolve) => (answer = resolve));
  app.receiver.answer = () => held;
  await button(page, "Start recovery").click();
  await page.getByRole("list", { name: "Steps" }).waitFor();
  await page.reload();
  await page.locator("[aria-current=step]", { hasText: /Replay and retry|those runs/ }).waitFor();
  await assertSound(page);
  answer(200);

  await page.getByRole("heading", { name: "4 events in the window" }).waitFor();
  assert.deepEqual(await lines(page, "#receipt"), [
    "1 arrived and succeeded",
    "1 released from quarantine, and succeeded",
    "2 retried or replayed, and succeeded",
  ]);
  await page.getByText("Nothing is failing").waitFor();
  const resent = app.receiver.requests.slice(sent).map((it) => JSON.parse(it.body).id);
  assert.deepEqual(resent.sort(), [2, 3]);
  await assertSound(page);

  await page.getByRole("link", { name: "See the runs" }).click();
  await page.waitForURL(/\/hooks\/app\/logs\?recovery=/);
  await page.goto("/recover");
  assert.match(await page.locator("#recoveries tbody").innerText(), /Completed[^]*Plan/);
});

test("a receipt says what still fails, a wrong window is explained, and a viewer only reads", async (t) => {
  const app = await App.start(t, `[hooks.app]\nsource = "shop"\nscript = "app.ts"\nretry = []\n`, {
    "app.ts": "export default (event) => { throw new Error(event.data.note) }",
  });
  await app.deliver({ id: 1, note: MARKUP });
  await app.settle();

  const page = await app.open("/recover?from=1h&to=2h", { refusals: [400] });
  await button(page, "See the plan").click();
  await page.getByRole("alert").getByText("The range is reversed").waitFor();
  await button(page, "Last 6 hours").click();
  await button(page, "See the plan").click();
  await button(page, "Start recovery").click();
  await page.getByText("1 event still failing.").waitFor();
  await page.getByText(MARKUP).waitFor();
  await assertSound(page);

  const viewer = await app.open("/recover", { token: await app.tokenFor("viewer") });
  await viewer.getByText("needs the operator role").waitFor();
  await viewer.locator("#recoveries tr", { hasText: "Plan" }).getByRole("link").click();
  await viewer.getByRole("heading", { name: "What it will do" }).waitFor();
  assert.equal(await button(viewer, "Start recovery").count(), 0);
});

test("missed orders are counted by a dry run, and recovered from the provider", async (t) => {
  const app = await startDemo(t);
  const page = await app.open("/sources/shop/reconciliations");
  await button(page, "Reconcile now").click();
  await page.getByLabel("Dry run").check();
  await assertSound(page);
  await button(page, "Start").click();
  await page.locator("#reconciliation").getByText("Completed").waitFor();
  const [checked, gaps, recovered] = await page.locator(".figures dd").allInnerTexts();
  assert.ok(Number(gaps) > 0 && Number(checked) >= Number(gaps), `${gaps} of ${checked}`);
  assert.equal(recovered, "0");
  await assertSound(page);

  await page.goto("/recover");
  await button(page, "See the plan").click();
  await button(page, "Start recovery").click();
  await page.getByRole("heading", { name: "in the window" }).waitFor();
  const [, sent, missing] = (await lines(page, "#recovery-work"))[0].match(
    /^(\d+) recovered for source shop · (\d+) missing/,
  );
  assert.ok(sent === missing && Number(sent) >= Number(gaps), `${sent} of ${missing}`);
  await assertSound(page);

  await page.goto("/sources/shop");
  await page.getByRole("heading", { name: "Subscription health" }).waitFor();
  await page.getByRole("row", { name: "orders/create" }).locator("time").first().waitFor();
  await assertSound(page);
  await page.getByRole("link", { name: "Reconciliations" }).click();
  await page.getByRole("row", { name: "Dry run" }).first().waitFor();
  await assertSound(page);
});
