//! Events.

use std::io::{self, IsTerminal};

use console::style;
use rehook_model::api::Event;

use super::Detail;
use crate::output::table::{Cell, Table};
use crate::output::text::{excerpt, payload, size, time};
use crate::output::{self, say};

/// Prints the exact bytes, or a readable form of them on a terminal.
pub fn body(body: &[u8]) {
    match io::stdout().is_terminal() {
        true => say!("{}", payload(body)),
        false => output::write(body),
    }
}

pub fn list(events: &[Event]) {
    let titles = [
        "EVENT", "RECEIVED", "SOURCE", "TYPE", "ACCOUNT", "RESOURCE", "SIZE",
    ];
    let mut table = Table::with_header(&titles);
    for event in events {
        table.row([
            Cell::new(event.id),
            Cell::new(time(event.received_at)),
            Cell::optional(event.source.as_ref()),
            Cell::new(excerpt(&event.event_type, 60)),
            Cell::optional(event.account.as_ref()),
            Cell::optional(event.resource_id.as_ref()),
            match (event.erased, event.expired) {
                (true, _) => Cell::dim("erased"),
                (_, true) => Cell::dim("expired"),
                _ => Cell::new(size(event.size)),
            },
        ]);
    }
    table.print();
}

/// `body` is `None` once the event has been erased, or has expired.
pub fn details(event: &Event, body: Option<&[u8]>, detail: Detail) {
    say!("{}", style(format!("Event {}", event.id)).bold());
    let mut fields = Table::indented();
    fields.field("type", Some(&event.event_type));
    fields.field("source", event.source.as_ref());
    fields.field("origin", Some(event.origin));
    fields.field("account", event.account.as_ref());
    fields.field("resource", event.resource_id.as_ref());
    fields.field("provider id", event.provider_id.as_ref());
    fields.field("occurred", event.occurred_at.map(time));
    fields.field("received", Some(time(event.received_at)));
    let gone = if event.expired { "expired" } else { "erased" };
    let body_size = body.map_or(gone.to_owned(), |_| size(event.size));
    fields.field("body", Some(body_size));
    fields.print();
    if detail == Detail::Full {
        super::headers(4, event.headers.iter().flatten());
    }
    super::body(4, body.unwrap_or_default(), detail);
}
