//! Builds deliveries of Rehook's own, in the form in which a provider would send them.

use bytes::Bytes;
use rand::distr::{Alphanumeric, SampleString};
use rehook_model::Time;
use rehook_model::config::{ProviderKind, SourceConfig};

use crate::admission::{Arrival, SAMPLE_HEADER, admit};
use crate::content::{FORM, looks_like_json};
use crate::{Delivery, headers, provider};

/// This header carries a draft's type if the provider has no header for it, because the body may not be altered.
const TYPE_HEADER: &str = "rehook-event-type";

/// An event from which a provider composes a delivery.
#[derive(Debug, Clone)]
pub struct Draft<'a> {
    pub event_type: &'a str,
    pub account: Option<&'a str>,
    pub body: Bytes,
    pub now: Time,
}

impl Draft<'_> {
    /// Builds a delivery with these headers. Its content type is JSON unless they set another.
    pub(crate) fn with_headers(&self, pairs: &[(&str, &str)]) -> Delivery {
        let mut delivery = Delivery {
            headers: Vec::new(),
            body: self.body.clone(),
        };
        for (name, value) in [("content-type", "application/json")].iter().chain(pairs) {
            delivery.set_header(name, *value);
        }
        delivery
    }

    /// Returns the type header for a provider that reads the type from the body; see [`type_or_fallback`].
    pub(crate) fn type_header(&self) -> (&'static str, &str) {
        (TYPE_HEADER, self.event_type)
    }

    /// Chooses the content type from the body, for a provider that sends both JSON and forms.
    pub(crate) fn content_type_header(&self) -> (&'static str, &'static str) {
        let is_form = !looks_like_json(&self.body) && self.body.contains(&b'=');
        let media_type = if is_form { FORM } else { "application/json" };
        ("content-type", media_type)
    }
}

/// The type that the provider gave always wins, so the header cannot relabel a signed event.
pub(crate) fn type_or_fallback(given: Option<String>, delivery: &Delivery) -> String {
    given
        .or_else(|| headers::text(delivery, TYPE_HEADER))
        .unwrap_or_else(|| "unknown".to_owned())
}

/// Builds a signed delivery of `data`, or of a sample body, for trying out a source.
pub fn sample(
    source: &SourceConfig,
    event_type: &str,
    data: Option<Bytes>,
) -> Result<Delivery, String> {
    sample_at(source, event_type, data, jiff::Timestamp::now().into())
}

/// Builds a [`sample`] for delivery at `now` and marks it as one. Also returns the type that its event will have.
pub fn trial(
    name: &str,
    source: &SourceConfig,
    event_type: &str,
    data: Option<Bytes>,
    now: Time,
) -> Result<(Delivery, String), String> {
    if source.provider == ProviderKind::Poller {
        return Err(format!(
            "{name} is a poller, which takes no deliveries; try its hooks with rehook test"
        ));
    }
    let mut delivery = sample_at(source, event_type, data, now)?;
    delivery.set_header(SAMPLE_HEADER, "true");
    let event_type = match admit(source, &mut delivery.clone(), now) {
        Ok(Arrival::Event(facts) | Arrival::Stub(facts, _)) => facts.event_type,
        Ok(Arrival::Handshake { .. }) => {
            return Err("this is the provider's handshake, which makes no event; name an event's type, and give an event's body".to_owned());
        }
        // The server refuses it too, and says why.
        Err(_) => event_type.to_owned(),
    };
    Ok((delivery, event_type))
}

fn sample_at(
    source: &SourceConfig,
    event_type: &str,
    data: Option<Bytes>,
    now: Time,
) -> Result<Delivery, String> {
    if event_type.is_empty() || !event_type.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!(
            "{event_type:?} is not an event type; write it like orders/create"
        ));
    }
    let provider = provider(source.provider);
    provider.check_type(event_type)?;
    let body = data.unwrap_or_else(|| {
        let json = provider.sample_body(source, event_type, now);
        json.to_string().into()
    });
    let draft = Draft {
        event_type,
        account: source.accounts.keys().next().map(String::as_str),
        body,
        now,
    };
    let mut delivery = provider.compose(source, draft);
    if let Some(secret) = source.secrets.first() {
        provider.sign(source, &mut delivery, secret.expose(), now);
    }
    Ok(delivery)
}

pub(crate) fn random_uuid() -> String {
    uuid::Builder::from_random_bytes(rand::random())
        .into_uuid()
        .to_string()
}

/// Returns an id such as `evt_8fK2…`.
pub(crate) fn random_id(prefix: &str) -> String {
    prefix.to_owned() + &Alphanumeric.sample_string(&mut rand::rng(), 24)
}
