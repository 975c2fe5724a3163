//! The trials, at any size. Each fails if a promise is broken.

use std::thread::sleep;
use std::time::Duration;

use rand::RngExt;
use serde_json::json;

use super::disk::{Call, Effect, Target};
use super::ledger::{Ledger, Report};
use super::machine::Machine;
use crate::harness::{App, Database, Delivery, Proxy, follow, until};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Crash {
    Kill,
    PowerCut,
}

#[derive(Debug, Clone, Copy)]
enum Moment {
    Any,
    StartUp,
    /// Just before one of the next so many such calls.
    Before(Call, Target, u8),
    StartUpCommit,
    /// The next start finds a commit in the log that was reported as failed.
    AfterFailedSync,
}

/// Taken in turn, so that a short trial has one of each.
const MOMENTS: [Moment; 10] = [
    Moment::Any,
    Moment::Before(Call::Sync, Target::Log, 8),
    Moment::StartUp,
    Moment::Before(Call::Write, Target::Database, 100),
    Moment::StartUpCommit,
    Moment::Before(Call::Write, Target::Log, 200),
    Moment::Before(Call::Sync, Target::Database, 2),
    Moment::AfterFailedSync,
    Moment::Any,
    Moment::Any,
];
pub const EVERY_MOMENT: usize = 8;

pub struct Crashed {
    pub report: Report,
    /// The longest from a start of the server to the resumption of a cut-off attempt.
    pub slowest_resumption: Duration,
    /// The power cuts that found something that was not synced.
    pub cuts_with_unsynced: usize,
}

/// Crashes a loaded server `times` times, spread over at least `events` acknowledgements.
pub fn crashes(seed: u64, crash: Crash, times: usize, events: u64) -> Crashed {
    let mut machine = Machine::new(seed);
    if crash == Crash::PowerCut {
        machine.disk.begin_trace();
    }
    machine.ledger.send(u64::MAX);
    let (mut slowest_resumption, mut cuts_with_unsynced) = (Duration::ZERO, 0);
    let (mut start_up, mut is_holding) = (Duration::ZERO, false);
    for (count, moment) in (1..=times as u64).zip(MOMENTS.into_iter().cycle()) {
        if !matches!(moment, Moment::StartUp | Moment::StartUpCommit) {
            let api = machine.start();
            start_up = machine.started_at.elapsed();
            if is_holding {
                let waited = machine.ledger.resumed_at() - machine.started_at;
                slowest_resumption = slowest_resumption.max(waited);
            }
            let due = events * count / times as u64;
            machine.wait_for_acknowledged(due.max(machine.ledger.acknowledged() + 1));
            machine.ledger.hold_a_forward();
            is_holding = true;
            if crash == Crash::PowerCut && count % 3 == 1 {
                // An erasure ends by truncating the log, even one that finds nothing.
                let nothing = json!({ "source": "shop", "resourceId": "none" });
                let answer = api.post("/api/erasures", nothing);
                if answer.status != 200 {
                    answer.problem(503, "erasure_unfinished");
                }
            }
        }
        strike(&mut machine, moment, start_up);
        if crash == Crash::PowerCut {
            cuts_with_unsynced += usize::from(machine.cut_power() > 0);
        }
    }
    let api = machine.start();
    let waited = machine.ledger.resumed_at() - machine.started_at;
    machine.wait_for_acknowledged(events);
    Crashed {
        report: machine.verdict(&api),
        slowest_resumption: slowest_resumption.max(waited),
        cuts_with_unsynced,
    }
}

fn strike(machine: &mut Machine, moment: Moment, start_up: Duration) {
    match moment {
        Moment::Any => {
            sleep(Duration::from_micros(
                machine.random.random_range(0..50_000),
            ));
            machine.kill();
        }
        Moment::StartUp => {
            machine.launch();
            sleep(start_up.mul_f64(machine.random.random()));
            machine.kill();
        }
        Moment::StartUpCommit => {
            let after = machine.random.random_range(0..4);
            machine
                .disk
                .plan(Effect::Kill, Call::Write, Target::Log, after);
            machine.launch();
            machine.wait_for_death();
        }
        Moment::AfterFailedSync => {
            machine
                .disk
                .plan(Effect::FailAfterwards, Call::Sync, Target::Log, 0);
            machine.wait_for_strikes(1);
            machine.kill();
        }
        Moment::Before(call, target, within) => {
            let after = machine.random.random_range(0..within);
            machine.disk.plan(Effect::Kill, call, target, after);
            machine.wait_for_death();
        }
    }
    machine.disk.mend();
}

/// The control: one power cut, on a disk that ignores syncs. It fails if nothing is lost.
pub fn power_cut_with_sync_off(seed: u64, events: u64) -> Report {
    let mut machine = Machine::new(seed);
    machine.disk.begin_trace();
    machine
        .disk
        .plan(Effect::SyncOff, Call::Sync, Target::Log, 0);
    machine.ledger.send(u64::MAX);
    machine.start();
    machine.wait_for_acknowledged(events);
    machine.kill();
    machine.disk.cut_power(|| false);
    let api = machine.start();
    let report = machine.ledger.audit(&api);
    assert!(report.not_stored > 0, "the control lost nothing: {report}");
    report
}

pub type Fault = (Effect, Call, Target);

pub const DISK_FULL: [Fault; 4] = [
    (Effect::Full, Call::Write, Target::Log),
    (Effect::Full, Call::Sync, Target::Log),
    (Effect::Full, Call::Write, Target::Database),
    (Effect::Full, Call::Sync, Target::Database),
];
pub const FAILS_AFTERWARDS: [Fault; 2] = [
    (Effect::FailAfterwards, Call::Sync, Target::Log),
    (Effect::FailAfterwards, Call::Sync, Target::Database),
];

/// Has one loaded server go through each fault `rounds` times, and finish its work with no restart. A power cut then
/// shows whether all that it acknowledged was really on disk. Also gives how many deliveries were refused.
pub fn disk_faults(seed: u64, faults: &[Fault], rounds: usize) -> (Report, u64) {
    let mut machine = Machine::new(seed);
    machine.disk.begin_trace();
    machine.ledger.send(u64::MAX);
    let api = machine.start();
    for &(effect, call, target) in faults.iter().cycle().take(faults.len() * rounds) {
        machine.wait_for_acknowledged(machine.ledger.acknowledged() + 50);
        let after = machine.random.random_range(0..40) * u8::from(call == Call::Write);
        machine.disk.plan(effect, call, target, after);
        machine.wait_for_strikes(1);
        if target == Target::Log {
            assert_eq!(api.offer(&Delivery::order(0)).status, 503);
        }
        sleep(Duration::from_millis(machine.random.random_range(0..100)));
        let generation = machine.disk.log_generation();
        machine.disk.mend();
        if target == Target::Database {
            // Only from then on does the database file hold the one copy of what the checkpoint was moving.
            let has_started_over = || machine.disk.log_generation() != generation;
            until("the log to start over", has_started_over);
        }
    }
    let (live, refused) = (machine.ledger.audit(&api), machine.ledger.refused());
    live.assert_kept();
    assert_eq!(live.outcome_unknown, 0, "no write was cut off");
    machine.kill();
    machine.disk.cut_power(|| false);
    let api = machine.start();
    (machine.verdict(&api), refused)
}

/// On PostgreSQL: `rounds` times, a few commits of a loaded server succeed, and their replies are lost.
pub fn lost_commit_replies(seed: u64, rounds: usize) -> (Report, usize) {
    let ledger = Ledger::new(seed);
    let mut app = App::serve(Database::Postgres, &ledger.config(), Ledger::FILES);
    let proxy = Proxy::start(&app.postgres.as_ref().unwrap().url);
    app.stop();
    app.restart_on(&proxy.url);
    ledger.aim([&app.url]);
    ledger.send(u64::MAX);
    for round in 1..=rounds {
        let due = ledger.acknowledged() + 50;
        follow("2xx answers", || ledger.acknowledged(), |it| *it >= due);
        proxy.lose_commit_replies(8, "");
        until("the lost replies", || {
            proxy.lost_commit_replies() == 8 * round
        });
    }
    let report = ledger.audit(&app);
    report.assert_kept();
    assert_eq!((report.not_stored, report.outcome_unknown), (0, 0));
    (report, proxy.lost_commit_replies())
}
