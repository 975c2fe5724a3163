//! Reads a server's memory, and judges whether a figure has stopped growing.

use std::fs;

pub fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |it| it.parse().expect(name))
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

/// The peaks of the middle third of the samples, and of the last.
pub fn peaks(samples: &[u64]) -> (u64, u64) {
    let third = samples.len() / 3;
    let (middle, last) = samples[third..].split_at((samples.len() - third) / 2);
    let peak = |part: &[u64]| part.iter().copied().max().unwrap_or(0);
    (peak(middle), peak(last))
}

/// Steady growth from nothing puts the last peak a half above the middle one. This allows a fifth, and `slack`.
pub fn levels_off(samples: &[u64], slack: u64) -> bool {
    let (middle, last) = peaks(samples);
    last <= middle + middle / 5 + slack
}
