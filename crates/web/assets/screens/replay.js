// The dialog of "Replay matching runs". The server renders it again for each preview.

import { attempt, fields, on } from "../actions.js";
import { morph, refresh } from "../live.js";
import { dialog, focusDialog, openDialog } from "../overlays.js";
import { Problem, api, rendered } from "../server.js";

/** Only the latest preview that was asked for is shown. */
let latest = 0;

/** @param {HTMLFormElement} form */
const requestOf = (form) => JSON.parse(form.dataset.request ?? "{}");

/**
 * @param {unknown} error
 * @param {string} code
 */
const isProblem = (error, code) => error instanceof Problem && error.problem.code === code;

/**
 * @param {HTMLFormElement} form
 * @param {boolean} isConfirmed
 */
function setConfirmed(form, isConfirmed) {
  const box = form.elements.namedItem("confirmed");
  if (box instanceof HTMLInputElement) box.checked = isConfirmed;
  form.querySelector("#bulk-start")?.toggleAttribute("disabled", !isConfirmed);
}

/**
 * Counts again. What was agreed to no longer holds, and nothing can start until the count has come.
 *
 * @param {HTMLFormElement} form
 * @param {string} [mode]
 */
async function preview(form, mode = requestOf(form).mode) {
  const mine = ++latest;
  const include = new FormData(form).getAll("include");
  setConfirmed(form, false);
  form.querySelector("[name=confirmed]")?.toggleAttribute("disabled", true);
  form.toggleAttribute("data-counting", true);
  try {
    const request = { filter: requestOf(form).filter, mode, include };
    const page = await rendered(`/hooks/${form.dataset.hook}/replay`, request);
    const fresh = /** @type {HTMLFormElement} */ (page.querySelector("form"));
    if (mine !== latest) return;
    form.dataset.request = fresh.dataset.request;
    morph(form, fresh);
    if (!dialog.contains(document.activeElement)) focusDialog();
  } catch (error) {
    if (!isProblem(error, "count_timeout")) throw error;
    form.querySelector("#bulk-timeout")?.toggleAttribute("hidden", false);
  } finally {
    if (mine === latest) form.toggleAttribute("data-counting", false);
  }
}

/** @param {string} url */
export async function openBulk(url) {
  if (!(await openDialog(url))) return;
  const form = dialog.querySelector("form[data-counting]");
  if (form instanceof HTMLFormElement) attempt(form, () => preview(form));
  else await refresh();
}

on("click", "[data-bulk]", (button) => openBulk(button.dataset.bulk));
on("click", "#bulk-form [data-mode]", (button) => preview(button.form, button.dataset.mode));
on("change", "#bulk-form [name=confirmed]", (box) => setConfirmed(box.form, box.checked));

// Not through `on`, which would let a second change pass unseen while the first is being counted.
dialog.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement && target.name === "include")) return;
  const form = /** @type {HTMLFormElement} */ (target.form);
  target.ariaBusy = null;
  attempt(target, () => preview(form));
});

on("click", "#rehearse", async ({ form }) => {
  const [{ filter, include }, mine] = [requestOf(form), latest];
  const place = form.querySelector("#rehearsal");
  place.textContent = "Rehearsing…";
  try {
    const url = `/hooks/${form.dataset.hook}/replay/rehearsal`;
    const report = await rendered(url, { filter, include });
    if (mine !== latest) return;
    place.replaceChildren(...report.childNodes);
    place.parentElement.scrollIntoView({ block: "start" });
  } catch (error) {
    place.replaceChildren();
    throw error;
  }
});

on("submit", "#bulk-form", async (form) => {
  const { confirmed, skipCompleted, allowChanged, rate, pauseOnFailures } = fields(form);
  if (!confirmed) return;
  const options = { skipCompleted, allowChanged, rate, pauseOnFailures };
  try {
    const request = { ...requestOf(form), ...options };
    await api("POST", `/api/hooks/${form.dataset.hook}/batches`, request);
    dialog.close();
  } catch (error) {
    if (!isProblem(error, "batch_active")) throw error;
    await preview(form);
  }
  await refresh();
});
