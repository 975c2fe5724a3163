//! The hooks, and the few thousand real runs of which the history is made.

use std::time::Duration;

use rehook_model::Time;
use serde_json::json;

use crate::harness::{App, Delivery};
use crate::history::Stretch;
use crate::rig::load;
use crate::rig::sink::Sink;

const HOOKS: usize = 1_000;
const ACCOUNTS: usize = 1_000;
/// In each stretch.
const EVENTS: usize = 5_000;

/// `hook-0` gets 60% of the events, `hook-1` 20%, and the others share the rest.
pub fn config(sink: &Sink) -> String {
    let hook = |number| {
        let topics = match number {
            0 => "'orders/create', 'orders/updated', 'refunds/create'".to_owned(),
            1 => "'products/update'".to_owned(),
            _ => format!("'rare/{number}'"),
        };
        let url = &sink.url;
        format!(
            "[hooks.hook-{number}]\nsource = 'shop'\nforward = '{url}'\ntopics = [{topics}]\nretry = []\n"
        )
    };
    let idle = "[sources.idle]\nprovider = 'shopify'\nunsigned = true\n";
    (0..HOOKS).map(hook).collect::<String>() + idle
}

/// `shop-0` sends half of all events.
pub fn from_any_shop(delivery: Delivery) -> Delivery {
    let number = rand::random_range(0..ACCOUNTS) * usize::from(rand::random::<bool>());
    let domain = format!("shop-{number}.myshopify.com");
    delivery.header("x-shopify-shop-domain", &domain)
}

fn any_event() -> Delivery {
    let topic = match rand::random_range(0..1_000) {
        0 => "refunds/create".to_owned(),
        1..400 => "orders/create".to_owned(),
        400..600 => "orders/updated".to_owned(),
        600..800 => "products/update".to_owned(),
        _ => format!("rare/{}", rand::random_range(2..HOOKS)),
    };
    from_any_shop(Delivery::new(&topic, load::order_of(100)))
}

fn send(app: &App, sink: &Sink, status: u16, count: usize) {
    sink.answer(status);
    load::send(app, &(0..count).map(|_| any_event()).collect::<Vec<_>>());
    app.settle();
    sink.answer(200);
}

fn stretch(app: &App, work: impl FnOnce()) -> Stretch {
    let now = || {
        std::thread::sleep(Duration::from_millis(10));
        Time::from(jiff::Timestamp::now())
    };
    let (before, start) = (app.count(""), now());
    work();
    Stretch {
        times: start..now(),
        runs: app.count("") - before,
    }
}

/// A calm stretch, with a few failures of several causes, some replays and some unprocessed runs; then an outage.
pub fn play(app: &App, sink: &Sink) -> [Stretch; 2] {
    let calm = stretch(app, || {
        send(app, sink, 500, 50);
        app.run_batch("hook-0", json!({ "filter": { "status": "failed" } }));
        for status in [400, 401, 403, 404, 422] {
            send(app, sink, status, 30);
        }
        app.switch("hook-1", false);
        send(app, sink, 200, 30);
        app.switch("hook-1", true);
        let left = EVENTS - app.count("") as usize;
        send(app, sink, 200, left);
    });
    [calm, stretch(app, || send(app, sink, 500, EVENTS))]
}
