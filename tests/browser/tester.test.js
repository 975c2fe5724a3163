import assert from "node:assert/strict";
import { test } from "node:test";

import { App, MARKUP, assertSound } from "./harness.js";

const BIG = "820982911946154508123";
const CODE = `export default async (event, ctx) => {
  console.log("saw " + event.data.id, event.data.note);
  await ctx.step.run("weigh", () => 1);
  await ctx.http.post(ctx.env.WMS, { order: event.data.id, boxes: 1 });
};
`;

async function start(t) {
  const app = await App.start(t);
  const env = { WMS: app.receiver.url };
  await app.api("PUT", "/api/hooks/fulfil", { source: "shop", code: CODE, env });
  return app;
}

const field = (page, name) => page.getByRole("textbox", { name });
const result = (page) => page.getByRole("region", { name: "Result" });

test("Debug tests the stored event, a draft shows its diff, and an edit makes a new event", async (t) => {
  const app = await start(t);
  await app.deliver(`{"id":${BIG},"note":${JSON.stringify(MARKUP)}}`);
  await app.settle();
  const page = await app.open("/hooks/fulfil/logs");
  await page.getByRole("link", { name: "Debug" }).click();
  await page.waitForURL(/tester\?eventId=evt_/);
  await page.getByRole("button", { name: "Run test" }).click();
  await result(page).getByText("Same", { exact: true }).waitFor();

  await page.getByRole("radio", { name: "A draft" }).check();
  await field(page, "Draft").fill(CODE.replace("boxes: 1", "boxes: 2"));
  await page.keyboard.press("Control+Enter");
  await result(page).getByText("+boxes: 2").waitFor();
  await assertSound(page);

  const payload = await field(page, "Payload").inputValue();
  await field(page, "Payload").fill(payload.replace(BIG, `${BIG}4`));
  await page.getByText("it is tested as a new event").waitFor();
  await page.keyboard.press("Control+Enter");
  await result(page).getByText(`saw ${BIG}4`).waitFor();
  await result(page).getByText("New", { exact: true }).waitFor();
  assert.equal(app.receiver.requests.length, 1);
  assert.equal((await app.api("GET", "/api/hooks/fulfil")).version, 1);
});

test("a typed payload must be JSON, and is sent only by a live test that was agreed to", async (t) => {
  const app = await start(t);
  const page = await app.open("/hooks/fulfil/tester?eventId=gone");
  await page.getByText("Load another, or type a payload").waitFor();
  await field(page, "Payload").fill(`{\n"id": 1\n}, "live": true`);
  await page.keyboard.press("Control+Enter");
  await page.getByText("The payload is not JSON").waitFor();
  assert.equal(await page.locator("#editor-data .editor-mark").getAttribute("data-line"), "3");

  await field(page, "Payload").fill(`{"id": ${BIG}}`);
  await page.keyboard.press("Control+Enter");
  await result(page).getByText("Nothing was sent").waitFor();
  await page.getByLabel("What is sent").selectOption({ label: "Live: send everything" });
  await page.locator("main").getByRole("button", { name: "Run live" }).click();
  await page.getByRole("button", { name: "Go back" }).click();
  await page.locator("#tester-run:not([aria-busy])").click();
  await assertSound(page);
  assert.deepEqual(app.receiver.requests, []);
  await page.getByRole("alertdialog").getByRole("button", { name: "Run live" }).click();
  await result(page).getByText("This was a real run").waitFor();
  assert.deepEqual(
    app.receiver.requests.map((it) => it.body),
    [`{"order":${BIG},"boxes":1}`],
  );
});

test("unsaved code goes to the Tester as a draft, which marks its errors and can be saved", async (t) => {
  const app = await start(t);
  const page = await app.open("/hooks/fulfil", { refusals: [400] });
  const markedLine = () => page.locator("#editor-code .editor-mark").getAttribute("data-line");
  await field(page, "Code").fill(CODE.replace("boxes: 1", "boxes: }"));
  await page.keyboard.press("Control+Enter");
  await page.waitForURL(/tester/);
  await page.getByRole("button", { name: "Run test" }).click();
  await page.getByText("hooks/fulfil.ts:4:").waitFor();
  assert.equal(await markedLine(), "4");

  const throwing = CODE.replace("() => 1", `() => { throw Error(${JSON.stringify(MARKUP)}) }`);
  await field(page, "Draft").fill(throwing);
  await page.keyboard.press("Control+Enter");
  await result(page).getByText("Fails", { exact: true }).waitFor();
  assert.equal(await markedLine(), "3");
  await assertSound(page);
  await page.keyboard.press("Control+s");
  await page.getByText("Saved as version 2").waitFor();
  assert.equal((await app.api("GET", "/api/hooks/fulfil")).code, throwing);
});

test("an operator tests only the deployed code, and a viewer nothing", async (t) => {
  const app = await start(t);
  const { id } = await app.deliver(`not JSON ${MARKUP}`);
  const path = `/hooks/fulfil/tester?eventId=${id}`;
  const tokens = { operator: await app.tokenFor("operator"), viewer: await app.tokenFor("viewer") };
  const page = await app.open(path, { token: tokens.operator });
  assert.equal(await page.getByRole("radio").count(), 0);
  await page.getByRole("button", { name: "Run test" }).click();
  await result(page).getByText("Result of the deployed code").waitFor();

  const viewed = await app.open(path, { token: tokens.viewer });
  assert.equal(await viewed.getByRole("button", { name: "Run test" }).isDisabled(), true);
  await assertSound(viewed);
  for (const [token, body] of [
    [tokens.viewer, {}],
    [tokens.operator, { code: CODE }],
  ]) {
    const headers = { authorization: `Bearer ${token}` };
    const request = { method: "POST", headers, body: JSON.stringify(body) };
    assert.equal((await fetch(app.url + path, request)).status, 403);
  }
});
