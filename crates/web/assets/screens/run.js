// Saves a payload. A plain link would not do, as the API takes no request without the page's pass.

import { on } from "../actions.js";
import { request } from "../server.js";

const KEEP_MS = 60_000;

on("click", "[data-download]", async (button) => {
  const answer = await request("GET", button.dataset.download);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await answer.blob());
  link.download = button.dataset.name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS);
});
