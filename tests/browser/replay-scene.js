// A hook that invoices and then ships, after an outage of its warehouse.

import { App, MARKUP } from "./harness.js";

export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** What the hook has sent since the outage. */
export const paths = (app) => app.receiver.requests.map((it) => it.path);

export function putHook(app, { invoice = "{ order: id }" } = {}) {
  const code = `export default async function ({ data: { id, note } }, ctx) {
    await ctx.step.run("invoice", () => ctx.http.post("${app.receiver.url}/invoices", ${invoice}));
    await ctx.step.run("ship", () => ctx.http.post("${app.receiver.url}/shipments", { id, note }));
  }`;
  return app.api("PUT", "/api/hooks/fulfil", { source: "shop", code, retry: ["1h"] });
}

/** `failed` orders were invoiced, and their shipments were answered with `status`. The warehouse is now back. */
export async function fulfilling(t, { failed, status = 422, config }) {
  const app = await App.start(t, config);
  await putHook(app);
  app.receiver.answer = ({ path }) => (path === "/shipments" ? status : 200);
  const orders = Array.from({ length: failed }, (_, at) => ({ id: 1001 + at, note: MARKUP }));
  await Promise.all(orders.map((order) => app.deliver(order)));
  await app.settle();
  Object.assign(app.receiver, { answer: () => 200, requests: [] });
  return app;
}

/** Keeps the hook's requests waiting, until the function that it gives is called. */
export function hold(app) {
  let release;
  const released = new Promise((resolve) => (release = () => resolve(200)));
  app.receiver.answer = () => released;
  return release;
}

/** Has the dialog of one run wait for its rehearsal, however slow the machine is. */
export const awaitRehearsals = (page) =>
  page.route(/\/(replay|retry)\?then=/, (route) =>
    route.continue({ url: `${route.request().url()}&wait=1` }),
  );
