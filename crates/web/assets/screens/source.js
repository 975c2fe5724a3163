// Saves the forms of sources and accounts, whose fields are named by their paths in the API's body.

import { goTo, on } from "../actions.js";
import { refresh } from "../live.js";
import { dialog, toast } from "../overlays.js";
import { api } from "../server.js";

/** @param {HTMLInputElement} input Its lines are `name: value` or `name = value`. */
function pairsOf(input) {
  const lines = input.value.split("\n").filter((line) => line.trim());
  const label = input.labels?.[0]?.firstElementChild?.textContent;
  const pairs = lines.map((line, index) => {
    const [, name, value] = line.match(/^\s*([^:=\s]+)\s*[:=](.*)/) ?? [];
    if (!name) throw new Error(`${label}: write line ${index + 1} as name: value`);
    return [name, value?.trim()];
  });
  return Object.fromEntries(pairs);
}

/**
 * An empty field is null, which removes its key.
 *
 * @param {HTMLInputElement} input
 * @param {unknown[]} [kept] What a field of the kind `first` is put before.
 */
function valueOf(input, kept = []) {
  const { kind } = input.dataset;
  if (kind === "table") return input.checked ? {} : false;
  if (input.type === "checkbox") return input.checked;
  const text = input.name === "auth.separator" ? input.value : input.value.trim();
  if (!text && input.required) throw new Error("A field has only spaces in it; fill it in");
  if (!text) return null;
  if (kind === "first") return [text, ...kept];
  if (kind === "list") return text.split(/[\s,]+/).filter(Boolean);
  if (kind === "pairs") return pairsOf(input);
  // A space may be part of a prefix.
  return /prefix$/i.test(input.name) ? input.value : text;
}

/** @param {HTMLFormElement} form */
function bodyOf(form) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  const inputs = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("[name]")]);
  /** @type {Map<string, Record<string, unknown>>} */
  const tables = new Map();
  for (const input of inputs) {
    const [name = "", key] = input.name.split(".");
    if (!key) body[name] = valueOf(input, body[name]);
    else tables.set(name, { ...tables.get(name), [key]: valueOf(input) });
  }
  for (const [name, table] of tables) {
    const isWanted = body[name] ?? Object.values(table).some((it) => it !== null);
    body[name] = isWanted ? table : null;
  }
  return body;
}

on("submit", "form[data-settings]", async (form) => {
  const { settings, done, go } = form.dataset;
  const body = bodyOf(form);
  /** @param {string} text */
  const named = (text) => text.replace("{name}", encodeURIComponent(body.name));
  const [method = "", url = ""] = named(settings).split(" ");
  await api(method, url, body).catch((error) => {
    const isTaken = body.version === 0 && error.problem?.code === "version_conflict";
    throw isTaken ? new Error(`A source named ${body.name} exists; choose another name`) : error;
  });
  if (go) return goTo(named(go));
  dialog.close();
  await refresh();
  // The fields then show what is stored, and no secret lingers in them.
  form.reset();
  toast(done);
});
