//! Hooks, sources and accounts that are made and changed through the API.

mod credentials;
mod hooks;
mod sources;
mod switches;
mod tenants;
mod trust;

use crate::harness::{Answer, App, text};

/// A script that gives the value of `expression`.
fn code(expression: &str) -> String {
    format!("export default async (event: any, ctx: any) => {expression};")
}

#[track_caller]
fn says(answer: &Answer, status: u16, code: &str, cause: &str) {
    let problem = answer.problem(status, code);
    assert!(
        text(&problem["detail"]).contains(cause),
        "no {cause:?} in {problem}"
    );
}

/// `secret` is in none of these answers, nor in the audit log, nor in the database.
#[track_caller]
fn assert_hides(app: &App, secret: &str, paths: &[&str]) {
    for path in paths.iter().chain(&["/api/audit"]) {
        let answer = app.get(path).ok().to_string();
        assert!(!answer.contains(secret), "{path}: {answer}");
    }
    assert!(!String::from_utf8_lossy(&app.stored_bytes()).contains(secret));
}
