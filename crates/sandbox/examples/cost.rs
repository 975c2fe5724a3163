//! Measures the CPU time of a run, in the server and in its workers.
//!
//! `cargo run --release -p rehook-sandbox --example cost -- order.json [HOOK [SCRIPTS]]`
//!
//! The first line of the file is the event's body. `HOOK` picks hooks by part of their names, and
//! the runs are spread over `SCRIPTS` copies of each. Needs Linux, for `/proc`.

use std::collections::VecDeque;
use std::error::Error;
use std::fs;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rehook_model::script::{Answer, Op, Reply, Start};
use rehook_sandbox::{Sandbox, Script, WORKER_ARG};
use tokio::task::JoinSet;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A large body gets fewer of both.
const AT_ONCE: usize = 256;
const RUNS: usize = AT_ONCE * 80;
const BYTES_AT_ONCE: usize = 20 << 20;
const BYTES: usize = 200 << 20;

const HOOKS: [(&str, &str); 5] = [
    ("nothing", ""),
    ("parse", "event.data;"),
    (
        "post the order",
        "const order = event.data; await ctx.http.post('http://sink.test/' + order.id, order);",
    ),
    (
        "three steps",
        "const { id } = event.data;
         for (const name of ['a', 'b', 'c']) {
           const post = () => ctx.http.post('http://sink.test/' + name, { id });
           await ctx.step.run(name, async () => (await post()).status);
         }",
    ),
    (
        "fetch and log",
        "const body = JSON.stringify({ at: Date.now(), order: event.data });
         const response = await fetch('http://sink.test/', { method: 'POST', body });
         console.log('sent', response.status);",
    ),
];

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<ExitCode> {
    let argument = std::env::args().nth(1).ok_or("name a JSON file")?;
    if argument == WORKER_ARG {
        return Ok(rehook_sandbox::worker_main());
    }
    let file = fs::read_to_string(argument)?;
    let body = Bytes::from(file.lines().next().unwrap_or_default().to_owned());
    let only = std::env::args().nth(2).unwrap_or_default();
    let copies = std::env::args().nth(3).map_or(Ok(1), |it| it.parse())?;
    tokio::runtime::Runtime::new()?.block_on(measure(body, &only, usize::max(copies, 1)))?;
    Ok(ExitCode::SUCCESS)
}

async fn measure(body: Bytes, only: &str, copies: usize) -> Result<()> {
    let at_once = (BYTES_AT_ONCE / body.len().max(1)).clamp(1, AT_ONCE);
    let rounds = (BYTES / body.len().max(1)).clamp(at_once, RUNS) / at_once;
    let runs = (at_once * rounds) as u32;

    for (name, hook) in HOOKS.iter().filter(|(name, _)| name.contains(only)) {
        let sandbox = Sandbox::of_this_binary();
        let source = format!("export default async function (event, ctx) {{ {hook} }}");
        let began = Instant::now();
        let mut scripts = Vec::new();
        for _ in 0..copies {
            let program = sandbox.compile("hook.ts", |_| Ok(Some(source.clone())));
            scripts.push(Script::new(program.await?));
        }
        let compiling = began.elapsed().as_micros() / copies as u128;
        let scripts = Arc::new(scripts);
        // The compiler process must not be counted among the workers.
        while !workers()?.is_empty() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }

        let began = Instant::now();
        let before = cpu_time(["self".into()]);
        let mut lanes = JoinSet::new();
        for lane in 0..at_once {
            let sandbox = sandbox.clone();
            let scripts = scripts.clone();
            let body = body.clone();
            lanes.spawn(async move {
                for round in 0..rounds {
                    let script = &scripts[(round * at_once + lane) % copies];
                    run(&sandbox, script, body.clone()).await?;
                }
                Ok(())
            });
        }
        lanes.join_all().await.into_iter().collect::<Result<()>>()?;

        let rate = f64::from(runs) / began.elapsed().as_secs_f64();
        let server = ((cpu_time(["self".into()]) - before) / runs).as_micros();
        let worker = (cpu_time(workers()?) / runs).as_micros();
        let memory = workers_peak_kb()? / 1024;
        println!(
            "{name:15}{worker:6} µs a run in workers {server:4} in the server {rate:6.0} runs/s   \
             workers' peak {memory:3} MB   compiled in {compiling} µs"
        );
    }
    Ok(())
}

async fn run(sandbox: &Sandbox, script: &Script, body: Bytes) -> Result<()> {
    let mut start = Start {
        timeout_ms: 30_000,
        memory_bytes: 64 << 20,
        ..Start::default()
    };
    start.event.body = body;
    let mut session = sandbox.start(script, start);
    let mut pending = VecDeque::new();
    loop {
        let turn = session.turn().await?;
        if let Some(end) = turn.end {
            return Ok(end.map(drop).map_err(|error| error.message)?);
        }
        pending.extend(
            turn.requests
                .into_iter()
                .filter(|it| it.op != Op::StepStarted),
        );
        let request = pending.pop_front().ok_or("the script waits for nothing")?;
        let answer = match request.op {
            Op::StepEnded { value } => Answer::Value(value),
            _ => Answer::Reply(Reply {
                status: 200,
                headers: vec![("content-type".into(), "application/json".into())],
                body: Bytes::from_static(b"{\"ok\":true}"),
            }),
        };
        session.answer(request.id, answer);
    }
}

/// The numbers in a process's `stat`, from its parent's id on.
fn stat(process: &str) -> Option<Vec<u64>> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
    Some(fields.map(|field| field.parse().unwrap_or(0)).collect())
}

fn workers() -> Result<Vec<String>> {
    let names =
        fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let is_ours =
        |name: &String| stat(name).is_some_and(|it| it[0] == u64::from(std::process::id()));
    Ok(names.filter(is_ours).collect())
}

/// Linux counts it in hundredths of a second.
fn cpu_time(processes: impl IntoIterator<Item = String>) -> Duration {
    let stats = processes.into_iter().filter_map(|process| stat(&process));
    Duration::from_millis(stats.map(|it| (it[10] + it[11]) * 10).sum())
}

fn workers_peak_kb() -> Result<u64> {
    let peak = |worker: &String| {
        let status = fs::read_to_string(format!("/proc/{worker}/status")).ok()?;
        status
            .split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    };
    Ok(workers()?.iter().filter_map(peak).sum())
}
