//! Stripe: snapshot events, and the thin ones of its second API.

use rehook_model::config::{ConfigError, SourceConfig};
use rehook_model::event::Facts;
use rehook_model::{Period, Time};
use serde_json::{Value, json};

use crate::body::{members, members_of, pointer, scalar, time};
use crate::content::Content;
use crate::draft::{random_id, type_or_fallback};
use crate::signature::{Scheme, Stamp, unix_seconds};
use crate::{Delivery, Draft, Provider, Rejection};

/// The key is the whole `whsec_…` text, not decoded.
const SIGNATURE: Scheme = Scheme {
    prefix: "v1=",
    signed: "{timestamp}.{body}",
    stamp: Some(Stamp::Item("t=")),
    allows_future: true,
    ..Scheme::in_header("stripe-signature")
};

/// Stripe allows every account this many reads in 30 days, however few its transactions.
const READ_ALLOWANCE: u64 = 10_000;

/// The fewest reads that a schedule takes in 30 days: two for each type's scan, and one for each check of the endpoint.
fn reads_for(source: &SourceConfig) -> u64 {
    let periods = source.reconcile.iter().flat_map(|it| it.every.values());
    let scans = periods.map(|every| Period::days(30).0.as_secs() / every.0.as_secs().max(1));
    scans.clone().sum::<u64>() * 2 + scans.max().unwrap_or(0)
}

pub(crate) struct Stripe;

pub(crate) fn is_thin(event_type: &str) -> bool {
    event_type.starts_with("v1.") || event_type.starts_with("v2.")
}

impl Provider for Stripe {
    fn check(&self, source: &SourceConfig) -> Result<(), ConfigError> {
        let mut settings = source.accounts.values().chain(&source.api);
        let is_stripe_itself = settings.all(|it| it.base_url.is_none());
        let reads = reads_for(source);
        if is_stripe_itself && reads > READ_ALLOWANCE {
            let remedy = format!(
                "this takes {reads} reads a month, and Stripe's read allowance may be {READ_ALLOWANCE}; \
                 one scan covers every type, so write {{ \"*\" = \"15m\" }} or longer"
            );
            return Err(ConfigError::at("every", remedy).within(&["reconcile"]));
        }
        Ok(())
    }

    fn verify(
        &self,
        source: &SourceConfig,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection> {
        SIGNATURE.verify(source, delivery, now)
    }

    fn sign(&self, _: &SourceConfig, delivery: &mut Delivery, secret: &str, now: Time) {
        SIGNATURE.sign(delivery, secret, now);
    }

    fn describe(&self, _: &SourceConfig, delivery: &Delivery) -> Facts {
        let json = Content::of(delivery).bytes;
        let keys = [
            "id",
            "type",
            "created",
            "account",
            "context",
            "data",
            "related_object",
        ];
        let [id, event_type, created, account, context, data, related] = members(&json, keys);
        let [resource_id, kind] = match members_of(related, ["id", "type"]) {
            thin @ [Some(_), _] => thin,
            _ => members_of(data.and_then(|it| pointer(it, "/object")), ["id", "object"]),
        };
        Facts {
            event_type: type_or_fallback(scalar(event_type), delivery),
            provider_id: scalar(id),
            account: scalar(account).or_else(|| scalar(context)),
            resource_kind: scalar(kind),
            resource_id: scalar(resource_id),
            occurred_at: time(created),
            ..Facts::default()
        }
    }

    fn compose(&self, _: &SourceConfig, draft: Draft<'_>) -> Delivery {
        draft.with_headers(&[draft.type_header()])
    }

    fn sample_body(&self, _: &SourceConfig, event_type: &str, now: Time) -> Value {
        let subject = event_type.rsplit_once('.').map_or(event_type, |it| it.0);
        if is_thin(event_type) {
            return thin_sample(event_type, subject.trim_start_matches("v1."), now);
        }
        let created = unix_seconds(now);
        json!({
            "id": random_id("evt_"), "object": "event", "type": event_type, "created": created,
            "livemode": false, "pending_webhooks": 1, "request": { "id": null, "idempotency_key": null },
            "data": { "object": sample_object(subject, created) },
        })
    }
}

fn thin_sample(event_type: &str, kind: &str, now: Time) -> Value {
    let id = random_id("obj_");
    let url = format!("/v1/{}s/{id}", kind.replace('.', "/"));
    json!({
        "id": random_id("evt_"), "object": "v2.core.event", "type": event_type, "created": now,
        "livemode": false, "related_object": { "id": id, "type": kind, "url": url },
    })
}

fn sample_object(subject: &str, created: u64) -> Value {
    let email = "buyer@example.com";
    let customer = random_id("cus_");
    match subject {
        "customer" => {
            json!({ "id": customer, "object": subject, "created": created, "email": email })
        }
        "customer.subscription" => json!({
            "id": random_id("sub_"), "object": "subscription", "created": created,
            "customer": customer, "status": "active",
        }),
        "invoice" => json!({
            "id": random_id("in_"), "object": subject, "created": created, "customer": customer,
            "customer_email": email, "currency": "usd", "amount_due": 5900, "amount_paid": 5900, "status": "paid",
        }),
        "payment_intent" => json!({
            "id": random_id("pi_"), "object": subject, "created": created, "customer": customer,
            "currency": "usd", "amount": 5900, "status": "succeeded",
        }),
        "checkout.session" => json!({
            "id": random_id("cs_test_"), "object": subject, "created": created, "customer": customer,
            "currency": "usd", "amount_total": 5900, "mode": "payment", "payment_status": "paid",
        }),
        _ => json!({ "id": random_id("obj_"), "object": subject, "created": created }),
    }
}
