//! What an operator relies on: overload, connections, readiness, metrics and the log.

mod connections;
mod log;
mod metrics;
mod overload;
mod readiness;

use std::any::Any;

use crate::harness::{Api, App, Running};

/// Keeps the server from storing deliveries or claiming runs, until the result is dropped.
fn block_writes(app: &App, postgres_tables: &str) -> Box<dyn Any> {
    if let Some(database) = &app.postgres {
        let mut client = database.connect();
        let lock = format!("BEGIN; LOCK TABLE {postgres_tables} IN EXCLUSIVE MODE");
        client.batch_execute(&lock).unwrap();
        return Box::new(client);
    }
    let connection = rusqlite::Connection::open(app.sqlite_file()).unwrap();
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    Box::new(connection)
}

/// Serves the app's folder again, on SQLite, with these flags and variables.
fn serve_with(app: &mut App, flags: &str, variables: &[(&str, &str)]) -> (Running, Api) {
    app.stop();
    let words = format!("serve --listen 127.0.0.1:0 {flags}");
    let mut command = app.folder.command(words.trim());
    let server = Running::server(command.envs(variables.iter().copied()));
    (server, Api::new(app.folder.server_url(), app.token.clone()))
}

/// The value of the series with exactly this name and these labels.
fn metric(api: &Api, series: &str) -> Option<f64> {
    let answer = api.get("/metrics");
    assert_eq!(answer.status, 200);
    let text = std::str::from_utf8(&answer.body).unwrap();
    let prefix = format!("rehook_{series} ");
    text.lines()
        .find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
}
