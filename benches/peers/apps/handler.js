// The work that every peer does for an order. Only its way of recording a step differs.

import { Pool } from "undici";
import { settings } from "./settings.js";

/** @typedef {{ id: number, total_price: string }} Order */

// This is the client beneath Node's fetch, without the cost of web streams.
const connections = new Pool(settings.sink, { connections: 128 });

/**
 * @param {string} path
 * @param {object} data
 * @returns {Promise<number>}
 */
async function post(path, data) {
  const { statusCode, body } = await connections.request({
    method: "POST",
    path,
    headers: { "content-type": "application/json" },
    body: JSON.stringify(data),
  });
  await body.dump();
  if (statusCode >= 300) throw new Error(`the sink answered ${statusCode}`);
  return statusCode;
}

/**
 * @param {Order} order
 * @param {(step: number, work: () => Promise<number>) => Promise<unknown>} durably
 *   Does a step's work, and resolves once that is on disk.
 */
export async function handle(order, durably) {
  if (settings.task !== "steps") {
    await post("/order", order);
    return;
  }
  const { id, total_price: total } = order;
  for (const step of [1, 2, 3]) {
    await durably(step, () => post(`/${step}`, { id, step, total }));
  }
}
