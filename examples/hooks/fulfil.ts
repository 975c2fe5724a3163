import type { Context, Event } from "rehook";

const TAG = `mutation ($id: ID!, $tags: [String!]!) {
  tagsAdd(id: $id, tags: $tags) { userErrors { message } }
}`;

export default async function (event: Event, ctx: Context) {
  const order = event.data;
  const reference = crypto.randomUUID();
  await ctx.shopify.graphql(TAG, {
    id: `gid://shopify/Order/${order.id}`,
    tags: [`seen-${Date.now()}`],
  });
  await ctx.email.send({ to: order.email, subject: "We have your order", text: reference });
  await ctx.http.post(`${ctx.env.WAREHOUSE}/shipments`, { order: order.id, reference });
  return { reference };
}
