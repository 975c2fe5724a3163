import assert from "node:assert/strict";
import { test } from "node:test";

import { App, MARKUP, assertSound, eventually } from "./harness.js";
import { awaitRehearsals, button, fulfilling, paths, putHook } from "./replay-scene.js";

test("a replay asks first, names what is completed, can skip it, and appears at the top", async (t) => {
  const app = await fulfilling(t, { failed: 1 });
  const page = await app.open("/hooks/fulfil/logs?status=failed");
  await awaitRehearsals(page);
  await button(page, "Replay run").click();
  const dialog = page.getByRole("dialog");
  const warning = dialog.locator(".notice", { hasText: "Already completed" });
  assert.match(await warning.innerText(), /not marked safe[^]*POST \S+\/invoices/);
  assert.doesNotMatch(await warning.innerText(), /shipments/);
  assert.match(await dialog.innerText(), /invoice\s+ship[^]*invoices\s+Will be sent again/);
  assert.match(await dialog.locator(".replay-payload pre").innerText(), /class=injected/);
  assert.match(await dialog.innerText(), /same request failed before\s+POST \S+ answered 422/);
  assert.equal(await page.locator(":focus").innerText(), "Replay run");
  await assertSound(page);
  assert.deepEqual(paths(app), []);

  await dialog.getByLabel("Skip completed actions").check();
  await button(dialog, "Replay").click();
  const top = page.locator("tbody tr").first();
  await top.getByText("Succeeded").waitFor();
  assert.deepEqual(paths(app), ["/shipments"]);
  await page.getByText("kept at the top, whatever the filters").waitFor();
  await top.getByRole("link", { name: "Replayed" }).hover();
  await page.getByRole("tooltip").getByText("A replay of run_").waitFor();

  await button(page.locator("tbody tr").last(), "Replay run").click();
  await dialog.getByText("This run has been replayed already").waitFor();
  await button(dialog, "Replay").click();
  await eventually("a full replay", () => paths(app).length === 3);
  assert.deepEqual(paths(app), ["/shipments", "/invoices", "/shipments"]);
});

test("a write that may have happened, or that has changed, is sent only with consent", async (t) => {
  const app = await fulfilling(t, { failed: 1, status: 504 });
  await putHook(app, { invoice: "{ order: id, currency: 'EUR' }" });
  const page = await app.open("/hooks/fulfil/logs");
  await awaitRehearsals(page);
  const dialog = page.getByRole("dialog");
  await button(page, "Replay run").click();
  await button(dialog, "Retry instead").click();
  await button(dialog, "Retry now").click();
  const warning = dialog.locator(".notice", { hasText: "A write may already have happened" });
  assert.match(await warning.innerText(), /shipments/);
  assert.match(await dialog.locator("ins").innerText(), /currency: "EUR"/);
  assert.equal(await dialog.getByLabel("Send changed writes too").isChecked(), false);
  await assertSound(page);
  assert.equal((await app.runs())[0].attempt, 1);

  await dialog.getByLabel("Send it again").check();
  await button(dialog, "Retry now").click();
  await page.locator("tbody").getByText("Succeeded").waitFor();
  assert.deepEqual(paths(app), ["/shipments"]);
});

test("a plan without replay shows an upgrade prompt, and a viewer can only look", async (t) => {
  const app = await fulfilling(t, { failed: 1, config: `[plan]\npreset = "starter"` });
  const page = await app.open("/hooks/fulfil/logs");
  for (const name of ["Replay run", "Replay matching runs"]) {
    await button(page, name).click();
    await page.getByRole("dialog").getByText("Upgrade to replay runs").waitFor();
    assert.equal(
      await page.getByRole("link", { name: "See plans" }).getAttribute("href"),
      "/usage",
    );
    await assertSound(page);
    await page.keyboard.press("Escape");
  }

  const viewer = await app.open("/hooks/fulfil/logs?replay=1", {
    token: await app.tokenFor("viewer"),
  });
  for (const name of ["Replay run", "Debug", "Replay matching runs"])
    assert.ok(await button(viewer, name).isDisabled(), name);
  await button(viewer, "Replay run").hover();
  await viewer.getByRole("tooltip").getByText("operator role").waitFor();
  await button(viewer, "Copy payload to clipboard").click();
  await viewer.getByText("Copied").waitFor();
  assert.equal(JSON.parse(await viewer.evaluate("navigator.clipboard.readText()")).note, MARKUP);
  assert.equal(await viewer.getByRole("dialog").count(), 0);
});

test("the preview of a bulk event is cut, and its replay is whole", async (t) => {
  const app = await App.start(t, '[hooks.app]\nsource = "shop"\nforward = "${RECEIVER}"');
  await app.deliver(Array.from({ length: 150 }, (_, id) => ({ id })));
  await app.settle();
  const page = await app.open(`/runs/${(await app.runs())[0].id}`);
  await button(page, "Replay").click();
  await page.getByRole("dialog").getByText("cut at 100 of 150 items").waitFor();
  await button(page.getByRole("dialog"), "Replay").click();
  const { body } = await eventually("the replay", () => app.receiver.requests[1]);
  assert.equal(JSON.parse(body).length, 150);
  await page.waitForURL(`/runs/${(await app.runs())[0].id}`);
});

test("completed writes are named though a rehearsal stops short or is slow; a refusal says why", async (t) => {
  const script = `export default async ({ data }, ctx) => {
    if (ctx.run.isTest && data.id === 1) throw new Error("no token");
    if (ctx.run.isTest) await new Promise((resolve) => setTimeout(resolve, 3_000_000));
    await ctx.http.post("\${RECEIVER}/invoices", data);
  }`;
  const app = await App.start(
    t,
    '[hooks.bill]\nsource = "shop"\nscript = "bill.js"\ntimeout = "5m"',
    {
      "bill.js": script,
    },
  );
  const [{ id }] = [await app.deliver({ id: 1 }), await app.deliver({ id: 2 })];
  await app.settle();
  const page = await app.open("/hooks/bill/logs");
  const dialog = page.getByRole("dialog");
  const ask = async (row, text) => {
    await button(page, "Replay run").nth(row).click();
    await dialog.getByText(text).waitFor();
    const shown = await dialog.innerText();
    await page.keyboard.press("Escape");
    return shown;
  };
  const warning = /Already completed[^]*invoices\s+Skip completed actions/;
  await awaitRehearsals(page);
  assert.match(await ask(1, "In a rehearsal it fails"), warning);
  await page.unrouteAll();
  assert.match(await ask(0, "Wait for a rehearsal"), warning);
  await app.api("DELETE", `/api/events/${id}`);
  assert.match(await ask(1, "cannot be replayed"), /erased/);
});
