//! Short passes of the trials on SQLite.

use serde_json::json;

use super::disk::{Call, Effect, Target};
use super::machine::Machine;
use super::trials::{self, Crash, DISK_FULL, EVERY_MOMENT, FAILS_AFTERWARDS};
use crate::harness::Delivery;

macro_rules! on_linux {
    ($(fn $name:ident() $body:block)+) => {
        $(#[test]
        #[cfg_attr(
            not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64")),
            ignore = "the faulty disk needs 64-bit Linux with glibc"
        )]
        fn $name() $body)+
    };
}

on_linux! {
    fn kills_lose_nothing_and_repeat_no_write() {
        let crashed = trials::crashes(1, Crash::Kill, EVERY_MOMENT, 300);
        // Each crash under load cuts off a forward.
        assert!(crashed.report.repeated_forwards >= 6, "{}", crashed.report);
    }

    fn power_cuts_lose_nothing_and_repeat_no_write() {
        let crashed = trials::crashes(2, Crash::PowerCut, EVERY_MOMENT, 300);
        assert!(crashed.cuts_with_unsynced > 0);
    }

    fn a_power_cut_with_sync_off_loses_events() {
        trials::power_cut_with_sync_off(3, 100);
    }

    fn a_full_disk_gets_no_false_2xx_and_needs_no_restart() {
        trials::disk_faults(4, &DISK_FULL, 1);
    }

    fn a_sync_that_works_and_reports_failure_starts_no_second_run() {
        trials::disk_faults(5, &FAILS_AFTERWARDS[..1], 3);
    }

    // The next start finds the failed commit in the page cache, though the disk will never have it.
    fn a_restart_after_a_failed_sync_builds_on_nothing_that_the_disk_lacks() {
        let mut machine = Machine::new(8);
        machine.disk.begin_trace();
        let api = machine.start();
        // With a short log, no checkpoint comes by chance.
        let generation = machine.disk.log_generation();
        while machine.disk.log_generation() == generation {
            api.deliver(&Delivery::order(0));
        }
        machine.disk.plan(Effect::Full, Call::Sync, Target::Log, 0);
        assert_eq!(api.offer(&Delivery::order(0)).status, 503);
        // A kill from inside leaves the trace whole, for the next server to add to.
        machine.disk.plan(Effect::Kill, Call::Write, Target::Log, 0);
        api.try_deliver(&Delivery::order(0)).unwrap_err();
        machine.wait_for_death();
        machine.disk.mend();
        machine.start();
        machine.ledger.send(1);
        machine.ledger.wait_for_answers();
        machine.kill();
        machine.disk.cut_power(|| false);
        let api = machine.start();
        machine.verdict(&api);
    }

    fn a_change_whose_commit_fails_is_not_left_in_force() {
        let mut machine = Machine::new(6);
        let api = machine.start();
        machine.ledger.send(u64::MAX);
        machine.wait_for_acknowledged(1);
        machine.disk.plan(Effect::Full, Call::Sync, Target::Log, 0);
        // Other work that shares the commit sees the change before it fails.
        for _ in 0..40 {
            let source = json!({ "provider": "generic", "unsigned": true });
            api.put("/api/sources/open", source).problem(503, "unavailable");
        }
        machine.disk.mend();
        assert_eq!(api.offer(&Delivery::order(1).to("open")).status, 404);
    }
}
