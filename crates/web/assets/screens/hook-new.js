// The form that makes a hook.

import { fields, on } from "../actions.js";
import { api } from "../server.js";
import { Editor } from "./editor.js";
import { compiling, leave, listed, shortcut, warnBeforeLeaving } from "./hook-saving.js";

const form = /** @type {HTMLFormElement} */ (document.getElementById("hook-new"));
const editor = new Editor("code");
const typed = () => /** @type {Record<string, string | undefined>} */ (fields(form));
const untouched = JSON.stringify(typed());

async function create() {
  const { name, kind, source, topics = "*", forward = "" } = typed();
  const handler = kind === "script" ? { code: editor.text } : { forward };
  const body = { version: 0, source, topics: listed(topics), ...handler };
  await api("PUT", `/api/hooks/${name}`, body).catch((error) => {
    const isTaken = ["version_conflict", "from_files"].includes(error.problem?.code);
    throw isTaken ? new Error(`There is already a hook named ${name}; choose another name`) : error;
  });
  leave(`/hooks/${name}`);
}

on("submit", "#hook-new", () => compiling(editor, create));
shortcut("s", "hook-save");
warnBeforeLeaving(() => JSON.stringify(typed()) !== untouched);
