//! Stores that a release wrote open in this build, give the answers that they gave, and finish their work.
//!
//! The stores are in `tests/fixtures/`, whose README says what they hold. These tests know Rehook only by its API and
//! its commands, so they stay as they are when the stored format changes.

mod alerts;
mod answers;
mod destinations;
mod fixture;
mod held;
mod interruptions;
mod opening;
mod records;
mod work;
mod writes;

use self::opening::{Route, Upgraded};
use crate::harness::Database;
use crate::scripts::mailbox;

fn keeps_everything(format: &str, route: Route) {
    let mut server = Upgraded::open(format, route);
    answers::are_as_recorded(&server);
    records::tokens_and_sessions_work(&server);
    work::what_was_cut_off_goes_on(&mut server);
    work::what_was_waiting_goes_on(&mut server);
    work::what_needs_a_person_goes_on(&mut server);
    records::old_deliveries_are_known(&mut server);
    records::stored_code_and_secrets_serve_new_events(&mut server);
    alerts::only_the_untold_are_told(&server);
    server.expect_no_more_writes();
}

/// Makes the tests of one folder of `tests/fixtures/`.
macro_rules! fixtures {
    ($module:ident, $format:literal) => {
        mod $module {
            use super::*;

            #[test]
            fn a_killed_sqlite_store_keeps_its_answers_and_finishes_its_work() {
                keeps_everything($format, Route::InPlace(Database::Sqlite));
            }

            #[test]
            #[ignore = "needs PostgreSQL: run scripts/test"]
            fn a_killed_postgres_store_keeps_its_answers_and_finishes_its_work() {
                keeps_everything($format, Route::InPlace(Database::Postgres));
            }

            #[test]
            #[ignore = "needs PostgreSQL: run scripts/test"]
            fn a_store_moved_to_postgres_keeps_its_answers_and_finishes_its_work() {
                keeps_everything($format, Route::Moved);
            }

            #[test]
            fn a_backup_resumed_on_sqlite_keeps_its_answers_and_finishes_its_work() {
                keeps_everything($format, Route::Resumed(Database::Sqlite));
            }

            #[test]
            #[ignore = "needs PostgreSQL: run scripts/test"]
            fn a_backup_resumed_on_postgres_keeps_its_answers_and_finishes_its_work() {
                keeps_everything($format, Route::Resumed(Database::Postgres));
            }

            #[test]
            fn a_backup_restored_without_resume_holds_its_scripts_and_finishes_the_rest() {
                let mut server = Upgraded::open($format, Route::Restored);
                held::scripts_are_held_and_the_rest_goes_on(&mut server);
            }
        }
    };
}

fixtures!(format_1, "format-1");
