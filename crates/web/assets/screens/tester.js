// The Tester: runs the deployed code or a draft, on a stored event or on what is typed.

import { fields, on } from "../actions.js";
import { ask } from "../overlays.js";
import { rendered } from "../server.js";
import { Editor } from "./editor.js";
import { carryDraft, compiling, saveCodeFrom, shortcut, takeDraft } from "./hook-saving.js";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const form = /** @type {HTMLFormElement} */ (byId("tester"));
const payload = byId("editor-data") ? new Editor("data") : undefined;
const draft = byId("editor-code") ? new Editor("code") : undefined;
const isUnsaved = draft ? saveCodeFrom(form, draft) : () => false;

function typedEvent() {
  const { type, account } = fields(form);
  return { type, account, data: payload?.text.trim() || "{}" };
}

const loaded = JSON.stringify(typedEvent());

/** Until it is edited, the stored event itself is used, with its headers and its journal. */
const storedId = () => (JSON.stringify(typedEvent()) === loaded ? form.dataset.event : undefined);

/** Whether the payload is JSON. If not, its editor says why. */
function checkPayload() {
  try {
    JSON.parse(payload?.text.replace(/^\uFEFF/, "").trimEnd() || "{}");
    return true;
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    const [, line, column] = /line (\d+) column (\d+)/.exec(message) ?? [];
    const place = line ? { line: Number(line), column: Number(column) } : undefined;
    payload?.fault(`The payload is not JSON. ${message}`, place);
    return false;
  }
}

async function run() {
  const { which, sends } = fields(form);
  const eventId = storedId();
  if (!eventId && !checkPayload()) return;
  const live = sends === "all";
  const question = `Run ${form.dataset.hook} for real? Its requests, emails and calls are sent, and count as usage.`;
  if (live && !(await ask(question, "Run live"))) return;
  const code = which === "draft" ? draft?.text : undefined;
  const options = { code, live, liveReads: sends === "reads" };
  const { data, ...about } = typedEvent();
  // The payload goes as it was typed: parsing it would round its large integers.
  const body = eventId
    ? { ...options, eventId }
    : `${JSON.stringify({ ...options, ...about }).slice(0, -1)},"data":${data}}`;
  const result = byId("tester-result");
  result.ariaBusy = "true";
  try {
    result.replaceChildren(...(await rendered(location.pathname, body)).childNodes);
  } catch (error) {
    result.replaceChildren();
    throw error;
  } finally {
    result.ariaBusy = null;
  }
  draft?.mark(Number(result.querySelector("[data-line]")?.getAttribute("data-line")));
  result.firstElementChild?.scrollIntoView({ block: "nearest" });
}

on("submit", "#tester", () => compiling(fields(form).which === "draft" ? draft : undefined, run));

on("submit", "#tester-pick", (picker) => {
  const query = new URLSearchParams(/** @type {Record<string, string>} */ (fields(picker)));
  const url = location.pathname + (query.size ? `?${query}` : "");
  carryDraft(form, isUnsaved() ? draft?.text : undefined, url);
});

form.addEventListener("input", () => {
  byId("tester-edited")?.toggleAttribute("hidden", Boolean(storedId()));
  byId("tester-run").textContent = fields(form).sends === "all" ? "Run live" : "Run test";
});

shortcut("enter", "tester-run");

const carried = takeDraft(form);
if (draft && carried) {
  byId("tester-draft").click();
  draft.text = carried.code;
  form.dataset.version = carried.version;
}
