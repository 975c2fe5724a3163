import type { Context, Event } from "rehook";

export default async function (event: Event, ctx: Context) {
  const order = event.data;
  console.log(`order ${order.name} from ${event.account}`);

  // A retry keeps a step's result, and does not repeat a completed write such as this one:
  //   await ctx.http.post("https://wms.example.com/shipments", { order: order.id });
  const lines = await ctx.step.run("count lines", () => order.line_items?.length ?? 0);

  return { order: order.id, lines };
}
