//! A restore without `--resume` cannot know what scripts did after the backup, so it holds their work.

use super::opening::Upgraded;
use super::work;
use crate::harness::HOUR;

pub fn scripts_are_held_and_the_rest_goes_on(server: &mut Upgraded) {
    work::start(server);
    server.expect_writes(&[work::cut_off_forwards()]);
    work::jobs_end(server);
    server.clock.advance(HOUR);
    server.expect_writes(&[work::waiting_forwards()]);
    work::waits_end(server);

    assert_eq!(server.get("/api/hooks/fulfil").ok()["enabled"], false);
    for order in [2, 3, 4, 5, 11, 12, 13] {
        let run = server.wait_for(server.note(&format!("order {order}")), "failed");
        assert_eq!(run["error"]["code"], "outcome_unknown");
    }
    for recovery in ["reconciling recovery", "resending recovery"] {
        assert_eq!(server.ended("recoveries", recovery)["state"], "failed");
    }
    server.expect_no_more_writes();
}
