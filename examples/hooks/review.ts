import type { Context, Event } from "rehook";

export default async function (event: Event, ctx: Context) {
  await ctx.step.sleep("until it has arrived", "7d");
  const isCancelled = await ctx.step.run("look again", async () => {
    const reply = await ctx.shopify.rest("GET", `orders/${event.data.id}.json`);
    return reply.data.order.cancelled_at !== null;
  });
  if (isCancelled) return "cancelled";
  await ctx.email.send({ to: event.data.email, subject: "How was it?", text: "Tell us." });
  return "asked";
}
