//! The ledger itself: it must fail when a promise is broken.

use std::collections::HashSet;

use super::ledger::{Books, Report};

/// Order 0, with all that it is owed.
fn books() -> Books {
    let mut books = Books::default();
    books.acknowledge(0, true);
    books.forwarded(0, "run_a", "webhook");
    (0..3).for_each(|step| books.written(0, "run_b", "webhook", step));
    books
}

fn report(books: &Books) -> Report {
    books.report(&HashSet::new(), &[])
}

#[test]
fn a_repeated_forward_and_a_replay_are_counted_and_allowed() {
    let mut books = books();
    books.forwarded(0, "run_a", "webhook");
    books.written(0, "run_c", "replayed", 0);
    let report = report(&books);
    assert_eq!((report.repeated_forwards, report.replays), (1, 1));
    report.assert_kept();
}

#[test]
fn a_missing_forward_or_write_is_a_loss_unless_the_run_said_so() {
    let mut books = books();
    books.acknowledge(1, false);
    books.acknowledge(2, true);
    books.forwarded(2, "run_c", "webhook");
    books.written(2, "run_d", "webhook", 0);
    assert_eq!(report(&books).lost, [1, 2]);
    assert!(!report(&books).is_kept());
    assert_eq!(books.report(&HashSet::from([1, 2]), &[]).lost, [1]);
}

#[test]
fn a_repeated_write_breaks_the_promise() {
    let mut books = books();
    books.written(0, "run_b", "webhook", 1);
    assert_eq!(report(&books).repeated_writes, 1);
    assert!(!report(&books).is_kept());
}

#[test]
fn a_second_first_run_breaks_the_promise() {
    let mut books = books();
    books.forwarded(0, "run_c", "webhook");
    assert_eq!(report(&books).second_first_runs, 1);
    assert!(!report(&books).is_kept());
}
