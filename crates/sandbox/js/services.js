// The parts of ctx that reach Shopify, email and other hooks.

/**
 * @param {Natives.Services} natives
 * @param {Core} core
 */
export default function (natives, { act }) {
  return {
    shopify: {
      /** @type {Send} */
      graphql: (query, variables) => act(natives.graphql, query, variables),
      /** @type {Send} */
      rest: (method, path, body) => act(natives.rest, method, path, body),
    },
    email: {
      /** @type {Send} */
      send: (message) => act(natives.email, message),
    },
    /** @type {Send} */
    call: (hook, data) => act(natives.call, hook, data),
    /** @param {unknown} name */
    idempotencyKey: (name) => natives.idempotencyKey(name),
  };
}
