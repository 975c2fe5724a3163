//! A million events expire while the server takes deliveries.
//!
//! `EVENTS` sets another number, and `RATE` another number of deliveries a second than 200.

#![allow(clippy::unwrap_used)]

#[path = "../figures/mod.rs"]
mod figures;
mod order;
#[expect(dead_code, reason = "the other benchmark uses the rest of it")]
#[path = "../million/rig.rs"]
mod rig;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::json;

use self::figures::{percentiles, report, setting};
use self::rig::Rig;

/// Delivers at a steady rate until `end` is over, and gives the times from sending to the answer, in order of size.
async fn answer_times(rig: &Arc<Rig>, end: impl Future<Output = ()>) -> Vec<Duration> {
    let mut ticks = tokio::time::interval(Duration::from_secs(1) / setting("RATE", 200));
    let (mut sent, mut end) = (Vec::new(), std::pin::pin!(end));
    loop {
        tokio::select! {
            () = &mut end => break,
            _ = ticks.tick() => {
                let rig = rig.clone();
                sent.push(tokio::spawn(async move { rig.deliver("shop", false).await }));
            }
        }
    }
    let mut times = futures_util::future::try_join_all(sent).await.unwrap();
    times.sort_unstable();
    times
}

/// Its path in the API.
async fn newest_event(rig: &Rig) -> String {
    let page = rig.call("/events?limit=1", None).await.0;
    format!("/events/{}", page["items"][0]["id"].as_str().unwrap())
}

fn p99(sorted: &[Duration]) -> f64 {
    sorted[(sorted.len() - 1) * 99 / 100].as_secs_f64()
}

/// Expiry keeps up if the runs that are left are only those of the last few seconds.
async fn at_full_rate(rig: &Arc<Rig>) {
    const SECONDS: u64 = 22;
    rig.set_plan(&json!({ "retention": "1s" })).await;
    let began = Instant::now();
    let senders = (0..64).map(|_| async {
        let mut sent = 0;
        while began.elapsed().as_secs() < SECONDS {
            rig.deliver("shop", false).await;
            sent += 1;
        }
        sent
    });
    let sent: u64 = futures_util::future::join_all(senders).await.iter().sum();
    let (rate, left) = (sent / SECONDS, rig.count("").await);
    report(
        &format!("{SECONDS} s at full rate, with a retention of 1s"),
        format!("{rate}/s, {:.1} s of runs left", left as f64 / rate as f64),
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (events, rig) = (setting("EVENTS", 1_000_000), Rig::start(order::order).await);
    rig.app.is_mended.store(true, Ordering::Relaxed);
    rig.deliver("shop", false).await;
    let first = newest_event(&rig).await;
    let began = Instant::now();
    rig.fill("shop", "hook=app&status=succeeded", events).await;
    let rate = events as f64 / began.elapsed().as_secs_f64();
    report(
        &format!("{events} events received and forwarded"),
        format!("{rate:.0}/s"),
    );
    let last = newest_event(&rig).await;
    report(
        "body of the last, bytes",
        &rig.call(&last, None).await.0["size"],
    );
    let full = rig.file_size();

    let before = answer_times(&rig, tokio::time::sleep(Duration::from_secs(15))).await;
    report("answers, before", percentiles(&before));

    rig.set_plan(&json!({ "retention": "10s" })).await;
    // Only the time in which expiry is under way counts.
    while rig.call(&first, None).await.0["expired"] != true {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let began = Instant::now();
    let expiry = async {
        while rig.call(&last, None).await.0["expired"] != true {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    let during = answer_times(&rig, expiry).await;
    let took = began.elapsed().as_secs_f64();
    report("answers, during expiry", percentiles(&during));
    report(
        "p99, during against before",
        format!("{:.2} ×", p99(&during) / p99(&before)),
    );
    report(
        "expiry",
        format!("{took:.1} s, {:.0} events/s", events as f64 / took),
    );

    // The deliveries that were timed expire too.
    while rig.count("").await > 0 {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    tokio::time::sleep(Duration::from_secs(11)).await;
    let left = rig.file_size();
    report(
        "file and log, before and after",
        format!("{:.1} MB, {:.1} MB", full as f64 / 1e6, left as f64 / 1e6),
    );
    report(
        "shrunk by",
        format!("{:.1}%", 100.0 - 100.0 * left as f64 / full as f64),
    );
    at_full_rate(&rig).await;
}
