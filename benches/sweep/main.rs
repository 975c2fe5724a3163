//! Times each feature through the API, the command line and the dashboard, small against large.
//!
//! Arguments choose parts and a database: `cargo bench --bench sweep -- bodies hooks sqlite`. It runs on PostgreSQL
//! too if `REHOOK_TEST_POSTGRES` names a server, and `REHOOK_BIN` names another build to measure.

#![allow(clippy::unwrap_used)]

#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../../tests/it/harness/mod.rs"]
mod harness;
mod parts;
#[allow(dead_code, reason = "another benchmark uses the rest of it")]
mod rig;
mod table;

use std::env;
use std::process::ExitCode;

use self::harness::Database;
use self::parts::PARTS;

const DATABASES: [(&str, Database); 2] = [
    ("sqlite", Database::Sqlite),
    ("postgres", Database::Postgres),
];

/// Those that are named, if any is.
fn chosen<T: Copy>(all: &[(&'static str, T)], names: &[String]) -> Option<Vec<(&'static str, T)>> {
    let named = all
        .iter()
        .filter(|it| names.iter().any(|name| name == it.0));
    Some(named.copied().collect::<Vec<_>>()).filter(|it| !it.is_empty())
}

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let names: Vec<_> = env::args().skip(1).filter(|it| it != "--bench").collect();
    let known = [&PARTS.map(|it| it.0)[..], &DATABASES.map(|it| it.0)].concat();
    if let Some(name) = names.iter().find(|it| !known.contains(&it.as_str())) {
        eprintln!("There is no {name:?}. Choose from: {}", known.join(" "));
        return ExitCode::from(2);
    }
    let at_hand = match env::var_os("REHOOK_TEST_POSTGRES") {
        Some(_) => &DATABASES[..],
        None => &DATABASES[..1],
    };
    let mut missed = 0;
    for (_, database) in chosen(&DATABASES, &names).unwrap_or(at_hand.to_vec()) {
        println!("\n==== {database:?}");
        for (_, measure) in chosen(&PARTS, &names).unwrap_or(PARTS.to_vec()) {
            missed += measure(database).print();
        }
    }
    println!("\nTargets missed: {missed}");
    ExitCode::SUCCESS
}
