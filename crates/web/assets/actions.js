// What buttons and forms do, as their attributes say.
//
// | `data-call="POST /api/…"` | On a button or a form: calls the API with `data-body` and the form's fields |
// | `data-confirm="…?"`       | Asks first |
// | `data-done="…"`           | Says this afterwards |
// | `data-go="/runs/{id}"`    | Goes there afterwards, with fields of the answer filled in; by default the page refreshes |
// | `data-pin`                | Puts the answer's id in the address, as `pinned` |
// | `data-dialog="/…"`        | Opens what the server renders there |
// | `data-copy="…"`, `data-copy-from="/api/…"` | Copies this text, or that answer |
// | `data-close`, `data-refresh` | Closes the dialog; refreshes the page |

import { refresh } from "./live.js";
import { ask, dialog, openDialog, toast } from "./overlays.js";
import { api, request } from "./server.js";

/**
 * Runs `work` once at a time for an element. A failure shows in the `data-error` of its form, or else in a toast.
 *
 * @param {HTMLElement} element
 * @param {() => unknown} work
 */
export async function attempt(element, work) {
  const button = element.querySelector("[type=submit]") ?? element;
  if (button.ariaBusy || button.ariaDisabled === "true") return;
  const slot = element.closest("form")?.querySelector("[data-error]");
  slot?.toggleAttribute("hidden", true);
  button.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    if (!slot) return toast(message, "bad");
    slot.textContent = message;
    slot.toggleAttribute("hidden", false);
    slot.scrollIntoView({ block: "nearest" });
  } finally {
    button.ariaBusy = null;
  }
}

/**
 * Has `handle` do the work of each element that matches, now or later.
 *
 * @param {"click" | "submit" | "change"} type
 * @param {string} selector
 * @param {(element: any) => unknown} handle
 */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (!(element instanceof HTMLElement)) return;
    event.preventDefault();
    attempt(element, () => handle(element));
  });
}

/**
 * A form's named fields, for the API. A checkbox is a boolean, a number is a number, and an empty field is left out.
 *
 * @param {HTMLFormElement} form
 * @returns {Record<string, unknown>}
 */
export function fields(form) {
  const inputs = /** @type {HTMLInputElement[]} */ ([...form.elements]);
  const given = inputs.filter((it) => it.name && !it.disabled && it.value.trim());
  const chosen = given.filter((it) => it.type !== "radio" || it.checked);
  return Object.fromEntries(chosen.map((input) => [input.name, valueOf(input)]));
}

/** @param {HTMLInputElement} input */
function valueOf(input) {
  if (input.type === "checkbox") return input.checked;
  if (input.type === "number") return input.valueAsNumber;
  if (input.type !== "datetime-local") return input.value.trim();
  const time = new Date(input.value);
  const isUntouched = time.getTime() === Date.parse(input.defaultValue);
  return (isUntouched && input.dataset.instant) || time.toISOString();
}

/**
 * Leaves the page. It ends only if the page is shown again, so that a button stays busy while the next one loads.
 *
 * @param {string} url
 */
export function goTo(url) {
  location.assign(url);
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

/** @param {HTMLElement} element */
async function call(element) {
  const { call = "", body = "{}", confirm, done, go, pin } = element.dataset;
  const label = element.ariaLabel ?? element.textContent.trim();
  if (confirm && !(await ask(confirm, element.matches("form") ? "Continue" : label))) return;
  const [method = "", url = ""] = call.split(" ");
  const typed = element instanceof HTMLFormElement ? fields(element) : {};
  const answer = await api(method, url, { ...JSON.parse(body), ...typed });
  if (go) return goTo(go.replace(/{(\w+)}/g, (_, key) => encodeURIComponent(answer[key])));
  if (pin !== undefined) {
    const here = new URL(location.href);
    here.searchParams.set("pinned", answer.id);
    history.replaceState(null, "", here);
  }
  dialog.close();
  if (done) toast(done);
  await refresh();
}

/** @param {string | Promise<string>} text */
export async function copy(text) {
  if (!window.isSecureContext)
    throw new Error("Browsers allow copying only over HTTPS or on localhost");
  // Safari allows a write only during the click, so the item is handed over before its text has come.
  const blob = Promise.resolve(text).then((it) => new Blob([it], { type: "text/plain" }));
  await Promise.all([blob, navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })])]);
  toast("Copied to the clipboard");
}

// The second click of a double click may land on a button that the first has brought there.
document.addEventListener(
  "click",
  (event) => {
    const acts = "button[data-call], dialog [type=submit], #question-yes";
    if (event.detail < 2 || !(event.target instanceof Element && event.target.closest(acts)))
      return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  true,
);

on("click", "button[data-call]", call);
on("submit", "form[data-call]", call);
on("click", "[data-dialog]", (it) => openDialog(it.dataset.dialog));
on("click", "[data-close]", () => dialog.close());
on("click", "[data-refresh]", refresh);
on("click", "[data-copy]", (it) => copy(it.dataset.copy));
on("click", "[data-copy-from]", (it) =>
  copy(request("GET", it.dataset.copyFrom).then((answer) => answer.text())),
);
