//! How long one workspace's events take to reach its app while another works off 100,000 queued runs.
//!
//! `RUNS` sets another number. With `REHOOK_TEST_POSTGRES` set it uses that server.

#![allow(clippy::unwrap_used)]

mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/harness/mod.rs"]
mod harness;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use self::figures::setting;
use self::harness::{Api, App, Database, Delivery, Reply, SECRET, id, time};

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

/// The busy workspace's app, which counts its requests. It has a thread of its own, or the quiet one's would queue behind them.
fn busy_app() -> (String, Arc<AtomicU64>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let count = Arc::<AtomicU64>::default();
    let counter = count.clone();
    let answer = async move |_: bytes::Bytes| _ = counter.fetch_add(1, Ordering::Relaxed);
    listener.set_nonblocking(true).unwrap();
    std::thread::spawn(move || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, axum::Router::new().fallback(answer)).await
        })
    });
    (url, count)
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
    percentiles(times)
}

fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort_unstable();
    figures::percentiles(&times)
}

fn measure(database: Database, kind: Kind, hooks: u64, runs: u64) {
    let app = App::serve(database, "", &[]);
    let ((url, sent), quiet) = (busy_app(), app.workspace("quiet"));
    let quiet_url = format!("{}/quiet", app.receiver.url);
    deploy(&quiet, kind, 1, &quiet_url, None);
    let began = Instant::now();
    let idle = latencies(&app, || began.elapsed().as_secs() >= 2);

    deploy(&app, kind, hooks, &url, Some("1/h"));
    harness::at_once(50, |sender| {
        for order in (sender as u64..runs / hooks).step_by(50) {
            app.deliver(&Delivery::order(order));
        }
    });
    deploy(&app, kind, hooks, &url, None);
    let began = jiff::Timestamp::now();
    let busy = latencies(&app, || sent.load(Ordering::Relaxed) + NEARLY_DONE > runs);
    quiet.settle();
    let to_start = |run: &Value| {
        let run = quiet.run(id(run));
        let span = time(&run["attempts"][0]["startedAt"]).duration_since(time(&run["createdAt"]));
        span.unsigned_abs()
    };
    let starts = quiet.runs(&format!("from={began}"));
    let starts = percentiles(starts.iter().map(to_start).collect());
    println!("{kind:?}, {hooks} busy hooks");
    println!("  from sending to the app, idle  {idle}");
    println!("  from sending to the app, busy  {busy}");
    println!("  from receipt to start, busy    {starts}");
}

fn main() {
    let runs = setting("RUNS", 100_000);
    let database = Database::at_hand();
    for kind in [Kind::Forward, Kind::Script] {
        for hooks in [1, 20] {
            measure(database, kind, hooks, runs);
        }
    }
}
