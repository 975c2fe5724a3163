//! How the benchmarks take their sizes, read a server's memory, and print what they measured.

#![allow(dead_code, reason = "each benchmark uses some of it")]

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fs};

/// The number in this environment variable, if it is set.
pub fn setting<T: FromStr>(name: &str, usual: T) -> T {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    };
    env::var(name).map_or(usual, parse)
}

pub fn report(what: &str, figure: impl Display) {
    println!("{what:<48} {figure}");
}

pub fn ms(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1e3)
}

pub fn percentiles(sorted: &[Duration]) -> String {
    let at = |percent: usize| ms(sorted[(sorted.len() - 1) * percent / 100]);
    format!("p50 {}, p99 {}, of {}", at(50), at(99), sorted.len())
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

/// The PSS of the process and its workers, in bytes. It needs Linux.
pub fn memory(process: u32) -> u64 {
    let summary = fs::read_to_string(format!("/proc/{process}/smaps_rollup")).unwrap_or_default();
    let line = summary.lines().find_map(|it| it.strip_prefix("Pss:"));
    let own = line.and_then(|it| it.split_whitespace().next()?.parse::<u64>().ok());
    let threads = fs::read_dir(format!("/proc/{process}/task"));
    let children: String = (threads.into_iter().flatten().flatten())
        .flat_map(|thread| fs::read_to_string(thread.path().join("children")))
        .collect();
    let workers = children.split_whitespace().flat_map(str::parse).map(memory);
    own.unwrap_or(0) * 1_024 + workers.sum::<u64>()
}

/// The most that the process has had resident, in MB. Only Linux tells.
pub fn peak_memory(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1_000)
}
