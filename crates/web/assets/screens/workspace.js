// The dialogs that make a token and change the plan.

import { fields, on } from "../actions.js";
import { refresh } from "../live.js";
import { dialog, toast } from "../overlays.js";
import { api } from "../server.js";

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
  await api("PUT", form.dataset.address, { ...plan, replay: replay && replay === "true" });
  dialog.close();
  toast("The plan is changed");
  await refresh();
});
