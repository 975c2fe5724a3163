import type { Context, Event } from "rehook";

const ADD_TAGS = `mutation ($id: ID!, $tags: [String!]!) {
  tagsAdd(id: $id, tags: $tags) { userErrors { message } }
}`;

export default async function (event: Event, ctx: Context) {
  const order = event.data;
  const address = order.shipping_address;
  console.log(`Fulfilling ${order.name} for ${address.name}`);

  await ctx.step.run("Tag the order", () =>
    ctx.shopify.graphql(ADD_TAGS, { id: order.admin_graphql_api_id, tags: ["packing"] }),
  );

  const tracking = await ctx.step.run("Ship it", async () => {
    const reply = await ctx.http.post(`${ctx.env.WAREHOUSE}/shipments`, {
      order: order.name,
      skus: order.line_items.map((item: { sku: string }) => item.sku),
      to: {
        name: address.name,
        street: address.address1,
        zip: address.zip,
      },
    });
    return reply.data.tracking;
  });

  await ctx.step.run("Tell the customer", () =>
    ctx.email.send({
      to: order.email,
      subject: `Order ${order.name} is on its way`,
      text: `It has left our warehouse for ${address.city}.`,
    }),
  );
  return { tracking };
}
