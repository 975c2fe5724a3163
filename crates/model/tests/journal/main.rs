//! The journal's promises, over random scripts, random outcomes and a crash at every point.
//!
//! The checks are in [`world`] and [`chain`]. `JOURNAL_SEEDS=1000..9000` tries other scripts.

mod chain;
mod pass;
mod sandbox;
mod script;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;

use rand::SeedableRng;
use rand::rngs::StdRng;

use self::chain::Chain;
use self::script::Script;

fn seeds() -> Range<u64> {
    let given = std::env::var("JOURNAL_SEEDS").unwrap_or_else(|_| "0..150".to_owned());
    let (from, to) = given.split_once("..").expect("a range");
    from.parse().expect("a number")..to.parse().expect("a number")
}

#[test]
fn no_write_is_repeated_or_skipped_wherever_the_server_crashes() {
    let (mut crashes, mut failures) = (0, Vec::new());
    for seed in seeds() {
        let script = Script::random(&mut StdRng::seed_from_u64(seed));
        let play = |crash_at| {
            catch_unwind(|| Chain::play(&script, seed, crash_at)).map_err(|panic| {
                let why = panic.downcast_ref::<String>().map_or("", String::as_str);
                format!(
                    "seed {seed}, crash at {crash_at:?}: {why}\n{:?}",
                    script.body
                )
            })
        };
        let played = play(None).and_then(|points| {
            crashes += points;
            (1..=points).try_for_each(|point| play(Some(point)).map(drop))
        });
        failures.extend(played.err());
    }
    println!("{} scripts, {crashes} crash points", seeds().count());
    // In place of shrinking, the shortest scripts are shown.
    failures.sort_by_key(String::len);
    let shortest = failures[..failures.len().min(5)].join("\n\n");
    assert!(
        failures.is_empty(),
        "{} scripts failed:\n{shortest}",
        failures.len()
    );
}
