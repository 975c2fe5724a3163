// The dialogs that make a token and change the plan.

import { fields, on } from "../actions.js";
import { refresh } from "../live.js";
import { ask, dialog, toast } from "../overlays.js";
import { api, Problem } from "../server.js";

on("submit", "#token-form", async (form) => {
  const made = form.nextElementSibling;
  const { token } = await api("POST", "/api/tokens", fields(form));
  made.querySelector("[data-copy]").dataset.copy = token;
  made.querySelector("input").value = token;
  form.hidden = true;
  made.hidden = false;
  made.querySelector("input").focus();
  made.querySelector("input").select();
  await refresh();
});

on("submit", "#plan-form", async (form) => {
  const { replay, ...plan } = fields(form);
  const body = { ...plan, replay: replay && replay === "true" };
  try {
    await api("PUT", form.dataset.address, body);
  } catch (error) {
    if (!(error instanceof Problem) || error.problem.code !== "shortens_retention") throw error;
    // The rest of the message is the remedy for commands and programs.
    const [loss] = error.message.split(";");
    if (!(await ask(`${loss}.`, "Shorten the retention"))) return;
    await api("PUT", `${form.dataset.address}?shortenRetention=true`, body);
  }
  dialog.close();
  toast("The plan is changed");
  await refresh();
});
