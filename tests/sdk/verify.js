// Checks requests as an app would, with its provider's own SDK.
//
// The argument is a JSON file: { provider, secret, requests: [{ headers, body, now }] }.
// It prints an array with, for each request, the type that the SDK read, or "refused: " and why.

import { readFileSync } from "node:fs";
import { argv, stdout } from "node:process";
import { mock } from "node:test";

const apps = {
  async shopify(secret) {
    await import("@shopify/shopify-api/adapters/web-api");
    const { shopifyApi, ApiVersion, LogSeverity } = await import("@shopify/shopify-api");
    const { webhooks } = shopifyApi({
      apiKey: "key",
      apiSecretKey: secret,
      apiVersion: ApiVersion.July26,
      hostName: "app.example",
      isEmbeddedApp: false,
      logger: { level: LogSeverity.Error },
    });
    return async (headers, body) => {
      const rawRequest = new Request("https://app.example/", { method: "POST", headers });
      const result = await webhooks.validate({ rawBody: body, rawRequest });
      if (!result.valid) throw new Error(`${result.reason} ${result.missingHeaders ?? ""}`);
      return `${result.webhookType} ${result.topic}`;
    };
  },

  async stripe(secret) {
    const { default: Stripe } = await import("stripe");
    const stripe = new Stripe("sk_test_unused");
    return (headers, body) => {
      const signed = [body, headers["stripe-signature"], secret];
      const isThin = JSON.parse(body).object === "v2.core.event";
      const event = isThin
        ? stripe.parseEventNotification(...signed)
        : stripe.webhooks.constructEvent(...signed);
      return event.type;
    };
  },

  async github(secret) {
    const { Webhooks } = await import("@octokit/webhooks");
    return async (headers, body) => {
      const webhooks = new Webhooks({ secret });
      let type;
      webhooks.onAny(({ name, payload }) => (type = `${name}.${payload.action}`));
      await webhooks.verifyAndReceive({
        id: headers["x-github-delivery"],
        name: headers["x-github-event"],
        signature: headers["x-hub-signature-256"],
        payload: body,
      });
      return type;
    };
  },

  async standard(secret) {
    const { Webhook } = await import("standardwebhooks");
    return (headers, body) => new Webhook(secret).verify(body, headers).type;
  },
};

const { provider, secret, requests } = JSON.parse(readFileSync(argv[2], "utf8"));
const verify = await apps[provider](secret);
const verdicts = [];
mock.timers.enable({ apis: ["Date"] });
for (const { headers, body, now } of requests) {
  mock.timers.setTime(now);
  try {
    verdicts.push(await verify(headers, body));
  } catch (error) {
    verdicts.push(`refused: ${error.message}`);
  }
}
stdout.write(JSON.stringify(verdicts));
