// The frame around every page: its menu, its switches and its keys.

import { fields, on } from "./actions.js";
import { watch } from "./live.js";
import { remember } from "./preferences.js";
import { request } from "./server.js";

on("click", ".menu, #dates", (button) => {
  button.ariaExpanded = String(button.ariaExpanded !== "true");
});

on("click", "#theme", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Going back to the system's theme follows the system again.
  root.dataset.theme = wanted === system ? "" : wanted;
  remember("theme", root.dataset.theme);
});

on("click", "#sign-out", async () => {
  await request("POST", "/sign-out");
  location.assign("/sign-in");
});

on("change", "#workspace", (select) => {
  location.assign(`/?${new URLSearchParams({ workspace: select.value })}`);
});

// A filter form leaves its empty fields out of the URL, and applies a choice at once. Text waits for Enter.
on("submit", "form[data-filter]", (form) => {
  // Times go as instants, so that the address selects the same in every zone.
  const pairs = Object.entries(fields(form)).filter(([, value]) => value !== false);
  const url = new URL(form.action);
  url.search = String(new URLSearchParams(pairs.map(([name, value]) => [name, `${value}`])));
  location.assign(url);
});
on("change", "form[data-filter] :is(select, [type=checkbox])", (it) => it.form.requestSubmit());
// Coming back to a page, the browser keeps the choice that led away from it, which the list does not follow.
addEventListener("pageshow", ({ persisted }) => {
  const form = document.querySelector("form[data-filter]");
  if (persisted && form instanceof HTMLFormElement) form.reset();
});

/** @param {number} step */
function moveToRow(step) {
  const rows = [...document.querySelectorAll("main tbody tr:has(a)")];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(at + step, 0)]?.querySelector("a")?.focus();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": () => /** @type {HTMLElement | null} */ (document.querySelector("[type=search]"))?.focus(),
  j: () => moveToRow(1),
  k: () => moveToRow(-1),
};

document.addEventListener("keydown", (event) => {
  const isTaken = document.activeElement?.closest("input, select, textarea, dialog");
  const act = KEYS[event.key];
  if (!act || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
});

watch();
