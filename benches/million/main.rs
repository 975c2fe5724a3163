//! A bulk replay of a million failed runs, with live events going to the same hook.
//!
//! `RUNS` sets another number, and `REHOOK_DATABASE` names an empty PostgreSQL database to use instead of SQLite.

#![allow(clippy::unwrap_used)]

#[path = "../figures/mod.rs"]
mod figures;
#[expect(dead_code, reason = "the other benchmark uses the rest of it")]
mod rig;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::json;

use self::figures::{ms, percentiles, report, setting};
use self::rig::Rig;

const REHEARSED: u64 = 1_000;

/// Of about 5 KB.
fn order(id: u64) -> String {
    let item = |n: u64| {
        let (id, price) = (rand::random::<u32>(), rand::random_range(10..99));
        format!(
            r#"{{"id":{id},"sku":"SKU-{n}","title":"Canvas bag","quantity":2,"price_set":{{"shop_money":{{"amount":"{price}.00","currency_code":"USD"}},"presentment_money":{{"amount":"{price}.00","currency_code":"USD"}}}}}}"#
        )
    };
    format!(
        r#"{{"id":{id},"email":"{id}@example.com","line_items":[{}]}}"#,
        (0..25).map(item).collect::<Vec<_>>().join(",")
    )
}

async fn look_ups(rig: &Rig) {
    for path in [
        "/runs?hook=app&status=failed",
        "/runs?unresolved=true",
        "/runs?status=succeeded",
        "/runs?resourceId=5000000000007",
        "/runs/count?status=failed",
        "/hooks/app/error-groups",
    ] {
        report(&format!("GET {path}"), ms(rig.call(path, None).await.1));
    }
}

async fn bulk_replay(rig: &Arc<Rig>, runs: u64) {
    let began = Instant::now();
    report(
        "live events, no batch",
        percentiles(&rig.live_latencies(|| began.elapsed().as_secs() >= 10).await),
    );

    let filter = json!({ "status": "failed" });
    let (preview, took) = rig
        .call(
            "/hooks/app/batches/preview",
            Some(&json!({ "filter": filter })),
        )
        .await;
    assert_eq!(preview["count"], runs);
    report("preview", ms(took));
    let began = Instant::now();
    let (batch, took) = rig
        .call(
            "/hooks/app/batches",
            Some(&json!({ "filter": filter, "asOf": preview["asOf"], "count": runs })),
        )
        .await;
    report("start", ms(took));

    let replays = || rig.app.replays.load(Ordering::Relaxed);
    let first = async {
        while replays() == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        began.elapsed()
    };
    let (first, latencies) = tokio::join!(first, rig.live_latencies(|| replays() >= runs));
    let took = began.elapsed();
    report("first replay delivered after", ms(first));
    report("live events, during the batch", percentiles(&latencies));
    report(
        "batch",
        format!(
            "{:.1} s, {:.0} runs/s",
            took.as_secs_f64(),
            runs as f64 / took.as_secs_f64()
        ),
    );
    let batch = rig
        .call(&format!("/batches/{}", batch["id"].as_str().unwrap()), None)
        .await
        .0;
    assert_eq!(
        (&batch["tally"]["succeeded"], replays()),
        (&json!(runs), runs)
    );
}

async fn rehearsal(rig: &Arc<Rig>) {
    rig.fill("other", "hook=script&status=failed", REHEARSED)
        .await;
    let code = format!(
        "export default async (event, ctx) => {{
           await ctx.step.run('ship', () => ctx.http.post('{}/ship', event.data));
           await ctx.email.send({{ to: event.data.email, subject: 'Shipped', text: String(event.data.id) }});
         }};",
        rig.app_url
    );
    let (rehearsal, took) = rig
        .call(
            "/hooks/script/rehearsals",
            Some(&json!({ "filter": { "status": "failed" }, "code": code })),
        )
        .await;
    assert_eq!(rehearsal["outcomes"]["passes"], REHEARSED);
    report(&format!("rehearsal of {REHEARSED} runs"), ms(took));
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let runs = setting("RUNS", 1_000_000);
    let (rig, began) = (Rig::start(order).await, Instant::now());
    rig.fill("shop", "hook=app&status=failed", runs).await;
    report(
        &format!("{runs} events received and failed"),
        format!("{:.0}/s", runs as f64 / began.elapsed().as_secs_f64()),
    );
    look_ups(&rig).await;
    rig.app.is_mended.store(true, Ordering::Relaxed);
    bulk_replay(&rig, runs).await;
    report("server's peak memory so far, MB", rig.peak_memory());
    look_ups(&rig).await;
    rehearsal(&rig).await;
}
