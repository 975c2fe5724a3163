// A hook's code: saving it, and taking it to the Tester.

import { on } from "../actions.js";
import { Editor } from "./editor.js";
import { carryDraft, saveCodeFrom, shortcut } from "./hook-saving.js";

const form = /** @type {HTMLFormElement} */ (document.getElementById("hook-code"));
const editor = new Editor("code");
const isUnsaved = saveCodeFrom(form, editor);

on("click", "#hook-test", (it) =>
  carryDraft(form, isUnsaved() ? editor.text : undefined, it.dataset.tester),
);
shortcut("enter", "hook-test");
