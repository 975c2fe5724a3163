//! Each provider's deliveries, verified and stored.

use rehook_model::config::{ProviderKind, SourceConfig};
use serde_json::{Value, json};

use crate::harness::{App, Database, Delivery, Reply};
use crate::rig::{load, probe};
use crate::table::Table;

/// In base64, as Standard Webhooks needs.
const SECRET: &str = "whsec_YmVuY2htYXJrIG9mIGVhY2ggcHJvdmlkZXIh";
const SENDERS: [(ProviderKind, &str); 6] = [
    (ProviderKind::Shopify, "orders/create"),
    (ProviderKind::Stripe, "invoice.paid"),
    (ProviderKind::Github, "issues.opened"),
    (ProviderKind::Standard, "invoice.paid"),
    (ProviderKind::Slack, "message"),
    (ProviderKind::Generic, "thing.created"),
];

/// The provider's sample, with an order of `size` bytes as its first field.
fn delivery(provider: ProviderKind, event_type: &str, size: usize) -> Delivery {
    let source = SourceConfig {
        provider,
        secrets: vec![SECRET.into()],
        ..SourceConfig::default()
    };
    let sample = |body| rehook_providers::sample(&source, event_type, body).unwrap();
    let (order, rest) = (load::order_of(size), sample(None).body.slice(1..));
    let body = format!(r#"{{"order":{order},{}"#, str::from_utf8(&rest).unwrap());
    let signed = sample(Some(body.into()));
    Delivery {
        source: format!("from-{provider}"),
        headers: signed.headers,
        body: signed.body,
    }
}

fn poll(table: &mut Table, app: &App, size: usize, count: usize) {
    let items: Vec<_> = (0..count).map(|_| load::order_of(size)).collect();
    let page = Reply::json(Value::Null).body(format!("[{}]", items.join(",")));
    app.receiver.answer("/items", page);
    for name in ["poller, new items", "poller, items seen before"] {
        let took = probe::time(|| app.post("/api/sources/polled/poll", json!({})).ok());
        table.each(name, took, count);
    }
    assert_eq!(app.list("/api/events", "source=polled").len(), count);
}

pub fn measure(database: Database) -> Table {
    let mut table = Table::new("Ingest, by provider");
    let source = |(provider, _)| {
        format!("[sources.from-{provider}]\nprovider = '{provider}'\nsecrets = ['{SECRET}']\n")
    };
    let poller = "[sources.polled]\nprovider = 'poller'\nurl = '${RECEIVER}/items'\nevery = '1h'";
    let config = SENDERS.map(source).concat() + poller;
    for (name, size, count) in [("200 B", 200, 2_000), ("30 KB", 30_000, 500)] {
        table.case(name);
        let app = App::serve(database, &config, &[]);
        for (provider, event_type) in SENDERS {
            let all = (0..count).map(|_| delivery(provider, event_type, size));
            let took = load::send(&app, &all.collect::<Vec<_>>());
            table.each(provider.as_str(), took, count);
        }
        poll(&mut table, &app, size, count);
    }
    table
}
