//! The README's first command.

use std::process::Command;

use crate::harness::Outcome;

#[test]
fn the_tour_ends_with_a_replay_that_succeeds() {
    let mut tour = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/tour"));
    Outcome::of(tour.env("REHOOK_BIN", env!("CARGO_BIN_EXE_rehook")))
        .succeeds()
        .says("failed")
        .says("replayed from:")
        .says("Portland");
}
