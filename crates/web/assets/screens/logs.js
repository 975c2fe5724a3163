// The filters above a list of runs.

import { attempt, on } from "../actions.js";
import { refresh } from "../live.js";
import { openBulk } from "./replay.js";

const filters = /** @type {HTMLFormElement} */ (document.getElementById("filters"));

on("change", "#replayable", () => filters.requestSubmit());

// A date is typed in several parts, so it waits for Enter or this button.
filters.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === "datetime-local")
    document.getElementById("apply")?.toggleAttribute("hidden", false);
});

// Enter submits no form whose button is hidden, in some browsers.
filters.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !(event.target instanceof HTMLInputElement))
    return;
  event.preventDefault();
  filters.requestSubmit();
});

const { opens } = filters.dataset;
if (opens) {
  // Neither a reload nor the next page should ask again.
  const here = new URL(location.href);
  here.searchParams.delete("replay");
  history.replaceState(null, "", here);
  attempt(filters, () => Promise.all([openBulk(opens), refresh()]));
}
