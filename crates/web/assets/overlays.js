// What appears above the page: the dialog, a question, a toast and a tooltip.

import { rendered } from "./server.js";

const TOAST_MS = { good: 3_000, bad: 10_000 };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

export const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));

let toastTimer = 0;
let latest = 0;

/**
 * @param {string} text
 * @param {"good" | "bad"} [tone]
 */
export function toast(text, tone = "good") {
  const element = byId("toast");
  // Showing it afresh puts it above an open dialog.
  element.hidePopover();
  element.dataset.tone = tone;
  element.showPopover();
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => element.hidePopover(), TOAST_MS[tone]);
}

/**
 * Shows what the server renders at `url`, in place of whatever the dialog holds.
 * A slow answer is dropped if another dialog has been asked for since, or this one closed.
 *
 * @param {string} url
 * @returns {Promise<boolean>} Whether it is shown.
 */
export async function openDialog(url) {
  const [mine, wasOpen] = [++latest, dialog.open];
  const content = await rendered(url);
  if (mine !== latest || (wasOpen && !dialog.open)) return false;
  dialog.replaceChildren(...content.childNodes);
  if (!dialog.open) dialog.showModal();
  focusDialog();
  return true;
}

/** The title has the focus unless a field asks for it, so that a stray Enter presses nothing. */
export function focusDialog() {
  const first = dialog.querySelector("[autofocus]") ?? dialog.querySelector("h2");
  if (first instanceof HTMLElement) first.focus();
}

/**
 * @param {string} question
 * @param {string} yes The label of the button that agrees.
 * @returns {Promise<boolean>}
 */
export function ask(question, yes) {
  const box = /** @type {HTMLDialogElement} */ (byId("question"));
  byId("question-text").textContent = question;
  byId("question-yes").textContent = yes;
  box.returnValue = "";
  box.showModal();
  return new Promise((resolve) => {
    box.addEventListener("close", () => resolve(box.returnValue === "yes"), { once: true });
  });
}

/** @param {Event} event */
function showTip({ target }) {
  const tip = byId("tip");
  const owner = target instanceof Element ? target.closest("[data-tip]") : null;
  tip.hidePopover();
  if (!owner) return;
  tip.textContent = owner.getAttribute("data-tip") || owner.getAttribute("aria-label");
  tip.showPopover();
  const [at, size] = [owner.getBoundingClientRect(), tip.getBoundingClientRect()];
  const centred = at.left + (at.width - size.width) / 2;
  const above = at.top - size.height - 6;
  tip.style.left = `${Math.max(4, Math.min(centred, innerWidth - size.width - 4))}px`;
  tip.style.top = `${above > 0 ? above : at.bottom + 6}px`;
}

document.addEventListener("pointerover", showTip);
document.addEventListener("focusin", (event) => {
  if (event.target instanceof Element && event.target.matches(":focus-visible")) showTip(event);
});
for (const type of ["focusout", "scroll", "click", "keydown"]) {
  document.addEventListener(type, () => byId("tip").hidePopover(), true);
}
// A payload should not linger in the page.
dialog.addEventListener("close", () => dialog.open || dialog.replaceChildren());
