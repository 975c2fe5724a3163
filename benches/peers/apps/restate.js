// Restate. Its server takes the orders, and calls this app over HTTP/2.

import { once } from "node:events";
import { createServer } from "node:http2";
import { setTimeout } from "node:timers/promises";
import { createEndpointHandler, service, TerminalError } from "@restatedev/restate-sdk";
import { handle } from "./handler.js";
import { listen } from "./receiver.js";
import { announce, settings } from "./settings.js";

/** Invocations in each bulk operation. */
const PAGE = 1000;

/**
 * @param {{ run(name: string, work: () => Promise<number>): Promise<number> }} context
 * @param {import("./handler.js").Order} order
 */
async function handleOrder(context, order) {
  try {
    await handle(order, (step, work) => context.run(`step ${step}`, work));
  } catch (error) {
    // Any other kind would be retried, and leave nothing to replay.
    throw settings.task === "replay" ? new TerminalError(`${error}`) : error;
  }
}

/**
 * @param {string} path
 * @param {object} request
 * @returns {Promise<any>}
 */
async function askServer(path, request) {
  const answer = await fetch(settings.store + path, {
    method: "POST",
    headers: { accept: "application/json", "content-type": "application/json" },
    body: JSON.stringify(request),
  });
  if (answer.ok) return answer.json();
  throw new Error(`${path} answered ${answer.status}: ${await answer.text()}`);
}

/** @returns {Promise<string[]>} */
async function heldInvocations() {
  const held =
    settings.task === "replay" ? "completion_result = 'failure'" : "status = 'scheduled'";
  const query = `SELECT id FROM sys_invocation_status WHERE ${held}`;
  const { rows } = await askServer("/query", { query });
  return rows.map((/** @type {{ id: string }} */ row) => row.id);
}

/** This is the call that its own web UI makes, and is faster than one for each invocation. */
async function replay() {
  const ids = await heldInvocations();
  for (let start = 0; start < ids.length; start += PAGE) {
    const { failed } = await askServer("/internal/invocations_batch_operations/restart-as-new", {
      invocation_ids: ids.slice(start, start + PAGE),
    });
    if (failed?.length) throw new Error(`not restarted: ${JSON.stringify(failed[0])}`);
  }
}

/**
 * The server refuses both calls while it starts, and the query until every partition is ready.
 *
 * @param {string} uri
 */
async function register(uri) {
  for (let attempt = 1; ; attempt++) {
    try {
      await askServer("/deployments", { uri });
      await heldInvocations();
      return;
    } catch (error) {
      if (attempt === 400) throw error;
      await setTimeout(100);
    }
  }
}

const orders = service({ name: "orders", handlers: { handle: handleOrder } });
const handler = createEndpointHandler({ services: [orders] });
// One session carries every order in flight, so it gets more than the usual 10 MB.
const endpoint = createServer({ maxSessionMemory: 256 }, handler);
await once(endpoint.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (endpoint.address());
await register(`http://127.0.0.1:${port}`);
await listen({ held: async () => (await heldInvocations()).length, replay });
announce();
