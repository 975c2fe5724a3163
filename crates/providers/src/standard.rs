//! Standard Webhooks, and the same scheme under Svix's header names.

use base64::Engine;
use rehook_model::config::{Encoding, SourceConfig};
use rehook_model::event::Facts;
use rehook_model::{Time, digest};
use serde_json::{Value, json};

use crate::body::{members, members_of, scalar, time};
use crate::content::Content;
use crate::draft::{random_id, type_or_fallback};
use crate::signature::{BASE64, Scheme, Stamp};
use crate::{Delivery, Draft, Provider, Rejection, headers};

/// One of the two sets of header names.
struct Names {
    id: &'static str,
    signature: Scheme<'static>,
}

const WEBHOOK: Names = Names {
    id: "webhook-id",
    signature: Scheme {
        separator: " ",
        prefix: "v1,",
        encoding: Encoding::Base64,
        signed: "{header:webhook-id}.{timestamp}.{body}",
        stamp: Some(Stamp::Header("webhook-timestamp")),
        ..Scheme::in_header("webhook-signature")
    },
};
const SVIX: Names = Names {
    id: "svix-id",
    signature: Scheme {
        header: "svix-signature",
        signed: "{header:svix-id}.{timestamp}.{body}",
        stamp: Some(Stamp::Header("svix-timestamp")),
        ..WEBHOOK.signature
    },
};

impl Names {
    /// Chooses the names for both verifying and describing, so that the deduplication key is the id that was signed.
    fn of(delivery: &Delivery) -> &'static Self {
        let is_signed = headers::first(delivery, WEBHOOK.signature.header).is_some();
        if !is_signed && SVIX.are_in(delivery) {
            &SVIX
        } else {
            &WEBHOOK
        }
    }

    fn are_in(&self, delivery: &Delivery) -> bool {
        headers::has(delivery, self.id) || headers::has(delivery, self.signature.header)
    }
}

fn key_of(secret: &str) -> Option<Vec<u8>> {
    let secret = secret.trim();
    let key = BASE64.decode(secret.strip_prefix("whsec_").unwrap_or(secret));
    key.ok().filter(|key| !key.is_empty())
}

pub(crate) struct Standard;

impl Provider for Standard {
    fn check_secret(&self, _: &SourceConfig, secret: &str) -> Result<(), &'static str> {
        key_of(secret).map(drop).ok_or(
            "a Standard Webhooks secret is whsec_ and then base64; copy all of it, or make one with `openssl rand -base64 32`",
        )
    }

    fn verify(
        &self,
        source: &SourceConfig,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection> {
        let keys = source.secrets.iter().filter_map(|it| key_of(it.expose()));
        let signature = Names::of(delivery).signature;
        signature.verify_with(keys, source.tolerance, delivery, now)
    }

    /// The standard's SDK knows only its own names, so those are always sent.
    fn sign(&self, _: &SourceConfig, delivery: &mut Delivery, secret: &str, now: Time) {
        // An app deduplicates by the id, so a generated one must be the same on every attempt.
        let id = headers::text(delivery, Names::of(delivery).id)
            .or_else(|| headers::text(delivery, "rehook-event-id"))
            .unwrap_or_else(|| format!("msg_{:032x}", digest(&[&delivery.body])));
        let key = key_of(secret).unwrap_or_else(|| secret.into());
        let svix = SVIX.are_in(delivery).then_some(SVIX);
        for names in [WEBHOOK].into_iter().chain(svix) {
            delivery.set_header(names.id, &id);
            names.signature.sign(delivery, &key, now);
        }
    }

    fn describe(&self, _: &SourceConfig, delivery: &Delivery) -> Facts {
        let json = Content::of(delivery).bytes;
        let [event_type, timestamp, created_at, data] =
            members(&json, ["type", "timestamp", "created_at", "data"]);
        let event_type = type_or_fallback(scalar(event_type), delivery);
        let resource_id = scalar(members_of(data, ["id"])[0]);
        let kind = event_type.rsplit_once('.').map(|(kind, _)| kind.to_owned());
        Facts {
            event_type,
            provider_id: headers::text(delivery, Names::of(delivery).id),
            resource_kind: kind.filter(|_| resource_id.is_some()),
            resource_id,
            occurred_at: time(timestamp).or_else(|| time(created_at)),
            ..Facts::default()
        }
    }

    fn compose(&self, _: &SourceConfig, draft: Draft<'_>) -> Delivery {
        draft.with_headers(&[draft.type_header(), (WEBHOOK.id, &random_id("msg_"))])
    }

    fn sample_body(&self, _: &SourceConfig, event_type: &str, now: Time) -> Value {
        json!({ "type": event_type, "timestamp": now, "data": { "id": random_id("obj_") } })
    }
}
