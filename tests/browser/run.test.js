import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { App, MARKUP, assertSound, eventually } from "./harness.js";

const CONFIG = `
[hooks.fulfil]
source = "shop"
script = "hooks/fulfil.ts"
retry = []
[hooks.label]
script = "hooks/label.ts"
`;
const FILES = {
  "hooks/label.ts": `export default async () => "L-1";`,
  "hooks/fulfil.ts": `export default async function (event, ctx) {
  const { note, sleep, rounds = 0 } = event.data;
  console.log("note:", note);
  if (sleep) await ctx.step.sleep("rest", sleep);
  for (let round = 0; round < rounds; round++) {
    await ctx.step.run("round " + round, async () => round);
    console.log("round", round);
    console.log("done", round);
  }
  await ctx.step.run("ship", () => ctx.http.post("\${RECEIVER}/ship", { note }).then(() => note));
  const label = await ctx.call("label", {});
  const billed = await fetch("\${RECEIVER}/bill", { method: "POST" });
  if (!billed.ok) throw new Error("no bill for " + note);
  return { label, note };
}`,
};

async function start(t, data, answer = () => 200) {
  const app = await App.start(t, CONFIG, FILES);
  app.receiver.answer = answer;
  await app.deliver(data, { headers: { "x-note": MARKUP } });
  return [app, (await app.runs("hook=fulfil"))[0]];
}

const ended = (app, run) =>
  eventually("the end", async () => (await app.api("GET", `/api/runs/${run.id}`)).finishedAt);
const status = (page, word) => page.getByLabel("Status").getByText(word).waitFor();
const button = (page, name) => page.getByRole("button", { name, exact: true });

test("the timeline fills in live, and leads to the child and back", async (t) => {
  let release;
  const gate = new Promise((resolve) => (release = resolve));
  const body = `{"id":820982911946154508123,"note":${JSON.stringify(MARKUP)}}`;
  const [app, run] = await start(t, body, ({ path }) => (path === "/ship" ? gate : 200));
  const page = await app.open(`/runs/${run.id}`);
  const ship = page.locator("details", { hasText: "/ship" });
  await ship.getByText("Pending").click();
  release(201);
  await status(page, "Succeeded");
  await ship.getByText("Reply", { exact: true }).waitFor();

  const rows = await page.locator("#timeline summary .run-what").allTextContents();
  assert.deepEqual(
    rows.map((it) => it.replace(app.receiver.url, "")),
    ["Step ship", "POST /ship", "CALL label", "POST /bill"],
  );
  for (const part of ["#logs", "#headers"]) {
    assert.ok((await page.locator(part).textContent()).includes(MARKUP), part);
  }
  assert.match(await page.locator("#output").textContent(), /"label": "L-1"/);
  assert.match(await page.locator("#payload").textContent(), /820982911946154508123/);
  await assertSound(page);

  await button(page, "Copy payload to clipboard").click();
  await page.getByText("Copied").waitFor();
  assert.equal(await page.evaluate("navigator.clipboard.readText()"), body);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Download payload").click(),
  ]);
  assert.equal(readFileSync(await download.path(), "utf8"), body);

  await page.getByLabel("Called runs").getByRole("link").click();
  await page.getByRole("link", { name: run.id }).click();
  await page.waitForURL(`/runs/${run.id}`);
});

test("a failure shows its line; a retry keeps the attempt, and a replay joins the chain", async (t) => {
  const refuseBills = ({ path }) => (path === "/bill" ? 422 : 200);
  const [app, run] = await start(t, { id: 1, note: MARKUP }, refuseBills);
  await ended(app, run);
  const page = await app.open(`/runs/${run.id}`, { viewport: { width: 390, height: 800 } });
  const error = await page.locator(".run-error").textContent();
  for (const part of [MARKUP, "hooks/fulfil.ts:13:", "throw new Error"]) {
    assert.ok(error.includes(part), error);
  }
  await assertSound(page);

  app.receiver.answer = () => 200;
  await button(page, "Retry").click();
  await page.locator("#dialog [type=submit]").click();
  await status(page, "Succeeded");
  assert.deepEqual(await page.locator("#timeline h3").allTextContents(), [
    "Attempt 1",
    "Attempt 2",
  ]);

  const replay = await app.api("POST", `/api/runs/${run.id}/replay`, { skipCompleted: true });
  await ended(app, replay);
  await page.reload();
  await page.getByRole("link", { name: "latest run" }).click();
  await page.locator("summary", { hasText: "/ship" }).getByText("Reused").waitFor();
  await page.getByLabel("Chain").getByRole("link", { name: "First run" }).click();
  await page.waitForURL(`/runs/${run.id}`);
});

test("an operator can cancel a sleeping run, and a viewer cannot", async (t) => {
  const [app, run] = await start(t, { id: 1, sleep: "1h" });
  const viewer = await app.open(`/runs/${run.id}`, { token: await app.tokenFor("viewer") });
  await status(viewer, "Waiting");
  assert.equal(await button(viewer, "Cancel run").count(), 0);

  const page = await app.open(`/runs/${run.id}`, { token: await app.tokenFor("operator") });
  await button(page, "Cancel run").click();
  await button(page.getByRole("alertdialog"), "Cancel run").click();
  await status(page, "Cancelled");
  await app.api("DELETE", `/api/events/${run.eventId}`);
  await page.reload();
  assert.match(await page.locator("#payload").textContent(), /erased/);
  assert.equal(await button(page, "Download payload").count(), 0);
});

test("a long run comes in pages, and a large payload is cut", async (t) => {
  const [app, run] = await start(t, { id: 1, rounds: 260, padding: "a ".repeat(600_000) });
  await ended(app, run);
  const page = await app.open(`/runs/${run.id}`);
  await page.getByText("This preview is cut at 1 MB of 1.2 MB").waitFor();
  assert.equal(await page.locator(".run-timeline > *").count(), 200);
  await page.getByLabel("Pages of the timeline").getByText("Last").click();
  await page.locator("summary", { hasText: "/bill" }).waitFor();
  await page.getByLabel("Pages of the logs").getByText("Next").click();
  await page.getByText("done 259").waitFor();
});
