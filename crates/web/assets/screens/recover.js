// The presets of a recovery's window.

import { on } from "../actions.js";

const MINUTE_MS = 60_000;

on("click", "[data-hours]", ({ form, dataset }) => {
  const from = new Date(Date.now() - dataset.hours * 60 * MINUTE_MS);
  // The field takes the local time as if it were UTC.
  const local = new Date(from.getTime() - from.getTimezoneOffset() * MINUTE_MS);
  form.elements.from.value = local.toISOString().slice(0, 19);
  form.elements.to.value = "";
});
