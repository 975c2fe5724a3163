//! Measures the CPU time of a run, in the server and its workers together.
//!
//! `cargo run --release -p rehook-sandbox --example cost -- order.json`
//!
//! The first line of the file is the event's body. Needs Linux, for `/proc`.

use std::collections::VecDeque;
use std::error::Error;
use std::fs;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rehook_model::script::{Answer, Op, Reply, Start};
use rehook_sandbox::{Sandbox, Script, WORKER_ARG};
use tokio::task::JoinSet;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AT_ONCE: u32 = 256;
const RUNS: u32 = AT_ONCE * 40;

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
           await ctx.step.run(name, async () => {
             await ctx.http.post('http://sink.test/' + name, { id });
           });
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
    tokio::runtime::Runtime::new()?.block_on(measure(body))?;
    Ok(ExitCode::SUCCESS)
}

async fn measure(body: Bytes) -> Result<()> {
    let sandbox = Sandbox::of_this_binary();
    for (name, hook) in HOOKS {
        let source = format!("export default async function (event, ctx) {{ {hook} }}");
        let program = sandbox
            .compile("hook.ts", |_| Ok(Some(source.clone())))
            .await?;
        let script = Script::new(program);

        let (began, cpu_before) = (Instant::now(), cpu_time()?);
        let mut lanes = JoinSet::new();
        for _ in 0..AT_ONCE {
            let (sandbox, script, body) = (sandbox.clone(), script.clone(), body.clone());
            lanes.spawn(async move {
                for _ in 0..RUNS / AT_ONCE {
                    run(&sandbox, &script, body.clone()).await?;
                }
                Ok(())
            });
        }
        lanes.join_all().await.into_iter().collect::<Result<()>>()?;

        let cpu = (cpu_time()? - cpu_before) / RUNS;
        let rate = f64::from(RUNS) / began.elapsed().as_secs_f64();
        let memory = workers_peak_kb()? / 1024;
        println!(
            "{name:16}{:4} µs of CPU a run {rate:6.0} runs/s   workers' peak {memory} MB",
            cpu.as_micros()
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

/// Of this process and its workers. Linux counts it in hundredths of a second.
fn cpu_time() -> Result<Duration> {
    let workers = workers()?;
    let stats = workers
        .iter()
        .map(String::as_str)
        .chain(["self"])
        .filter_map(stat);
    Ok(Duration::from_millis(
        stats.map(|it| (it[10] + it[11]) * 10).sum(),
    ))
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
