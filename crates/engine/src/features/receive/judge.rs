//! What a delivery amounts to, by its source's settings.

use rehook_model::api::Received;
use rehook_model::event::Delivery;
use rehook_model::{Origin, Time};
use rehook_providers::{Arrival, Rejection, admit};
use rehook_store::events::NewEvent;

use crate::base::ingest::event::{LARGEST_BODY, event_of};
use crate::base::{Result, Source};

/// What a sender is told.
pub enum Accepted {
    Event(Received),
    /// The provider was only checking the address, and wants this back.
    Handshake {
        content_type: &'static str,
        body: String,
    },
}

/// A delivery once its source has looked at it.
pub(super) enum Judged {
    Event(NewEvent),
    Stub(NewEvent, rehook_providers::Stub),
    Handshake(Accepted),
    Refused(Rejection, Delivery),
}

pub(super) fn judge(source: &Source, mut delivery: Delivery, arrived_at: Time) -> Result<Judged> {
    Ok(match admit(&source.config, &mut delivery, arrived_at) {
        Ok(Arrival::Event(facts)) => {
            let redaction = source.provider().redaction(&delivery, &facts);
            Judged::Event(NewEvent {
                redaction: redaction.filter(|_| !source.config.unsigned),
                ..event_of(source, Origin::Webhook, facts, &delivery)?
            })
        }
        Ok(Arrival::Stub(facts, stub)) => {
            Judged::Stub(event_of(source, Origin::Webhook, facts, &delivery)?, stub)
        }
        Ok(Arrival::Handshake { content_type, body }) => {
            Judged::Handshake(Accepted::Handshake { content_type, body })
        }
        Err(why) => Judged::Refused(why, delivery),
    })
}

/// The most bytes that judging a delivery can go over.
pub(super) fn weight(delivery: &Delivery) -> usize {
    match delivery.header("content-encoding") {
        Some(_) => LARGEST_BODY,
        None => delivery.body.len(),
    }
}
