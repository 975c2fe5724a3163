// What the forms of a hook share: saving a version, keys, compile errors, and not losing what was typed.

import { attempt } from "../actions.js";
import { refresh } from "../live.js";
import { toast } from "../overlays.js";
import { Problem, api } from "../server.js";

/** @typedef {import("./editor.js").Editor} Editor */

let isLeaving = false;

/** @param {() => boolean} isUnsaved */
export function warnBeforeLeaving(isUnsaved) {
  addEventListener("beforeunload", (event) => {
    if (!isLeaving && isUnsaved()) event.preventDefault();
  });
  addEventListener("pageshow", () => (isLeaving = false));
}

/**
 * Goes there with no warning, as what was typed is safe.
 *
 * @param {string} url
 */
export function leave(url) {
  isLeaving = true;
  location.assign(url);
}

/** @param {HTMLFormElement} form */
const draftKey = (form) => `draft/${document.body.dataset.workspace}/${form.dataset.hook}`;

/**
 * Opens the Tester with this code as its draft, and the version that the draft began from.
 *
 * @param {HTMLFormElement} form
 * @param {string | undefined} code
 * @param {string} url
 */
export function carryDraft(form, code, url) {
  const { version } = form.dataset;
  if (code !== undefined) sessionStorage.setItem(draftKey(form), JSON.stringify({ code, version }));
  leave(url);
}

/**
 * @param {HTMLFormElement} form
 * @returns {{ code: string, version: string } | null}
 */
export function takeDraft(form) {
  const draft = sessionStorage.getItem(draftKey(form));
  sessionStorage.removeItem(draftKey(form));
  return JSON.parse(draft ?? "null");
}

/**
 * Has Ctrl or Cmd with `key` click the button with this id.
 *
 * @param {string} key
 * @param {string} id
 */
export function shortcut(key, id) {
  document.addEventListener("keydown", (event) => {
    const isPressed = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === key;
    const button = document.getElementById(id);
    if (!isPressed || !button || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    if (!event.repeat && button.offsetParent) button.click();
  });
}

/**
 * Does `work`, and shows a compile error at its line.
 *
 * @param {Editor | undefined} editor
 * @param {() => Promise<unknown>} work
 */
export async function compiling(editor, work) {
  try {
    await work();
  } catch (error) {
    if (!editor || !(error instanceof Problem) || error.problem.code !== "compile_error")
      throw error;
    const place = /** @type {any} */ (error.problem.location);
    // It may be in a file that this one imports.
    const line = editor.text.split("\n")[place?.line - 1];
    const isHere = place && line?.includes(place.text.trim());
    editor.fault(error.problem.detail, isHere ? place : undefined);
  }
}

/**
 * Saves `changes` on top of the version in the form's `data-version`.
 *
 * @param {HTMLFormElement} form
 * @param {Record<string, unknown>} changes
 * @returns {Promise<boolean>} False if there is a newer version, which the form then says.
 */
export async function save(form, changes) {
  const url = `/api/hooks/${form.dataset.hook}`;
  const version = Number(form.dataset.version);
  const conflict = /** @type {HTMLElement} */ (form.querySelector("[data-conflict]"));
  conflict.hidden = true;
  try {
    const saved = await api("PATCH", url, { ...changes, version });
    form.dataset.version = saved.version;
    toast(saved.version === version ? "Nothing has changed" : `Saved as version ${saved.version}`);
  } catch (error) {
    if (!(error instanceof Problem) || error.problem.code !== "version_conflict") throw error;
    const newer = await api("GET", url);
    const overwrite = /** @type {HTMLElement} */ (conflict.querySelector("[data-overwrite]"));
    overwrite.onclick = () => {
      form.dataset.version = newer.version;
      document.getElementById("hook-save")?.click();
    };
    conflict.hidden = false;
    conflict.scrollIntoView({ block: "nearest" });
    return false;
  }
  return true;
}

/**
 * Makes the form's Save button save the editor's text.
 *
 * @param {HTMLFormElement} form
 * @param {Editor} editor
 * @returns {() => boolean} Whether the text differs from the deployed code.
 */
export function saveCodeFrom(form, editor) {
  let deployed = editor.text;
  const isUnsaved = () => editor.text !== deployed;
  const button = document.getElementById("hook-save");
  const saveCode = async () => {
    const code = editor.text;
    if (!(await save(form, { code }))) return;
    deployed = code;
    showStanding(form, isUnsaved());
    await refresh();
  };
  button?.addEventListener("click", () => attempt(button, () => compiling(editor, saveCode)));
  editor.area.addEventListener("input", () => showStanding(form, isUnsaved()));
  shortcut("s", "hook-save");
  warnBeforeLeaving(isUnsaved);
  return isUnsaved;
}

/**
 * @param {HTMLFormElement} form
 * @param {boolean} isUnsaved
 */
export function showStanding(form, isUnsaved) {
  const standing = /** @type {HTMLElement} */ (form.querySelector("[data-standing]"));
  const text = isUnsaved ? "Unsaved changes" : "";
  if (standing.textContent !== text) standing.textContent = text;
}

/**
 * The items of a list that was typed with commas between them.
 *
 * @param {string} text
 */
export function listed(text) {
  const items = text.split(",").map((it) => it.trim());
  return items.filter(Boolean);
}
