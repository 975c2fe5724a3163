// An app's HTTP server: it takes orders, and the benchmark's two commands.

import { once } from "node:events";
import { createServer } from "node:http";
import { setImmediate } from "node:timers/promises";
import { settings } from "./settings.js";

/** @typedef {{ id: string, body: string }} Delivery */

/**
 * @typedef {object} Routes
 * @property {(delivery: Delivery) => Promise<unknown>} [store] Resolves once the order is on disk.
 * @property {() => Promise<number>} held Counts the orders that wait or, in a replay, have failed.
 * @property {() => Promise<unknown>} replay Runs again all that have failed.
 */

/** @param {Routes} routes */
export async function listen({ store, held, replay }) {
  /**
   * @param {import("node:http").IncomingMessage} request
   * @param {string} body
   */
  async function answer({ url, headers }, body) {
    if (url === "/held") return held();
    if (url === "/replay") await replay();
    else if (url === "/orders" && store) await store({ id: `${headers["idempotency-key"]}`, body });
    else throw new Error(`no route for ${url}`);
    return true;
  }

  const server = createServer((request, response) => {
    /** @type {Buffer[]} */
    const parts = [];
    request.on("data", (part) => parts.push(part));
    request.on("end", async () => {
      try {
        response.end(`${await answer(request, Buffer.concat(parts).toString())}`);
      } catch (error) {
        response.writeHead(500).end(`${error}`);
      }
    });
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(settings.port, "127.0.0.1"), "listening");
}

/**
 * Lets the deliveries that are read in one pass of the event loop share a commit.
 *
 * @param {(deliveries: Delivery[]) => Promise<unknown>} storeAll
 * @returns {(delivery: Delivery) => Promise<unknown>}
 */
export function inGroups(storeAll) {
  /** @type {Delivery[]} */
  const waiting = [];
  /** @type {Promise<unknown>} */
  let commit;
  return (delivery) => {
    const isFirst = waiting.push(delivery) === 1;
    if (isFirst) commit = setImmediate().then(() => storeAll(waiting.splice(0)));
    return commit;
  };
}
