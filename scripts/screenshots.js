#!/usr/bin/env node
// @ts-check
// Photographs every screen and main dialog of the demo: light, dark, and 390 px wide.
//
//   scripts/screenshots.js FOLDER [PATTERN]
//
// PATTERN picks screens by name. The screen "readme" is written to docs/images/dashboard.png.
// It needs `npm ci`, Chromium, and a debug build or REHOOK_BIN.

import { join } from "node:path";
import { test } from "node:test";

import { startDemo } from "../tests/browser/demo-harness.js";
import { eventually } from "../tests/browser/harness.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("../tests/browser/harness.js").App} App */
/**
 * Opens `path`, presses each of `buttons`, waits for the text `shows`, and takes the pictures.
 * @typedef {(name: string, path: string, then?: { buttons?: string[], shows?: string }) => Promise<void>} Shoot
 */

const README_PICTURE = join(import.meta.dirname, "../docs/images/dashboard.png");
const DESK = { width: 1360, height: 860 };
const LOOKS = /** @type {const} */ ([
  ["light", "light", DESK],
  ["dark", "dark", DESK],
  ["390", "light", { width: 390, height: 844 }],
]);

const [folder, pattern = ""] = process.argv.slice(2);
if (!folder) {
  console.error("usage: scripts/screenshots.js FOLDER [PATTERN]");
  process.exit(2);
}

/**
 * @param {Page} page
 * @param {string} name
 */
async function photograph(page, name) {
  await page.mouse.move(0, 0);
  if (name === "readme") return page.screenshot({ path: README_PICTURE });
  const fullPage = !(await page.locator("dialog[open]").count());
  for (const [look, colorScheme, viewport] of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    const path = join(folder, `${name}-${look}.png`);
    await page.screenshot({ path, fullPage, animations: "disabled" });
  }
}

/**
 * @param {App} app
 * @param {Shoot} shoot
 */
async function theOutage(app, shoot) {
  const [failed] = await app.runs("hook=fulfil&status=failed");
  const [retried] = await app.runs("hook=accounting&status=failed");
  const [succeeded] = await app.runs("hook=fulfil&status=succeeded");
  /** @type {Record<string, string>} */
  const screens = {
    readme: "/?range=day",
    overview: "/?range=day",
    "overview-hour": "/",
    runs: "/runs",
    logs: "/hooks/fulfil/logs?status=failed",
    "logs-empty": "/hooks/fulfil/logs?resourceId=1",
    "run-failed": `/runs/${failed.id}`,
    "run-forward": `/runs/${retried.id}`,
    "run-succeeded": `/runs/${succeeded.id}`,
    event: `/events/${failed.eventId}`,
    hooks: "/hooks",
    "hook-new": "/new/hook",
    "hook-code": "/hooks/fulfil",
    "hook-settings": "/hooks/fulfil/settings",
    sources: "/sources",
    "source-new": "/new/source",
    source: "/sources/shop",
    recover: "/recover",
    alerts: "/alerts",
    usage: "/usage",
    reference: "/reference",
    "not-found": "/hooks/none",
    "sign-in": "/sign-in",
  };
  for (const tab of ["events", "quarantine", "accounts", "reconciliations", "settings"]) {
    screens[`source-${tab}`] = `/sources/shop/${tab}`;
  }
  for (const [name, path] of Object.entries(screens)) await shoot(name, path);
  await shoot("dialog-replay", screens.logs, { buttons: ["Replay run"], shows: "Skip completed" });
  await shoot("dialog-bulk", `${screens.logs}&replay=1`, { shows: "I understand" });
  await shoot("dialog-reconcile", screens.source, { buttons: ["Reconcile now"] });
  await shoot("dialog-token", "/tokens", { buttons: ["New token"] });
  await shoot("dialog-plan", "/usage", { buttons: ["Change plan"] });
  await shoot("tester", `/hooks/fulfil/tester?eventId=${failed.eventId}`, {
    buttons: ["Run test"],
  });
}

/**
 * @param {App} app
 * @param {Shoot} shoot
 */
async function theReplay(app, shoot) {
  const [hook, logs] = ["/api/hooks/fulfil", "/hooks/fulfil/logs"];
  const { code } = await app.api("GET", hook);
  await app.api("PATCH", hook, { code: code.replace("zip:", "postal_code:") });
  await shoot("hook-versions", "/hooks/fulfil/versions");
  await shoot("dialog-rehearsal", `${logs}?status=failed&replay=1`, {
    buttons: ["Rehearse"],
    shows: "Nothing was sent",
  });

  const request = { filter: { status: ["failed"] }, skipCompleted: true };
  const { asOf, count } = await app.api("POST", `${hook}/batches/preview`, request);
  const { id } = await app.api("POST", `${hook}/batches`, { ...request, asOf, count, rate: "5/s" });
  const look = () => app.api("GET", `/api/batches/${id}`);
  await eventually("some replays", async () => (await look()).tally.succeeded > 3);
  await shoot("logs-replaying", logs);
  await eventually("the batch", async () => (await look()).state === "completed");
  await shoot("logs-replayed", logs);
  await shoot("run-replayed", `/runs/${(await app.runs(`batch=${id}`))[0].id}`);
  await shoot("batch", `/batches/${id}`);
}

/**
 * @param {App} app
 * @param {Shoot} shoot
 */
async function theRecovery(app, shoot) {
  await app.api("PATCH", "/api/sources/shop", { secrets: ["…1", "outlet-secret-2"] });
  const [from, to] = [new Date(Date.now() - 86_400_000), new Date()];
  for (const [name, dryRun] of Object.entries({ plan: true, receipt: false })) {
    const { id } = await app.api("POST", "/api/recoveries", { from, to, dryRun });
    await eventually(name, async () => (await app.api("GET", `/api/recoveries/${id}`)).receipt);
    await shoot(`recover-${name}`, `/recover/${id}`);
  }
  const { items } = await app.api("GET", "/api/sources/shop/reconciliations");
  await shoot("reconciliation", `/reconciliations/${items[0].id}`);
  await shoot("overview-recovered", "/?range=day");
  await app.tokenFor("operator");
  for (const name of ["batches", "audit", "tokens"]) await shoot(name, `/${name}`);
  await app.api("PUT", "/api/workspaces/default/plan", { preset: "starter" });
  await shoot("dialog-upgrade", "/hooks/fulfil/logs", { buttons: ["Replay run"] });
}

// As tests, so that the harness cleans up, and a screen that fails is named while the rest go on.
test("screenshots", async (t) => {
  const app = await startDemo(t);
  const page = await app.open("/", { refusals: [404] });
  /** @type {Shoot} */
  const shoot = async (name, path, { buttons = [], shows } = {}) => {
    if (!name.match(pattern)) return;
    await t.test(name, async () => {
      await page.setViewportSize(DESK);
      await page.goto(path);
      for (const label of buttons) await page.getByRole("button", { name: label }).first().click();
      await eventually("the answer", async () => !(await page.locator("[aria-busy=true]").count()));
      if (shows) await page.getByText(shows).first().scrollIntoViewIfNeeded();
      await photograph(page, name);
    });
  };
  for (const act of [theOutage, theReplay, theRecovery]) await act(app, shoot);
});
