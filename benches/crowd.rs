//! How long one workspace's events take to reach its app while another works off 100,000 queued runs.
//!
//! `RUNS` sets another number. With `REHOOK_TEST_POSTGRES` set it uses that server.

#![allow(clippy::unwrap_used)]

#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/harness/mod.rs"]
mod harness;

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use self::harness::{Api, App, Database, Delivery, Reply, SECRET};

/// The backlog's last runs are no load to speak of.
const NEARLY_DONE: u64 = 2_000;
const LONGEST: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, Copy)]
enum Kind {
    Forward,
    Script,
}

/// Deploys `count` hooks that each send every event to `url`.
fn deploy(workspace: &Api, kind: Kind, count: u64, url: &str, rate: Option<&str>) {
    let hook = match kind {
        Kind::Forward => json!({ "source": "shop", "rate": rate, "forward": url }),
        Kind::Script => json!({ "source": "shop", "rate": rate, "script": "hook.ts" }),
    };
    let hooks = (0..count).map(|number| (format!("hook-{number}"), hook.clone()));
    workspace.deploy_json(json!({
        "sources": { "shop": { "provider": "shopify", "secrets": [SECRET] } },
        "hooks": hooks.collect::<Map<String, Value>>(),
        "files": { "hook.ts": format!("export default (event, ctx) => ctx.http.post('{url}', event.data);") },
    }));
}

/// Sends the quiet workspace one event after another, and gives their times from sending to arrival at its app.
fn latencies(app: &App, is_over: impl Fn() -> bool) -> String {
    let (arrived, arrivals) = mpsc::channel();
    app.receiver.answer_with("/quiet", move |_| {
        arrived.send(Instant::now()).ok();
        Reply::ok()
    });
    let (mut times, began) = (Vec::new(), Instant::now());
    while !is_over() && began.elapsed() < LONGEST {
        let (delivery, sent) = (Delivery::order(1).to("quiet/shop"), Instant::now());
        app.deliver(&delivery);
        times.push(arrivals.recv().unwrap() - sent);
        std::thread::sleep(Duration::from_micros(rand::random_range(1_000..5_000)));
    }
    times.sort_unstable();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e3;
    format!(
        "p50 {:.1} ms, p99 {:.1} ms, of {}",
        at(50),
        at(99),
        times.len()
    )
}

fn measure(database: Database, kind: Kind, hooks: u64, runs: u64) {
    let app = App::serve(database, "", &[]);
    let url = |path| format!("{}/{path}", app.receiver.url);
    deploy(&app.workspace("quiet"), kind, 1, &url("quiet"), None);
    let began = Instant::now();
    let idle = latencies(&app, || began.elapsed().as_secs() >= 2);

    deploy(&app, kind, hooks, &url("busy"), Some("1/h"));
    harness::at_once(50, |sender| {
        for order in (sender as u64..runs / hooks).step_by(50) {
            app.deliver(&Delivery::order(order));
        }
    });
    deploy(&app, kind, hooks, &url("busy"), None);
    let (mut sent, is_over) = (0, std::sync::Arc::new(AtomicBool::new(false)));
    let has_ended = is_over.clone();
    app.receiver.answer_with("/busy", move |_| {
        sent += 1;
        has_ended.store(sent + NEARLY_DONE > runs, Ordering::Relaxed);
        Reply::ok()
    });
    let busy = latencies(&app, || is_over.load(Ordering::Relaxed));
    println!("{kind:?}, {hooks} busy hooks\n  idle  {idle}\n  busy  {busy}");
}

fn main() {
    let runs = env::var("RUNS").map_or(100_000, |it| it.parse().unwrap());
    let database =
        env::var("REHOOK_TEST_POSTGRES").map_or(Database::Sqlite, |_| Database::Postgres);
    for kind in [Kind::Forward, Kind::Script] {
        for hooks in [1, 20] {
            measure(database, kind, hooks, runs);
        }
    }
}
