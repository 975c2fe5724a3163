//! Timing a server through its API, its command line and its dashboard.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::load;
use super::sink::Sink;
use crate::harness::{App, Delivery};

pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

/// The median of three.
pub fn typical<T>(mut work: impl FnMut() -> T) -> Duration {
    median((0..3).map(|_| time(&mut work)).collect())
}

pub fn command(app: &App, arguments: &str) -> Duration {
    typical(|| app.rehook(arguments).succeeds())
}

/// From the command to the first answer. The harness looks every 20 ms, which this includes.
pub fn start_up(app: &mut App) -> Duration {
    let once = |_| {
        app.stop();
        time(|| {
            app.restart();
            app.get("/api/me").ok()
        })
    };
    median((0..3).map(once).collect())
}

/// Makes each delivery fail in its one hook, and gives the filter for those runs.
pub fn fail(app: &App, sink: &Sink, deliveries: &[Delivery]) -> Value {
    // Ids made in the same millisecond would fall on the wrong side.
    std::thread::sleep(Duration::from_millis(2));
    let from = jiff::Timestamp::now();
    sink.answer(500);
    sink.time(deliveries.len(), || load::send(app, deliveries));
    app.settle();
    sink.answer(200);
    json!({ "status": "failed", "from": from })
}

/// From confirming a batch of `count` runs to the last one's request.
pub fn replay(app: &App, sink: &Sink, hook: &str, filter: &Value, count: usize) -> Duration {
    let request = json!({ "filter": filter });
    let preview = app.preview(hook, request.clone());
    assert_eq!(preview["count"], count, "{preview}");
    let mut batch = Value::Null;
    let took = sink.time(count, || batch = app.confirm(hook, request, &preview).ok());
    app.wait_for_batch(crate::harness::id(&batch), "completed");
    took
}

/// A person who has signed in to the dashboard, and also has the API's token.
pub struct Visitor<'a> {
    app: &'a App,
    cookie: String,
}

impl<'a> Visitor<'a> {
    pub fn of(app: &'a App) -> Self {
        let no_redirects = reqwest::redirect::Policy::none();
        let browser = reqwest::Client::builder().no_proxy().redirect(no_redirects);
        let url = format!("{}/sign-in", app.url);
        let request = browser.build().unwrap().post(url);
        let answer = app.send(request.body(format!("token={}", app.token)));
        let cookie = answer.headers["set-cookie"].to_str().unwrap();
        let cookie = cookie.split(';').next().unwrap().to_owned();
        Self { app, cookie }
    }

    pub fn once(&self, path: &str) -> Duration {
        let request = match path.starts_with("/api/") || path == "/metrics" {
            true => self.app.authorized("GET", path),
            false => self.app.request("GET", path).header("cookie", &self.cookie),
        };
        time(|| assert_eq!(self.app.send(request).status, 200, "{path}"))
    }

    /// The median of three.
    pub fn get(&self, path: &str) -> Duration {
        median((0..3).map(|_| self.once(path)).collect())
    }
}

/// The nanoseconds on a core of each thread of a process and of its children. Only Linux tells.
fn cpu_times(process: u32) -> Option<HashMap<OsString, u64>> {
    let (process, mut threads) = (process.to_string(), HashMap::new());
    for entry in fs::read_dir("/proc").ok()?.flatten() {
        let stat = fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        let after_name = stat.rsplit(") ").next()?;
        if entry.file_name() != *process && after_name.split(' ').nth(1) != Some(&process) {
            continue;
        }
        for thread in fs::read_dir(entry.path().join("task")).ok()?.flatten() {
            let times = fs::read_to_string(thread.path().join("schedstat")).unwrap_or_default();
            let time = times.split(' ').next()?.parse().ok();
            threads.extend(time.map(|time| (thread.file_name(), time)));
        }
    }
    Some(threads).filter(|it| !it.is_empty())
}

/// The share of one core that the server and its workers use with nothing to do. PostgreSQL's own is left out.
pub fn idle_cpu(app: &mut App) -> Option<f64> {
    /// The server's slowest regular chores come this often.
    const ROUND: Duration = Duration::from_secs(5);
    let process = app.process_id();
    // The first round still deals with what came before.
    std::thread::sleep(ROUND + Duration::from_secs(1));
    let before = cpu_times(process)?;
    std::thread::sleep(ROUND);
    // By thread, as idle ones may end meanwhile.
    let since = |(thread, time): (OsString, u64)| time - before.get(&thread).unwrap_or(&0);
    let used = Duration::from_nanos(cpu_times(process)?.into_iter().map(since).sum());
    Some(used.div_duration_f64(ROUND))
}
