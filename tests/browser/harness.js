// Gives a test a real server, an app for its hooks to call, and a signed-in page in headless Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import axe from "axe-core";
import { chromium } from "playwright-core";

export const BINARY =
  process.env.REHOOK_BIN ?? join(import.meta.dirname, "../../target/debug/rehook");
export const SECRET = "shpss_of_the_test_shop";
export const ZONE = "Asia/Kolkata";
/** Would run, or at least leave an element behind, wherever it was not escaped. */
export const MARKUP = `"'></pre></textarea><img class=injected src=x onerror=alert(1)>`;

const PATIENCE_MS = Number(process.env.REHOOK_TEST_PATIENCE_MS ?? 30_000);

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const paths = process.env.PATH.split(delimiter).flatMap((it) =>
    names.map((name) => join(it, name)),
  );
  const found = process.env.REHOOK_TEST_CHROMIUM ?? paths.find(existsSync);
  return found ?? assert.fail("put chromium on the PATH, or set REHOOK_TEST_CHROMIUM");
}

let browser;
after(async () => (await browser)?.close());

/** Gives the first truthy result of `look`. */
export async function eventually(what, look) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(25)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${what}`);
}

/** Records what it is sent. Set `answer` to a function from a request to a status, which may be async. */
async function startReceiver(t) {
  const receiver = { requests: [], answer: () => 200 };
  const server = createServer(async (request, reply) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const seen = { method: request.method, path: request.url, headers: request.headers, body };
    receiver.requests.push(seen);
    reply.writeHead(await receiver.answer(seen), { "content-type": "application/json" }).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(receiver, { url: `http://127.0.0.1:${server.address().port}` });
}

export class App {
  /**
   * `config` follows the table of a Shopify source `shop`. In it and in `files`, `${RECEIVER}` is the receiver's URL.
   */
  static async start(t, config = "", files = {}) {
    const app = new App(t, mkdtempSync(join(tmpdir(), "rehook-browser-")));
    app.receiver = await startReceiver(t);
    const head = `[server]\negress_allow = ["127.0.0.0/8"]\n[sources.shop]\nprovider = "shopify"\nsecrets = ["${SECRET}"]\n`;
    app.write({ "rehook.toml": head + config, ...files });
    const server = spawn(BINARY, ["serve", "--listen", "127.0.0.1:0", "--dir", app.folder], {
      stdio: ["ignore", "ignore", "inherit"],
    });
    t.after(async () => {
      if (server.kill("SIGKILL")) await once(server, "exit");
      rmSync(app.folder, { recursive: true });
    });
    return app.connect();
  }

  constructor(t, folder) {
    Object.assign(this, { t, folder });
  }

  /** Waits for the folder's server. */
  async connect() {
    const state = (name) => join(this.folder, ".rehook", name);
    await eventually("the server", () => existsSync(state("server.json")));
    this.url = JSON.parse(readFileSync(state("server.json"), "utf8")).url;
    this.token = readFileSync(state("admin-token"), "utf8").trim();
    return this;
  }

  write(files) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.folder, name)), { recursive: true });
      writeFileSync(join(this.folder, name), text.replaceAll("${RECEIVER}", this.receiver?.url));
    }
  }

  rehook(...words) {
    return execFileSync(BINARY, [...words, "--dir", this.folder], { encoding: "utf8" });
  }

  async api(method, path, body, token = this.token) {
    const headers = { authorization: `Bearer ${token}` };
    const answer = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    const text = await answer.text();
    assert.equal(answer.status, 200, `${method} ${path}: ${text}`);
    return JSON.parse(text);
  }

  async tokenFor(role, workspace) {
    return (await this.api("POST", "/api/tokens", { name: role, role, workspace })).token;
  }

  /** Sends a signed webhook, and gives the answer's body. `data` is JSON text, or a value. */
  async deliver(data, { topic = "orders/create", secret = SECRET, headers, to = "shop" } = {}) {
    const body = typeof data === "string" ? data : JSON.stringify(data);
    const signed = {
      "content-type": "application/json",
      "x-shopify-topic": topic,
      "x-shopify-shop-domain": "acme.myshopify.com",
      "x-shopify-webhook-id": randomUUID(),
      "x-shopify-hmac-sha256": createHmac("sha256", secret).update(body).digest("base64"),
    };
    const request = { method: "POST", headers: { ...signed, ...headers }, body };
    return (await fetch(`${this.url}/in/${to}`, request)).json();
  }

  async runs(query = "") {
    return (await this.api("GET", `/api/runs?limit=1000&${query}`)).items;
  }

  settle() {
    const isQuiet = async () => !(await this.runs("status=pending,running")).length;
    return eventually("the runs to settle", isQuiet);
  }

  /**
   * A page at `path`, signed in. The test fails if the page logs an error, but for the browser's own line about
   * an answer whose status is among `refusals`.
   *
   * @param {string} path
   * @param {{ token?: string, refusals?: number[], signIn?: boolean } & import("playwright-core").BrowserContextOptions} [options]
   * @returns {Promise<import("playwright-core").Page>}
   */
  async open(path, { token = this.token, refusals = [], signIn = true, ...options } = {}) {
    browser ??= chromium.launch({
      executablePath: findChromium(),
      args: ["--disable-gpu", "--disable-quic"],
    });
    const context = await (
      await browser
    ).newContext({
      baseURL: this.url,
      timezoneId: ZONE,
      viewport: { width: 1360, height: 860 },
      permissions: ["clipboard-read", "clipboard-write"],
      ...options,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    const errors = [];
    const isExpected = (text) => refusals.some((status) => text.includes(`status of ${status}`));
    context.on("console", (line) => {
      if (line.type() === "error" && !isExpected(line.text())) errors.push(line.text());
    });
    context.on("weberror", (error) => errors.push(error.error().message));
    // Hooks run in the order that they were added, so the server is gone by then, and its absence is no error.
    this.t.after(async () => {
      await context.close();
      assert.deepEqual(
        errors.filter((it) => !/ERR_(CONNECTION|EMPTY)_/.test(it)),
        [],
      );
    });
    if (signIn) {
      await context.addCookies([{ name: "rehook_zone", value: ZONE, url: this.url }]);
      await context.request.post("/sign-in", { form: { token }, maxRedirects: 0 });
    }
    const page = await context.newPage();
    await page.goto(path);
    return page;
  }
}

/** Checks the page as it stands: no serious finding by axe, no markup from users, and nothing wider than the window. */
export async function assertSound(page) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(
    "axe.run({ resultTypes: ['violations'], preload: false })",
  );
  const serious = violations.filter((it) => ["serious", "critical"].includes(it.impact));
  const findings = serious.flatMap((it) => it.nodes.map((node) => `${it.id}: ${node.html}`));
  assert.deepEqual(findings, [], page.url());
  assert.equal(await page.locator(".injected").count(), 0, "markup was not escaped");
  assert.ok(
    await page.evaluate("document.documentElement.scrollWidth <= innerWidth"),
    "it scrolls sideways",
  );
}
