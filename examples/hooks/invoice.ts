import type { Context, Event } from "rehook";

export default async function (event: Event, ctx: Context) {
  const { BOOKS, BOOKS_SECRET } = ctx.env;
  const login = await ctx.http.post(`${BOOKS}/token`, { secret: BOOKS_SECRET }, { record: false });
  const headers = {
    authorization: `Bearer ${login.data.token}`,
    "idempotency-key": ctx.idempotencyKey("invoice"),
  };
  const reply = await ctx.http.post(`${BOOKS}/invoices`, { order: event.data.id }, { headers });
  return reply.data.number;
}
