//! The promises under faults, each checked against a ledger. `benches/faults.rs` runs the same trials at length.

mod audit;
mod disk;
mod faulty_disk;
#[allow(dead_code, reason = "the benchmarks use the rest of it")]
pub mod ledger;
mod lost_replies;
mod machine;
#[allow(dead_code, reason = "the benchmark uses the rest of it")]
mod trials;
