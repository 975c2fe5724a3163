//! A steady load of forwards and scripts, with failures and retries, under a short retention. Does anything keep growing?
//!
//! `DURATION` is in seconds (1,200), `RATE` in events a second (30), and retention is a twentieth of the duration.
//! With `REHOOK_TEST_POSTGRES` set it uses that server. It needs Linux. On PostgreSQL, sizes level off only
//! after a few rounds of autovacuum, so a run of under five minutes fails.

#![allow(clippy::unwrap_used)]

#[path = "../figures/mod.rs"]
mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../../tests/it/harness/mod.rs"]
mod harness;
#[path = "../overload/levels.rs"]
mod levels;
#[path = "../expiry/order.rs"]
mod order;
mod tables;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use self::figures::{megabytes, memory, setting};
use self::harness::{App, Database, Delivery, Reply, follow};
use self::levels::{levels_off, peaks};
use self::tables::Sizes;

const SAMPLES: u32 = 40;
/// Their rows stay for 91 days, whatever the retention.
const LASTING: [&str; 3] = ["events", "dedup_keys", "expired_runs"];
const SCRIPT: &str = r#"export default async function (event, ctx) {
  console.log("shipping", event.data.id);
  await ctx.step.run("ship", () => ctx.http.post("${RECEIVER}/ship", { id: event.data.id }));
  if (Math.random() < 0.05) throw new Error("no such address");
}"#;

/// One order in ten fails once, and one in a hundred for good. Gives a count of the orders that got through.
fn set_up_receiver(app: &App) -> Arc<AtomicU64> {
    let delivered = Arc::<AtomicU64>::default();
    let count = delivered.clone();
    app.receiver.answer_with("/app", move |request| {
        let number: u64 = request.header("x-shopify-webhook-id")[24..]
            .parse()
            .unwrap();
        let is_first = request.header("rehook-attempt") == "1";
        if number.is_multiple_of(100) || (number.is_multiple_of(10) && is_first) {
            return Reply::status(500);
        }
        count.fetch_add(1, Ordering::Relaxed);
        Reply::ok()
    });
    delivered
}

/// One in four also goes to the script.
fn delivery(number: u64) -> Delivery {
    let topic = ["orders/paid", "orders/create"][usize::from(!number.is_multiple_of(4))];
    // Random first, as a provider's are, since that decides how full the index of receipts is.
    let id = format!("{:024x}{number:08}", rand::random::<u128>() >> 32);
    Delivery::new(topic, order::order(number)).header("x-shopify-webhook-id", &id)
}

/// Prints each verdict, and gives the names of what still grows.
fn judge(memories: &[u64], samples: &[Sizes], events: u64) -> Vec<String> {
    let (mut growing, end) = (Vec::new(), samples.last().unwrap());
    println!("{:<24}{:>14}{:>14}", "Peak", "middle third", "last third");
    let mut row = |name: String, series: Vec<u64>, is_bytes: bool, limit: Option<u64>| {
        let (middle, last) = peaks(&series);
        let slack = if is_bytes { 1_000_000 } else { 100 };
        let is_level = levels_off(&series, slack) || limit.is_some_and(|limit| last <= limit);
        let verdict = match (levels_off(&series, slack), is_level) {
            (true, _) => "level",
            (_, true) => "within max_wal_size",
            _ => "GROWS",
        };
        let show = |it: u64| {
            if is_bytes {
                megabytes(it)
            } else {
                it.to_string()
            }
        };
        if last > slack / 10 {
            println!(
                "{name:<24}{:>14}{:>14}  {verdict}",
                show(middle),
                show(last)
            );
        }
        growing.extend((!is_level).then_some(name));
    };
    row("memory".into(), memories.to_vec(), true, None);
    let logs = samples.iter().map(|it| it.log).collect();
    row("WAL".into(), logs, true, end.log_limit);
    for name in (end.tables.keys()).filter(|name| !LASTING.contains(&name.as_str())) {
        let (rows, bytes) = samples.iter().map(|it| it.tables[name]).unzip();
        row(format!("{name}, rows"), rows, false, None);
        row(format!("{name}, size"), bytes, true, None);
    }
    for name in LASTING {
        let (rows, bytes) = end.tables[name];
        let each = bytes / events;
        println!("{name} stays for 91 days: {rows} rows, {each} bytes for each event");
    }
    growing
}

fn main() {
    let (seconds, rate): (u64, u64) = (setting("DURATION", 1_200), setting("RATE", 30));
    let database = Database::at_hand();
    let config = [
        format!("[plan]\nretention = \"{}s\"\n", seconds.div_ceil(20)),
        App::forward("app", r#"retry = ["1s", "2s"]"#),
        App::script("ship", r#"topics = ["orders/paid"]"#),
    ];
    let mut app = App::serve(database, &config.concat(), &[("hooks/ship.ts", SCRIPT)]);
    let (process, delivered) = (app.process_id(), set_up_receiver(&app));
    let (time, events) = (Duration::from_secs(seconds), seconds * rate);
    let (began, api) = (Instant::now(), (*app).clone());
    let sleep_until = move |at: Duration| std::thread::sleep(at.saturating_sub(began.elapsed()));
    let sending = std::thread::spawn(move || {
        for number in 0..events {
            sleep_until(time.mul_f64(number as f64 / events as f64));
            let delivery = delivery(number);
            while api.offer(&delivery).status == 503 {
                std::thread::sleep(Duration::from_secs(1));
            }
        }
    });
    println!("{database:?}: {rate} events a second for {seconds} s");
    let (mut memories, mut samples) = (Vec::new(), Vec::new());
    for sample in 1..=SAMPLES {
        sleep_until(time * sample / SAMPLES);
        app.get("/metrics");
        app.receiver.forget();
        let (used, sizes) = (memory(process), tables::measure(&app));
        println!(
            "{:>4} s  memory {}  WAL {}  tables {}  runs {}  payloads {}  queue {}",
            began.elapsed().as_secs(),
            megabytes(used),
            megabytes(sizes.log),
            megabytes(sizes.tables.values().map(|(_, bytes)| bytes).sum()),
            sizes.tables["runs"].0,
            sizes.tables["payloads"].0,
            sizes.tables["queue"].0,
        );
        memories.push(used);
        samples.push(sizes);
    }
    sending.join().unwrap();
    let growing = judge(&memories, &samples, events);
    let expected = events - events.div_ceil(100);
    let count = || delivered.load(Ordering::Relaxed);
    let count = follow("the last forwards", count, |it| *it >= expected);
    println!("{events} acknowledged; {count} forwarded, of the {expected} that the app takes");
    assert!(growing.is_empty(), "still growing: {growing:?}");
}
