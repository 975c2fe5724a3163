//! What a provider can tell about a delivery.

use bytes::Bytes;

use crate::named::named_enum;
use crate::script::Headers;
use crate::{Time, digest};

/// A delivery's headers and exact bytes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Delivery {
    pub headers: Headers,
    pub body: Bytes,
}

impl Delivery {
    /// Returns the first value of the header `name`, which must be in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(each, _)| each == name)?;
        Some(value)
    }

    pub fn set_header(&mut self, name: &str, value: impl Into<String>) {
        self.headers
            .retain(|(each, _)| !each.eq_ignore_ascii_case(name));
        self.headers.push((name.to_ascii_lowercase(), value.into()));
    }
}

named_enum! {
    /// What an event says about its resource's state.
    #[derive(Default)]
    Carries, "a kind of event" {
        /// Something happened; a later event does not make this one stale.
        #[default]
        Occurrence = 0 "occurrence",
        /// The resource's whole state, which a newer one supersedes.
        WholeState = 1 "whole_state",
        Deletion = 2 "deletion",
    }
}

/// A resource or a person that a delivery is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mention {
    /// Such as `orders`. Empty for an id of any kind.
    pub kind: String,
    pub id: String,
}

/// A provider's request to erase what is held of the delivery's account.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Redaction {
    Account,
    /// Whatever mentions one of these.
    Person(Vec<Mention>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Facts {
    pub event_type: String,
    /// The delivery id, by which duplicates are known.
    pub provider_id: Option<String>,
    pub account: Option<String>,
    /// Such as `orders`. Ids are unique only within one kind.
    pub resource_kind: Option<String>,
    pub resource_id: Option<String>,
    pub occurred_at: Option<Time>,
    pub carries: Carries,
    /// When the resource last changed, by the provider's clock. `occurred_at` breaks a tie.
    pub version_at: Option<Time>,
    /// It was made up, to try the source, and so says nothing of what the provider sends.
    pub is_sample: bool,
}

impl Facts {
    /// The most bytes of a type, id or account that are kept; these are indexed.
    pub const LONGEST: usize = 256;

    /// One number for the account and resource, where there is a resource.
    pub fn resource(&self) -> Option<i64> {
        let parts = [&self.account, &self.resource_kind, &self.resource_id];
        let parts = parts.map(|part| part.as_deref().unwrap_or_default().as_bytes());
        self.resource_id.as_ref().map(|_| digest(&parts) as i64)
    }

    /// Shortens what is too long, keeping different values different.
    pub fn bounded(mut self) -> Self {
        let optional = [
            &mut self.provider_id,
            &mut self.account,
            &mut self.resource_kind,
            &mut self.resource_id,
        ];
        for text in optional.into_iter().flatten().chain([&mut self.event_type]) {
            if text.len() > Self::LONGEST {
                let hash = digest(&[text.as_bytes()]);
                text.truncate(text.floor_char_boundary(Self::LONGEST - 33));
                text.push_str(&format!("~{hash:032x}"));
            }
        }
        self
    }
}
