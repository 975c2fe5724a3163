// A hook's settings. Only what was changed is sent, so secrets and others' changes are kept.

import { fields, on } from "../actions.js";
import { rendered } from "../server.js";
import { listed, save, shortcut, showStanding, warnBeforeLeaving } from "./hook-saving.js";

/** @typedef {Record<string, any>} Settings */

const form = /** @type {HTMLFormElement} */ (document.getElementById("hook-settings"));

/**
 * @param {string} key
 * @returns {[string, string][]}
 */
function pairs(key) {
  return [...form.querySelectorAll(`[data-pairs=${key}] > .hook-pair`)].map((row) => {
    const name = row.querySelector("input")?.value.trim() ?? "";
    const value = row.querySelector("textarea")?.value ?? "";
    if (key === "env") return [name, value];
    // A line break that came with a pasted key would be sent with it.
    return [name, value.trim() || (row.hasAttribute("data-stored") ? "…" : "")];
  });
}

/** @returns {Settings} */
function read() {
  const { topics, retry, forgetSigningSecret, ...plain } = /** @type {Settings} */ (fields(form));
  return {
    ...plain,
    ...(forgetSigningSecret && { signingSecret: null }),
    topics: topics && listed(topics),
    retry: retry && (/^(off|none)$/i.test(retry) ? [] : listed(retry)),
    env: Object.fromEntries(pairs("env")),
    secrets: Object.fromEntries(pairs("secrets")),
  };
}

/**
 * The JSON merge patch from one to the other.
 *
 * @param {Settings} old
 * @param {Settings} now
 * @returns {Settings}
 */
function patch(old, now) {
  const [before, after] = [new Map(Object.entries(old)), new Map(Object.entries(now))];
  const keys = [...new Set([...before.keys(), ...after.keys()])];
  const changed = keys.filter(
    (key) => JSON.stringify(before.get(key)) !== JSON.stringify(after.get(key)),
  );
  return Object.fromEntries(
    changed.map((key) => {
      const value = after.get(key) ?? null;
      const isTable = value && typeof value === "object" && !Array.isArray(value);
      return [key, isTable ? patch(before.get(key), value) : value];
    }),
  );
}

let saved = read();
const isUnsaved = () => JSON.stringify(read()) !== JSON.stringify(saved);

on("submit", "#hook-settings", async () => {
  const names = [...pairs("env"), ...pairs("secrets")].map(([name]) => name);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw new Error(`${twice} is given twice; remove one, or rename it`);
  if (!(await save(form, patch(saved, read())))) return;
  // The server's form has the values as they were understood, and none of the secrets that were typed.
  const fresh = /** @type {HTMLElement} */ (
    (await rendered(location.href)).querySelector("#hook-settings")
  );
  form.replaceChildren(...fresh.childNodes);
  form.dataset.version = fresh.dataset.version;
  saved = read();
  document.getElementById("hook-save")?.focus();
});

on("click", "[data-add-pair]", (button) => {
  const template = button.closest("[data-pairs]").querySelector("template");
  template.before(template.content.cloneNode(true));
  template.previousElementSibling.querySelector("input").focus();
});

on("click", "[data-remove-pair]", (button) => {
  button.closest("[data-pairs]").querySelector("[data-add-pair]").focus();
  button.closest(".hook-pair").remove();
  showStanding(form, isUnsaved());
});

form.addEventListener("input", () => showStanding(form, isUnsaved()));
shortcut("s", "hook-save");
warnBeforeLeaving(isUnsaved);
