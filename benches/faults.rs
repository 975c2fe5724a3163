//! The fault trials at length. It fails if a promise is broken. It needs 64-bit Linux with glibc.
//!
//! `SEED`, `KILLS`, `EVENTS`, `CUTS` and `ROUNDS` set the seed and the sizes; a size of 0 leaves its trials out. With
//! `REHOOK_TEST_POSTGRES` set, it also loses the replies to commits on that server.

#![allow(clippy::unwrap_used)]

#[path = "../tests/it/faults/disk.rs"]
mod disk;
mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/harness/mod.rs"]
mod harness;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/faults/ledger.rs"]
mod ledger;
#[path = "../tests/it/faults/machine.rs"]
mod machine;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/faults/trials.rs"]
mod trials;

use std::env;
use std::time::{Duration, Instant};

use self::figures::setting;
use self::trials::{Crash, DISK_FULL, FAILS_AFTERWARDS};

const PROMISED_RESUMPTION: Duration = Duration::from_secs(10);

fn trial(name: &str, run: impl FnOnce() -> String) {
    println!("{name}");
    let began = Instant::now();
    println!("  {}\n  took {:.0?}", run(), began.elapsed());
}

fn crashes(seed: u64, crash: Crash, times: u64, events: u64) -> String {
    let crashed = trials::crashes(seed, crash, times as usize, events);
    let (report, slowest) = (crashed.report, crashed.slowest_resumption);
    assert!(
        slowest < PROMISED_RESUMPTION,
        "an attempt waited {slowest:?}"
    );
    let unsynced = match crash {
        Crash::Kill => String::new(),
        Crash::PowerCut => format!(
            "; {} cuts found unsynced writes",
            crashed.cuts_with_unsynced
        ),
    };
    format!("{report}\n  integrity ok; attempts resumed within {slowest:.0?} of a start{unsynced}")
}

fn main() {
    let (seed, kills, cuts) = (
        setting("SEED", 1),
        setting("KILLS", 500),
        setting("CUTS", 50),
    );
    let rounds = setting("ROUNDS", 5);
    println!("SEED={seed}");
    if kills > 0 {
        let events = setting("EVENTS", kills * 1_000);
        trial(&format!("{kills} kills"), || {
            crashes(seed, Crash::Kill, kills, events)
        });
    }
    if cuts > 0 {
        trial(&format!("{cuts} power cuts"), || {
            crashes(seed, Crash::PowerCut, cuts, cuts * 500)
        });
        trial("1 power cut with sync off (the control)", || {
            let report = trials::power_cut_with_sync_off(seed, 2_000);
            format!(
                "{report}\n  {} first runs missing from the database",
                report.not_stored
            )
        });
    }
    if rounds == 0 {
        return;
    }
    for (name, faults) in [
        ("full disks", &DISK_FULL[..]),
        ("syncs that work and report failure", &FAILS_AFTERWARDS[..]),
    ] {
        trial(&format!("{} {name}", faults.len() * rounds), || {
            let (report, refused) = trials::disk_faults(seed, faults, rounds);
            format!(
                "{report}\n  {refused} tries refused; no restart; integrity ok after a power cut"
            )
        });
    }
    if env::var_os("REHOOK_TEST_POSTGRES").is_none() {
        return println!("Leaving out PostgreSQL, as REHOOK_TEST_POSTGRES is not set.");
    }
    trial("lost replies to COMMIT, on PostgreSQL", || {
        let (report, lost) = trials::lost_commit_replies(seed, rounds * 5);
        format!("{report}\n  {lost} replies lost; no restart")
    });
}
