//! Finds the rate of deliveries that a server can take, and then offers twice that, whatever the answers.
//!
//! A generator cannot offer twice what a server on the same cores can take, so the server gets a slow disk:
//! `DISK_MBPS` megabytes a second (20). `DURATION` is in seconds (300). It needs Linux and `cc`.

#![allow(clippy::unwrap_used)]

#[path = "../figures/mod.rs"]
mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../../tests/it/harness/mod.rs"]
mod harness;
mod levels;
#[path = "../expiry/order.rs"]
mod order;

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::task::TaskTracker;

use self::figures::{megabytes, memory, setting};
use self::harness::{Api, App, Database, Delivery, Running};
use self::levels::{levels_off, peaks};

const SAMPLES: u32 = 10;
const CONNECTIONS: usize = 256;
/// Shopify's.
const TIMEOUT: Duration = Duration::from_secs(5);

/// How long the answers of one stretch took.
#[derive(Default)]
struct Answers {
    acknowledged: Vec<Duration>,
    refused: Vec<Duration>,
}

struct Sender {
    api: Api,
    next_order: AtomicU64,
    answers: Mutex<Answers>,
    /// Delivery ids.
    acknowledged: Mutex<HashSet<String>>,
    /// Neither a 200 nor a 503 with `Retry-After`, in time.
    others: AtomicU64,
}

impl Sender {
    /// Time counts from `due_at`, so a generator that falls behind hides nothing.
    async fn send(&self, due_at: Instant) {
        let body = order::order(self.next_order.fetch_add(1, Ordering::Relaxed));
        let id = format!("{:032x}", rand::random::<u128>());
        let delivery = Delivery::new("orders/create", body).header("x-shopify-webhook-id", &id);
        let mut request = self.api.request("POST", "/in/shop").timeout(TIMEOUT);
        for (name, value) in delivery.headers {
            request = request.header(name, value);
        }
        let answer = async {
            let reply = request.body(delivery.body).send().await.ok()?;
            let has_advice = reply.headers().contains_key("retry-after");
            let status = reply.status().as_u16();
            reply.bytes().await.ok().map(|_| (status, has_advice))
        };
        let answer = answer.await.filter(|_| due_at.elapsed() <= TIMEOUT);
        let mut answers = self.answers.lock().unwrap();
        match answer {
            Some((200, _)) => {
                answers.acknowledged.push(due_at.elapsed());
                self.acknowledged.lock().unwrap().insert(id);
            }
            Some((503, true)) => answers.refused.push(due_at.elapsed()),
            _ => drop(self.others.fetch_add(1, Ordering::Relaxed)),
        }
    }

    fn take_answers(&self) -> Answers {
        std::mem::take(&mut *self.answers.lock().unwrap())
    }

    /// Acknowledgements a second, with each connection sending again as soon as it is answered.
    async fn capacity(self: &Arc<Self>, time: Duration) -> f64 {
        let (began, tasks) = (Instant::now(), TaskTracker::new());
        for _ in 0..CONNECTIONS {
            let sender = self.clone();
            tasks.spawn(async move {
                while began.elapsed() < time {
                    sender.send(Instant::now()).await;
                }
            });
        }
        tasks.close();
        tasks.wait().await;
        self.take_answers().acknowledged.len() as f64 / began.elapsed().as_secs_f64()
    }

    async fn offer(self: Arc<Self>, rate: f64, time: Duration) {
        let (began, tasks) = (Instant::now(), TaskTracker::new());
        for number in 0..(rate * time.as_secs_f64()) as u64 {
            let due_at = began + Duration::from_secs_f64(number as f64 / rate);
            sleep_until(due_at).await;
            let sender = self.clone();
            tasks.spawn(async move { sender.send(due_at).await });
        }
        tasks.close();
        tasks.wait().await;
    }
}

fn summary(times: &mut [Duration]) -> String {
    times.sort_unstable();
    let at = |percent: usize| {
        let time = times.get(times.len().saturating_sub(1) * percent / 100);
        time.map_or(0, Duration::as_millis)
    };
    let count = times.len();
    format!(
        "{count} (p50 {}, p99 {}, most {} ms)",
        at(50),
        at(99),
        at(100)
    )
}

fn serve_on_slow_disk(app: &mut App, speed: u64) -> Running {
    // `LD_PRELOAD` takes no path with a space, and the project's has one.
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("slow_disk.so");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/overload/slow_disk.c");
    let mut compile = Command::new("cc");
    compile.args(["-O2", "-shared", "-fPIC", "-o"]);
    assert!(
        compile
            .args([&library, &source])
            .status()
            .unwrap()
            .success()
    );
    app.stop();
    let mut serve = app.folder.command("serve --listen 127.0.0.1:0");
    serve.env("LD_PRELOAD", library);
    Running::server(serve.env("DISK_MBPS", speed.to_string()))
}

fn main() {
    let (seconds, speed) = (setting("DURATION", 300), setting("DISK_MBPS", 20));
    let time = Duration::from_secs(seconds);
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let mut app = App::serve(Database::Sqlite, &App::forward("app", ""), &[]);
    let server = serve_on_slow_disk(&mut app, speed);
    let sender = Arc::new(Sender {
        api: Api::new(app.folder.server_url(), app.token.clone()),
        next_order: AtomicU64::new(1),
        answers: Mutex::default(),
        acknowledged: Mutex::default(),
        others: AtomicU64::new(0),
    });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    // A new database takes more than one whose indexes have outgrown a few pages.
    runtime.block_on(sender.capacity(time / 20));
    let capacity = runtime.block_on(sender.capacity(time / 20));
    let rate = 2.0 * capacity;
    println!("On a disk of {speed} MB/s it takes {capacity:.0} a second. Offering {rate:.0}.");

    let began = std::time::Instant::now();
    let offering = runtime.spawn(sender.clone().offer(rate, time));
    let file = app.folder.path.join(".rehook/rehook.db");
    let size = |extension| std::fs::metadata(file.with_extension(extension)).unwrap();
    let (mut all, mut memories, mut logs) = (Answers::default(), Vec::new(), Vec::new());
    let mut add = |mut answers: Answers| {
        all.acknowledged.append(&mut answers.acknowledged);
        all.refused.append(&mut answers.refused);
    };
    for sample in 1..=SAMPLES {
        // The log swings with each checkpoint, so one look would miss its peak.
        let mut log = size("db-wal").len();
        while began.elapsed() < time * sample / SAMPLES {
            std::thread::sleep(Duration::from_millis(50));
            log = log.max(size("db-wal").len());
        }
        let (mut answers, used) = (sender.take_answers(), memory(server.id()));
        println!(
            "{:>3} s  200: {}  503: {}  memory {}  WAL {}  file {}",
            began.elapsed().as_secs(),
            summary(&mut answers.acknowledged),
            summary(&mut answers.refused),
            megabytes(used),
            megabytes(log),
            megabytes(size("db").len()),
        );
        app.receiver.forget();
        add(answers);
        memories.push(used);
        logs.push(log);
    }
    runtime.block_on(offering).unwrap();
    add(sender.take_answers());
    // Killed, so that only what is on disk counts.
    drop(server);

    let database = rusqlite::Connection::open(&file).unwrap();
    let ids = "SELECT provider_id FROM events JOIN payloads ON event_id = id";
    let mut ids = database.prepare(ids).unwrap();
    let stored = ids.query_map([], |row| row.get(0)).unwrap();
    let stored: HashSet<String> = stored.map(Result::unwrap).collect();
    let queued = database.query_row("SELECT COUNT(*) FROM queue", [], |row| row.get::<_, i64>(0));
    let acknowledged = sender.acknowledged.lock().unwrap();
    let lost = acknowledged.difference(&stored).count();
    let others = sender.others.load(Ordering::Relaxed);
    let taken = all.acknowledged.len() as f64 / seconds as f64;
    println!(
        "Acknowledged: {}, {taken:.0} a second",
        summary(&mut all.acknowledged)
    );
    println!("503 with Retry-After: {}", summary(&mut all.refused));
    println!("Any other answer, or none within 5 s: {others}");
    println!("Acknowledged and not stored: {lost}");
    let unacknowledged = stored.difference(&acknowledged).count();
    println!("Stored and not acknowledged: {unacknowledged}");
    println!("Runs still queued: {}", queued.unwrap());
    let mut growing = Vec::new();
    for (name, samples) in [("Memory", &memories), ("WAL", &logs)] {
        let (middle, last) = peaks(samples);
        let (middle, last) = (megabytes(middle), megabytes(last));
        println!("{name}: at most {middle} in the middle third, and {last} in the last");
        growing.extend((!levels_off(samples, 5_000_000)).then_some(name));
    }
    assert_eq!((lost, others), (0, 0));
    assert!(!all.refused.is_empty(), "it was never overloaded");
    assert!(growing.is_empty(), "still growing: {growing:?}");
}
