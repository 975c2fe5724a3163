import assert from "node:assert/strict";
import { test } from "node:test";

import { App, MARKUP, assertSound } from "./harness.js";

const CODE = `\nexport default async (event, ctx) => {\n  await ctx.step.run("ship", () => 1);\n};\n// ${MARKUP}\n`;
const FROM_FILES = `[hooks.filed]\nsource = "shop"\ntopics = ["refunds/*"]\nscript = "hooks/filed.ts"\n`;

async function start(t, settings = {}) {
  const app = await App.start(t, FROM_FILES, { "hooks/filed.ts": CODE });
  await app.api("PUT", "/api/hooks/made", { source: "shop", code: CODE, ...settings });
  return Object.assign(app, { hook: (name = "made") => app.api("GET", `/api/hooks/${name}`) });
}

const button = (page, name) => page.getByRole("button", { name, exact: true });
const editor = (page) => page.getByRole("textbox", { name: "Code" });

async function confirm(page, name) {
  await button(page, name).click();
  await page.getByRole("alertdialog").getByRole("button", { name }).click();
}

test("a compile error shows at its line, and a save that meets a newer version loses nothing", async (t) => {
  const app = await start(t);
  const page = await app.open("/hooks/made", { refusals: [400, 409] });
  assert.equal(await editor(page).inputValue(), CODE);
  await editor(page).fill(CODE.replace("() => 1", "() => ;"));
  await page.keyboard.press("Control+s");
  await page.getByText("hooks/made.ts:3:").waitFor();
  assert.equal(await page.locator(".editor-mark").getAttribute("data-line"), "3");
  await assertSound(page);

  const mine = CODE.replace("() => 1", "() => 2");
  await editor(page).fill(mine);
  await app.api("PATCH", "/api/hooks/made", { concurrency: 3 });
  await button(page, "Save and deploy").click();
  await page.getByText("there is a newer version").waitFor();
  assert.equal((await app.hook()).code, CODE);
  await button(page, "Save mine over it").click();
  await page.getByText("Saved as version 3").waitFor();
  const { code, concurrency } = await app.hook();
  assert.deepEqual([code, concurrency], [mine, 3]);
});

test("Tab indents without trapping the keyboard, and leaving unsaved code warns", async (t) => {
  const page = await (await start(t)).open("/hooks/made");
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    return editor(page).inputValue();
  };
  const hasFocus = () => editor(page).evaluate((it) => it.matches(":focus"));
  await editor(page).fill("");
  assert.equal(await press("a", "Enter", "Tab", "b", "Enter", "c"), "a\n  b\n  c");
  assert.equal(await press("Control+a", "Tab"), "  a\n    b\n    c");
  assert.equal(await press("Shift+Tab", "Shift+Tab"), "a\nb\nc");
  await press("Escape", "Shift+Tab");
  assert.equal(await hasFocus(), false);
  assert.equal(await press("Tab", "Tab"), "a\nb\nc");
  assert.equal(await hasFocus(), false);

  const asked = page.waitForEvent("dialog");
  await page.close({ runBeforeUnload: true });
  assert.equal((await asked).type(), "beforeunload");
});

test("settings are saved, and secrets are never shown and kept when untouched", async (t) => {
  const secrets = { KEPT: "hush-kept", GONE: "hush-gone" };
  const app = await start(t, { secrets, env: { NOTE: `${MARKUP}\nmore`, OLD: "1" } });
  const page = await app.open("/hooks/made/settings", { refusals: [400] });
  await assertSound(page);
  await page.getByLabel("Topics").fill(" orders/create , orders/paid,");
  await page.getByLabel("Retry delays").fill("Off");
  await page.getByLabel("Safe to re-run").check();
  await button(page, "Remove the variable OLD").click();
  await button(page, "Remove the secret GONE").click();
  await button(page, "Add a secret").click();
  await page.keyboard.type("NEW");
  await page.keyboard.press("Tab");
  await page.keyboard.type("hush-new");
  await page.getByLabel("Timeout").fill("soon");
  await button(page, "Save").click();
  await page.getByRole("alert").getByText("Timeout:").waitFor();
  await page.getByLabel("Timeout").fill("5s");
  await page.keyboard.press("Control+s");
  await button(page, "Remove the secret NEW").waitFor();
  assert.doesNotMatch(await page.content(), /hush/);

  const { topics, retry, safeToRerun, timeout, env, secrets: names } = await app.hook();
  assert.deepEqual(
    [topics, retry, safeToRerun, timeout, env, names],
    [
      ["orders/create", "orders/paid"],
      [],
      true,
      "5s",
      { NOTE: `${MARKUP}\nmore` },
      ["KEPT", "NEW"],
    ],
  );
  const code = `export default (_, { env }) => [env.KEPT === "hush-kept", env.NEW === "hush-new"]`;
  const { output } = await app.api("POST", "/api/hooks/made/test", { code });
  assert.deepEqual(output, [true, true]);
});

test("a version shows its diff, and restoring it keeps the secrets added since", async (t) => {
  const app = await start(t);
  const changes = { code: CODE.replace("ship", "pack"), concurrency: 3, secrets: { KEY: "hush" } };
  await app.api("PATCH", "/api/hooks/made", changes);
  const page = await app.open("/hooks/made/versions");
  assert.deepEqual(await page.locator("del").allTextContents(), [
    `-  await ctx.step.run("ship", () => 1);`,
    "-concurrency: 64",
  ]);
  await assertSound(page);
  await page.getByRole("link", { name: "Version 1" }).click();
  await page.waitForURL(/version=1/);
  await confirm(page, "Restore this version");
  await page.getByRole("heading", { name: "Version 3" }).waitFor();
  const { code, concurrency, secrets } = await app.hook();
  assert.deepEqual([code, concurrency, secrets], [CODE, 64, ["KEY"]]);
});

test("a removed hook leads to its logs, and a version brings it back", async (t) => {
  const app = await start(t);
  await app.api("DELETE", "/api/hooks/made");
  const page = await app.open("/hooks/made");
  await page.waitForURL("/hooks/made/logs");
  await page.getByRole("link", { name: "Versions" }).click();
  await page.waitForURL(/versions/);
  await confirm(page, "Restore this version");
  await button(page, "Switch off").waitFor();
  assert.equal((await app.hook()).code, CODE);
});

test("a hook from files is read-only but for its switch, and its latest run can be replayed", async (t) => {
  const app = await start(t, { topics: ["none"] });
  await app.deliver({ id: 1 }, { topic: "refunds/create" });
  const page = await app.open("/hooks/filed");
  await page.getByText("To change it, edit hooks/filed.ts").waitFor();
  assert.equal(await editor(page).isEditable(), false);
  const panel = page.getByRole("complementary", { name: "Latest run" });
  await panel.getByText("ship").waitFor();
  await button(panel, "Replay").click();
  await page.getByRole("dialog").locator("[type=submit]").click();
  await panel.getByText("as a replay").waitFor();

  await page.goto("/hooks/filed/settings");
  await assertSound(page);
  assert.equal(await page.getByLabel("Topics").isDisabled(), true);
  assert.equal(await button(page, "Remove hook").count(), 0);
  await confirm(page, "Switch off");
  await button(page, "Switch on").waitFor();
  assert.equal((await app.hook("filed")).enabled, false);
  await button(page, "Switch on").click();
  await button(page, "Switch off").waitFor();
  assert.equal((await app.hook("filed")).enabled, true);
});

test("a forward is made, keeps its hidden query, and leaves its logs when it is removed", async (t) => {
  const app = await start(t);
  const page = await app.open("/new/hook", { refusals: [409] });
  await assertSound(page);
  await page.getByLabel("Name").fill("made");
  await button(page, "Create hook").click();
  await page.getByText("There is already a hook named made").waitFor();
  await page.getByLabel("Name").fill(" app ");
  await page.getByRole("radio", { name: "Forward" }).check();
  await page.getByLabel("Forward to").fill(`${app.receiver.url}/in?key=hush`);
  await button(page, "Create hook").click();
  await page.getByRole("link", { name: "Open its settings" }).click();
  await page.waitForURL(/settings/);
  await page.getByPlaceholder("No cap").fill("10/s");
  await button(page, "Save").click();
  await page.getByText("Saved as version 2").waitFor();
  await app.deliver({ id: 1 });
  await app.settle();
  assert.equal(app.receiver.requests[0].path, "/in?key=hush");

  await confirm(page, "Remove hook");
  await page.getByText("This hook has been removed").waitFor();
  await page.locator("tbody").getByText("Succeeded").waitFor();
});

test("the list is searched and paged, and only an admin is offered changes", async (t) => {
  const app = await start(t, { topics: [MARKUP] });
  for (let n = 10; n < 35; n++)
    await app.api("PUT", `/api/hooks/n${n}`, { forward: app.receiver.url });
  const token = await app.tokenFor("operator");
  const page = await app.open("/hooks", { token, refusals: [403] });
  const names = () => page.locator("a.name").allTextContents();
  await assertSound(page);
  assert.equal(await page.getByRole("link", { name: "New hook" }).count(), 0);
  await page.getByRole("link", { name: "Next page" }).click();
  await page.waitForURL(/cursor/);
  assert.deepEqual(await names(), ["n33", "n34"]);
  await page.getByLabel("Search hooks").fill(" REFUNDS");
  await page.keyboard.press("Enter");
  await page.waitForURL(/search/);
  assert.deepEqual(await names(), ["filed"]);

  for (const path of ["/hooks/made", "/hooks/made/settings"]) {
    await page.goto(path);
    await page.getByText("Changing a hook needs the admin role").waitFor();
    assert.equal(await page.getByRole("button", { name: /Save|Switch off|Remove/ }).count(), 0);
  }
  assert.equal((await page.goto("/new/hook")).status(), 403);
});
