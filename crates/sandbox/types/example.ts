// Checked by `npm run typecheck`: the declarations must accept this, and refuse the marked lines.

import type { ActionError, Context, Event, Hook } from "rehook";

export default async function (event: Event, ctx: Context) {
  const order = event.data;
  const label = await ctx.step.run("ship", async () => {
    const reply = await ctx.http.post(`${ctx.env.WAREHOUSE}/shipments`, { order: order.id });
    return reply.data.label;
  });
  await ctx.email.send({ to: order.email, subject: "On its way", text: label });
  return { label };
}

export const usesTheGlobals: Hook<{ id: bigint }> = async (event, ctx) => {
  const secret = new TextEncoder().encode(ctx.env.SECRET);
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", secret, algorithm, false, ["sign"]);
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key, event.bytes()));

  const url = new URL("/orders", ctx.env.APP);
  url.searchParams.set("id", `${event.data.id}`);
  const headers = new Headers({ signature: btoa(String.fromCharCode(...signature)) });
  try {
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(5000) });
    console.log(response.status, await response.json());
  } catch (error) {
    console.warn((error as ActionError).code);
  }
  await new Promise((resolve) => setTimeout(resolve, 10));

  // @ts-expect-error A step needs a function.
  await ctx.step.run("late", ctx.http.get(url));
  // @ts-expect-error There is no DOM.
  document.title = "";
};
