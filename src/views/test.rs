//! The Tester's result.

use console::style;
use rehook_model::api::{RehearsalOutcome, RehearsedRun};
use rehook_wording::prelude::*;

use super::{Detail, diff, heading, journal};
use crate::output::say;
use crate::output::text::one_line;

pub fn result(run: &RehearsedRun, is_live: bool, detail: Detail) {
    let verdict = match run.outcome {
        RehearsalOutcome::Passes => style("The hook passes.").green(),
        RehearsalOutcome::Fails => style("The hook fails.").red(),
        RehearsalOutcome::Unknown => style("The outcome is unknown.").yellow(),
    };
    match run.run_id.filter(|_| is_live) {
        Some(id) => say!("{verdict} This was a real run: {id}"),
        None => say!("{verdict} No write was sent."),
    }
    if run.outcome == RehearsalOutcome::Unknown && !is_live {
        say!(
            "It threw after an action got a placeholder for its reply. --live-reads sends reads, and --live sends everything."
        );
    }
    let failures = run.failed_before();
    if !failures.is_empty() {
        heading("The same request failed before");
        for error in failures {
            say!("  {}", style(one_line(error)).yellow());
        }
        say!("  {}", RehearsedRun::ASSUMES_SUCCESS);
    }
    if let Some(error) = &run.error {
        heading("Error");
        journal::error(2, error);
    }
    journal::steps(&run.steps);
    if !run.actions.is_empty() {
        heading("Actions");
    }
    for rehearsed in &run.actions {
        let change = (!is_live).then_some(rehearsed.change);
        journal::action_line(&rehearsed.action, change, false);
        match &rehearsed.diff {
            Some(unified) => diff::print(4, unified, detail),
            None => journal::exchange(&rehearsed.action, detail),
        }
    }
    journal::logs(&run.logs, false);
    journal::output(run.output.as_deref(), detail);
}
