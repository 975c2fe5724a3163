import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";

import { App, MARKUP, assertSound } from "./harness.js";

const FORWARD = `[hooks.app]\nsource = "shop"\nforward = "\${RECEIVER}/app"\nretry = []\n`;

const button = (page, name) => page.getByRole("button", { name, exact: true });

test("a token is shown once, can be revoked, and both are in the audit log", async (t) => {
  const app = await App.start(t);
  const page = await app.open("/tokens");
  await button(page, "New token").click();
  await page.getByRole("textbox", { name: "Name" }).fill(MARKUP);
  await page.getByRole("radio", { name: "Operator" }).check();
  await assertSound(page);
  await button(page, "Create token").click();
  await button(page, "Copy token").click();
  await page.getByText("Copied").waitFor();
  const token = await page.evaluate("navigator.clipboard.readText()");
  assert.equal((await app.api("GET", "/api/me", undefined, token)).role, "operator");
  await button(page, "Done").click();
  await page.locator("#token-made").waitFor({ state: "detached" });
  await page.getByRole("cell", { name: MARKUP }).waitFor();
  assert.ok(!(await page.content()).includes(token));
  await assertSound(page);

  const operator = await app.open("/tokens", { token, refusals: [403] });
  await operator.getByRole("heading", { name: "Your role does not allow this" }).waitFor();
  await button(page, "Revoke").click();
  await button(page.getByRole("alertdialog"), "Revoke").click();
  await page.getByRole("cell", { name: "Revoked" }).waitFor();
  await operator.reload();
  assert.match(operator.url(), /sign-in/);

  await page.goto("/audit");
  const row = page.getByRole("row", { name: "Created a token" });
  assert.ok((await row.textContent()).includes(`name ${MARKUP}`));
  await assertSound(page);
  await page.getByRole("row", { name: "Revoked a token" }).getByRole("link").click();
  await page.waitForURL(/tokens#tok_/);
});

test("an alert leads to the runs that failed, and a replay in the audit log to its run", async (t) => {
  const app = await App.start(t, FORWARD);
  app.receiver.answer = () => 500;
  await app.deliver({ id: 1 });
  const page = await app.open("/alerts");
  const alert = page.getByRole("article").filter({ hasText: "Retries exhausted" });
  // The server looks every 5 s, and so does the page.
  await alert.waitFor({ timeout: 40_000 });
  await assertSound(page);
  await alert.getByRole("link").click();
  await page.waitForURL("/hooks/app/logs?unresolved=true");
  await page.goto("/alerts?state=cleared");
  await page.getByText("No alert has cleared").waitFor();

  const [run] = await app.runs();
  const replay = await app.api("POST", `/api/runs/${run.id}/replay`, { skipCompleted: true });
  await page.goto("/audit");
  const row = page.getByRole("row", { name: "Replayed a run" });
  await row.getByText("skip completed").waitFor();
  await row.getByRole("link", { name: replay.id }).click();
  await page.waitForURL(`/runs/${replay.id}`);
});

test("only the instance's admin changes the plan and makes a workspace", async (t) => {
  const app = await App.start(t, `${FORWARD}[plan]\npreset = "starter"\nretention = "90d"\n`);
  await app.deliver({ id: 1 });
  await app.settle();
  const member = await app.open("/usage", { token: await app.tokenFor("admin") });
  await member.getByText("To upgrade, ask whoever runs this Rehook").waitFor();
  assert.equal(await member.locator("main button").count(), 0);

  const page = await app.open("/usage", { refusals: [400] });
  await button(page, "Change plan").click();
  await page.getByRole("radio", { name: "Trial" }).check();
  await page.getByLabel("Replay window").fill("soon");
  await button(page, "Save plan").click();
  await page.getByRole("alert").getByText("soon").waitFor();
  await assertSound(page);
  await page.getByLabel("Replay window").fill("");
  await button(page, "Save plan").click();
  await page.getByText("1 of 1,200").waitFor();
  const { plan } = await app.api("GET", "/api/workspaces/default");
  assert.deepEqual([plan.preset, plan.replay, plan.retention], ["trial", true, "90d"]);
  await assertSound(page);

  await page.getByText("Serving other teams").click();
  await button(page, "New workspace").click();
  await page.getByLabel("Name").fill("acme");
  await assertSound(page);
  await page.keyboard.press("Enter");
  await page.locator("body[data-workspace=acme]").waitFor();
});

test("the reference has every route, links its types, and gives examples that work", async (t) => {
  const app = await App.start(t, FORWARD);
  const page = await app.open("/reference");
  const { paths } = await app.api("GET", "/api/openapi.json");
  const ids = Object.values(paths).flatMap((it) => Object.values(it).map((op) => op.operationId));
  const all = (selector, name) =>
    page.$$eval(selector, (found, name) => found.map((it) => it.getAttribute(name)), name);
  assert.deepEqual((await all("[id^=tag-] details > div", "id")).sort(), ids.sort());
  const anchors = new Set(await all("[id]", "id"));
  const links = await all("main a[href^='#']", "href");
  assert.deepEqual(
    links.filter((it) => !anchors.has(it.slice(1))),
    [],
  );

  await page.getByText("/api/hooks/{hook}/batches/preview", { exact: true }).click();
  const route = page.locator("#preview_batch");
  assert.match(await route.textContent(), /Needs the operator role/);
  const example = (await route.locator("pre").textContent()).replace("{hook}", "app");
  const env = { PATH: process.env.PATH, REHOOK_URL: app.url, REHOOK_TOKEN: app.token };
  assert.equal(JSON.parse(execSync(example, { env, stdio: "pipe" })).matched, 0);
  await route.getByRole("link", { name: "Mode" }).click();
  await page.getByText("replay | retry").waitFor();
  await assertSound(page);
});

test("a retention that would remove history is saved only after a question", async (t) => {
  const app = await App.start(t, FORWARD);
  const page = await app.open("/usage", { refusals: [409] });
  // The server refuses only in a workspace that is over an hour old.
  const json = { code: "shortens_retention", detail: "this removes runs; confirm with a flag" };
  await page.route("**/api/workspaces/default/plan", (it) => it.fulfill({ status: 409, json }));
  const retention = async () => (await app.api("GET", "/api/workspaces/default")).plan.retention;

  await button(page, "Change plan").click();
  await page.getByLabel("Retention", { exact: true }).fill("3d");
  await button(page, "Save plan").click();
  await page.getByText("This removes runs.", { exact: true }).waitFor();
  assert.equal(await retention(), "30d");
  await button(page, "Shorten the retention").click();
  await page.getByText("The plan is changed").waitFor();
  assert.equal(await retention(), "3d");
});
