//! Slack: the Events API in JSON, and commands and interactions in forms.

use rehook_model::Time;
use rehook_model::config::SourceConfig;
use rehook_model::event::Facts;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::body::{find, members, members_of, scalar, time};
use crate::content::{Content, is_compressed};
use crate::draft::{random_id, type_or_fallback};
use crate::signature::{Scheme, Stamp, unix_seconds};
use crate::{Arrival, Delivery, Draft, Provider, Rejection};

const SIGNATURE: Scheme = Scheme {
    prefix: "v0=",
    signed: "v0:{timestamp}:{body}",
    stamp: Some(Stamp::Header("x-slack-request-timestamp")),
    ..Scheme::in_header("x-slack-signature")
};

/// A certificate check is two short fields. Anyone can send one, so nothing longer is searched.
const LARGEST_PROBE: usize = 1 << 10;

pub(crate) struct Slack;

/// Slack names a team or a channel by its id, or by an object that has one.
fn id_of(value: Option<&RawValue>) -> Option<String> {
    scalar(value).or_else(|| scalar(members_of(value, ["id"])[0]))
}

fn in_channel(channel: Option<String>) -> Facts {
    Facts {
        resource_kind: channel.as_ref().map(|_| "channel".to_owned()),
        resource_id: channel,
        ..Facts::default()
    }
}

fn describe_command(form: &Content) -> Facts {
    let field = |name| form.field(name).filter(|value| !value.is_empty());
    Facts {
        event_type: "slash_command".to_owned(),
        provider_id: field("trigger_id"),
        account: field("team_id"),
        ..in_channel(field("channel_id"))
    }
}

impl Provider for Slack {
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
        let content = Content::of(delivery);
        if content.field("command").is_some() {
            return describe_command(&content);
        }
        let json = content.payload();
        let keys = [
            "type",
            "event",
            "event_id",
            "event_time",
            "team_id",
            "team",
            "trigger_id",
            "channel",
        ];
        let [
            outer_type,
            event,
            event_id,
            event_time,
            team_id,
            team,
            trigger_id,
            outer_channel,
        ] = members(&json, keys);
        let [event_type, channel, item] = members_of(event, ["type", "channel", "item"]);
        let [item_channel] = members_of(item, ["channel"]);
        Facts {
            event_type: type_or_fallback(scalar(event_type.or(outer_type)), delivery),
            provider_id: scalar(event_id.or(trigger_id)),
            account: id_of(team_id.or(team)),
            occurred_at: time(event_time),
            ..in_channel(id_of(channel.or(item_channel).or(outer_channel)))
        }
    }

    fn is_probe(&self, delivery: &Delivery) -> bool {
        delivery.body.len() <= LARGEST_PROBE
            && !is_compressed(delivery)
            && Content::of(delivery).field("ssl_check").as_deref() == Some("1")
    }

    fn arrival(&self, delivery: &Delivery, facts: Facts) -> Arrival {
        if facts.event_type != "url_verification" {
            return Arrival::Event(facts);
        }
        let challenge = scalar(find(&Content::of(delivery).bytes, "/challenge"));
        challenge.map_or(Arrival::Event(facts), Arrival::text)
    }

    fn compose(&self, _: &SourceConfig, draft: Draft<'_>) -> Delivery {
        draft.with_headers(&[draft.content_type_header(), draft.type_header()])
    }

    fn sample_body(&self, source: &SourceConfig, event_type: &str, now: Time) -> Value {
        if event_type == "url_verification" {
            return json!({ "type": event_type, "challenge": random_id("") });
        }
        let seconds = unix_seconds(now);
        let ts = format!("{seconds}.000100");
        json!({
            "type": "event_callback", "event_id": random_id("Ev"), "event_time": seconds,
            "team_id": source.only_account().unwrap_or("T0EXAMPLE"), "api_app_id": "A0EXAMPLE",
            "event": {
                "type": event_type, "channel": "C0EXAMPLE", "user": "U0EXAMPLE",
                "text": "Where is order 1001?", "ts": ts, "event_ts": ts,
            },
        })
    }
}
