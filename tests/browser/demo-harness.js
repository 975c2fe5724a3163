// Gives a test `rehook demo`, with its outage played.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { App, BINARY } from "./harness.js";

/**
 * The demo has the source `shop`, the script `fulfil` and the forward `accounting`.
 * @param {{ after(cleanUp: () => unknown): void }} t
 * @returns {Promise<App & { link: string }>}
 */
export async function startDemo(t) {
  const demo = spawn(BINARY, ["demo", "--json", "--listen", "127.0.0.1:0"]);
  const [complaints, exited] = [demo.stderr.toArray(), once(demo, "exit")];
  t.after(() => {
    demo.kill();
    return exited;
  });
  for await (const line of createInterface(demo.stdout)) {
    const { folder, link } = JSON.parse(line);
    return Object.assign(await new App(t, folder).connect(), { link });
  }
  assert.fail(`the demo did not start: ${(await complaints).join("")}`);
}
