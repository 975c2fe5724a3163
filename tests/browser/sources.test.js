import assert from "node:assert/strict";
import { test } from "node:test";

import { App, MARKUP, assertSound } from "./harness.js";

const button = (page, name) => page.getByRole("button", { name, exact: true });
const tab = (page, name) =>
  page.getByRole("navigation", { name: "Source" }).getByRole("link", { name });

test("a source is made, and its new secret releases the quarantine", async (t) => {
  const app = await App.start(t);
  const page = await app.open("/new/source", { refusals: [409] });
  await assertSound(page);
  await page.getByLabel("Name").first().fill("store");
  await page.getByLabel("Signing secret").fill("old");
  await button(page, "Create source").click();
  await button(page, "Copy address").click();
  await page.getByText("Copied").waitFor();
  assert.equal(await page.evaluate("navigator.clipboard.readText()"), `${app.url}/in/store`);
  await assertSound(page);

  await app.deliver({ id: 1 }, { to: "store", secret: "rotated", topic: MARKUP });
  await tab(page, "Quarantine").click();
  await page.getByRole("row", { name: "signature" }).getByText(MARKUP).waitFor();
  await assertSound(page);
  await page.getByLabel("New secret").fill("rotated");
  await button(page, "Add secret").click();
  await page.getByText("Nothing is in the quarantine").waitFor();
  assert.equal((await app.api("GET", "/api/events?source=store")).items.length, 1);

  await tab(page, "Settings").click();
  await button(page, "Remove secret 2").click();
  await page.getByRole("alertdialog").getByRole("button", { name: "Remove" }).click();
  await page.getByText("The secret is removed").waitFor();
  assert.ok(!(await app.deliver({ id: 2 }, { to: "store", secret: "old" })).id);

  await page.getByLabel("Reconcile on a schedule").check();
  await page.getByLabel("How often").fill("orders/create: 2h\n");
  await page.getByLabel("Access token").fill("shpat_shared");
  await page.getByLabel("Base URL").fill(app.receiver.url);
  await button(page, "Save").click();
  await page.getByText("The settings are saved").waitFor();
  assert.equal(await page.getByLabel("Access token").inputValue(), "…");
  await assertSound(page);
  const saved = await app.api("GET", "/api/sources/store");
  assert.deepEqual(saved.reconcile.every, { "orders/create": "2h" });
  assert.ok((await app.deliver({ id: 3 }, { to: "store", secret: "rotated" })).id);
});

test("saving the settings untouched changes nothing, whatever the provider", async (t) => {
  const app = await App.start(t);
  const [secrets, { url }] = [["a", "b"], app.receiver];
  const api = { accessToken: "token", baseUrl: url };
  const reconcile = { settle: "1m", filter: { "orders/create": "total_price:>=10" } };
  const auth = { header: "Sig", prefix: "v1 ", separator: ";", timestampPrefix: "t=" };
  const sources = {
    shopify: { secrets, api, reconcile, subscriptions: ["orders/create", "orders/paid"] },
    stripe: { secrets, tolerance: "1m", reconcile: {} },
    slack: { unsigned: true },
    generic: { secrets, auth, id: "/id", type: "X-Type", account: "/a", time: "/t" },
    poller: { url: `${url}/?since={cursor}`, headers: { Key: "k" }, cursor: "/at", bulk: true },
  };
  const page = await app.open("/sources");
  for (const [provider, settings] of Object.entries(sources)) {
    await app.api("PUT", `/api/sources/${provider}`, { provider, ...settings });
    await page.goto(`/sources/${provider}/settings`);
    await button(page, "Save").click();
    await page.getByText("The settings are saved").waitFor();
    assert.equal((await app.api("GET", `/api/sources/${provider}`)).version, 1, provider);
  }
});

test("events are filtered, read as text, and erased", async (t) => {
  const app = await App.start(t, `[hooks.app]\nsource = "shop"\nforward = "\${RECEIVER}"\n`);
  await app.deliver({ id: 7, note: MARKUP }, { headers: { "x-note": MARKUP } });
  await app.deliver({ id: 8 }, { topic: "orders/paid" });
  await app.settle();
  const page = await app.open("/sources");
  await assertSound(page);
  await page.getByRole("link", { name: "shop", exact: true }).click();
  await tab(page, "Events").click();
  await page.getByLabel("Resource id").fill("7");
  await page.keyboard.press("Enter");
  await page.waitForURL(/\?resourceId=7$/);
  assert.equal(await page.locator("tbody tr").count(), 1);
  await assertSound(page);

  await page.getByRole("link", { name: "orders/create" }).click();
  await page.getByRole("row", { name: "app Succeeded" }).waitFor();
  await page.getByText(MARKUP, { exact: true }).waitFor();
  await assertSound(page);
  await button(page, "Erase").click();
  await page.getByRole("alertdialog").getByRole("button", { name: "Erase" }).click();
  await page.getByText("injected").first().waitFor({ state: "detached" });
  assert.ok((await app.api("GET", "/api/events?resourceId=7")).items[0].erased);

  await page.goto("/sources/shop/settings");
  await page.getByText("This source comes from").waitFor();
  assert.equal(await button(page, "Save").count(), 0);
});

test("accounts are paged, searched, and given credentials by an admin only", async (t) => {
  const app = await App.start(t);
  for (let n = 10; n < 37; n++) {
    await app.deliver({ id: n }, { headers: { "x-shopify-shop-domain": `s${n}.myshopify.com` } });
  }
  const page = await app.open("/sources/shop/accounts");
  await page.getByRole("link", { name: "Next page" }).click();
  await page.getByRole("link", { name: "First page" }).waitFor();
  const names = () => page.locator("tbody a").allInnerTexts();
  assert.deepEqual(await names(), ["s35.myshopify.com", "s36.myshopify.com"]);
  await page.getByLabel("Search accounts").fill(" S21");
  await page.keyboard.press("Enter");
  await page.waitForURL(/q=S21$/);
  assert.deepEqual(await names(), ["s21.myshopify.com"]);

  await page.getByText("No credentials").waitFor();
  await button(page, "Credentials").click();
  await page.getByLabel("Access token").fill("shpat_of_s21");
  await assertSound(page);
  await button(page, "Save").click();
  await page.getByRole("row", { name: "Active" }).waitFor();
  await assertSound(page);

  const viewer = await app.open("/sources/shop/accounts", { token: await app.tokenFor("viewer") });
  assert.equal(await viewer.locator("main button").count(), 0);
});

test("a poller is made and polled, and shows why a poll failed", async (t) => {
  const app = await App.start(t);
  app.receiver.answer = () => 503;
  const page = await app.open("/new/source?provider=poller", { refusals: [502] });
  await page.getByLabel("Name").first().fill("crm");
  await page.locator("[name=url]").fill(`${app.receiver.url}/contacts`);
  await page.getByLabel("Headers").fill("Authorization: Bearer a=b");
  await assertSound(page);
  await button(page, "Create source").click();
  await button(page, "Poll now").click();
  await page.locator("#toast", { hasText: "503" }).waitFor();
  assert.equal(app.receiver.requests[0].headers.authorization, "Bearer a=b");
  await page.reload();
  await page.locator("#standing .notice", { hasText: "503" }).waitFor();
  await assertSound(page);
});
