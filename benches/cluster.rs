//! Three nodes with live deliveries, a batch and a reconciliation, through each kind of fault.
//!
//! It starts a PostgreSQL of its own. `ROUNDS` sets how often each fault strikes, `RATE` the live deliveries each
//! second, and `SEED` the deliveries and the order of the faults.

#![allow(clippy::unwrap_used)]

#[path = "../tests/it/nodes/cluster.rs"]
mod cluster;
mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/harness/mod.rs"]
mod harness;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/faults/ledger.rs"]
mod ledger;
#[path = "../tests/it/nodes/members.rs"]
mod members;
#[path = "../tests/it/nodes/own_postgres.rs"]
mod own_postgres;

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use self::cluster::{Cluster, Fault};
use self::figures::setting;

const PROMISE: Duration = Duration::from_secs(10);

fn main() {
    let seed = setting("SEED", 1);
    let (mut cluster, mut random) = (
        Cluster::start(seed, setting("RATE", 200)),
        StdRng::seed_from_u64(seed),
    );
    let mut faults = [
        Fault::Kill,
        Fault::Stop,
        Fault::Cut,
        Fault::BlackHole,
        Fault::Restart,
    ];
    let mut slowest = Duration::ZERO;
    println!("seconds to resume    runs   batch   reconciliation");
    for _ in 0..setting("ROUNDS", 2) {
        faults.shuffle(&mut random);
        for fault in faults {
            let resumed = cluster.go_through(fault);
            let times = [resumed.runs, resumed.batch, resumed.reconciliation];
            let [runs, batch, reconciliation] = times.map(|it| it.as_secs_f64());
            println!(
                "{:<17} {runs:>7.1} {batch:>7.1} {reconciliation:>16.1}",
                format!("{fault:?}")
            );
            slowest = times.into_iter().fold(slowest, Duration::max);
        }
    }
    let report = cluster.audit();
    println!("{report}; no stale result accepted");
    report.assert_kept();
    assert!(slowest <= PROMISE, "work took {slowest:.1?} to resume");
}
