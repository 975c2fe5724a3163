//! How long a store of 1,000,000 events in format 1 takes to serve again under this build.
//!
//! `REHOOK_BIN` names the released binary that fills the store, and `NEW_BIN` another build to upgrade it with.
//! `EVENTS` sets another number. With `REHOOK_TEST_POSTGRES` set it uses that server.

#![allow(clippy::unwrap_used)]

mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/harness/mod.rs"]
mod harness;
#[path = "large/history.rs"]
mod history;
#[allow(dead_code, reason = "the sweep uses the rest of it")]
#[path = "sweep/rig/mod.rs"]
mod rig;
#[path = "large/seed.rs"]
mod seed;

use std::env;
use std::process::Command;
use std::time::{Duration, Instant};

use self::figures::setting;
use self::harness::{Api, App, Database, Delivery, Running};
use self::rig::sink::Sink;

const PROMISE: Duration = Duration::from_secs(60);
const FORMAT_1: history::Tables = [
    ("runs", "id"),
    ("receipts", "event_id"),
    ("events", "id"),
    ("payloads", "event_id"),
    ("journal", "run_id"),
];

fn serve_with_new_build(app: &App) -> Running {
    let old = app.folder.command("serve --listen 127.0.0.1:0");
    let mut new =
        Command::new(env::var_os("NEW_BIN").unwrap_or(env!("CARGO_BIN_EXE_rehook").into()));
    new.args(old.get_args()).current_dir(&app.folder.path);
    new.envs(
        old.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    new.envs(app.postgres.as_ref().map(|it| ("REHOOK_DATABASE", &it.url)));
    Running::server(&mut new)
}

fn main() {
    assert!(
        env::var_os("REHOOK_BIN").is_some(),
        "set REHOOK_BIN to a binary of format 1"
    );
    let database = Database::at_hand();
    let sink = Sink::start();
    let mut app = App::serve(database, &seed::config(&sink), &[]);
    let stretches = seed::play(&app, &sink);
    app.stop();
    history::multiply(
        &app,
        FORMAT_1,
        &stretches,
        setting("EVENTS", 1_000_000) + 10_000,
    );
    app.restart();
    let runs = app.count("");
    app.kill();

    let began = Instant::now();
    let mut server = serve_with_new_build(&app);
    let printed = server.wait_for("/in/");
    assert!(printed.stderr.contains("upgrading the database"));
    let url = printed
        .stdout
        .split_whitespace()
        .find(|it| it.starts_with("http"));
    let api = Api::new(url.unwrap().to_owned(), app.token.clone());
    api.wait_for(&api.start(&Delivery::order(1)), "succeeded");
    let took = began.elapsed();

    assert_eq!(api.count(""), runs + 1);
    println!(
        "{database:?}: with {runs} runs, the first event was received and forwarded {took:.2?} after the start"
    );
    assert!(took < PROMISE);
}
