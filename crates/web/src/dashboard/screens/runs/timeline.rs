//! A run's attempts, steps and actions in one order, and in pages that stay light.

use std::collections::HashMap;

use rehook_model::RunError;
use rehook_model::api::{Action, Attempt, Run, Step};

const MOST_ROWS: usize = 200;
const MOST_BYTES: usize = 1_000_000;

/// A step or an action has its position in its list, which stays the same as the run goes on.
#[derive(Clone, Copy)]
pub(super) enum Row<'a> {
    Attempt(&'a Attempt),
    Step(usize, &'a Step),
    /// The flag says whether the action's step is listed above it. A step that was entered again is listed only in its last attempt.
    Action(usize, &'a Action, bool),
    /// An attempt's error, where it is not the run's own.
    Error(u32, &'a RunError),
}

impl Row<'_> {
    fn attempt(&self) -> u32 {
        match self {
            Self::Attempt(attempt) => attempt.number,
            Self::Step(_, step) => step.attempt,
            Self::Action(_, action, _) => action.attempt,
            Self::Error(attempt, _) => *attempt,
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Attempt(_) | Self::Error(..) => 0,
            Self::Step(_, step) => step.output.as_ref().map_or(0, |it| it.get().len()),
            Self::Action(_, action, _) => {
                action.request.body.len() + action.reply.as_ref().map_or(0, |it| it.body.len())
            }
        }
    }
}

/// Actions keep their recorded order, and each step comes before its own. Times alone would not do: many rows
/// share a millisecond, and a reused action has the time of the run that sent it.
pub(super) fn rows(run: &Run) -> Vec<Row<'_>> {
    let mut steps: Vec<_> = run.steps.iter().flatten().enumerate().collect();
    steps.sort_by_key(|(_, step)| (step.attempt, step.started_at));
    let positions: HashMap<_, _> = (steps.iter().enumerate())
        .map(|(position, (_, step))| ((step.attempt, &step.name), position))
        .collect();
    let step_row = |&(index, step)| Row::Step(index, step);
    let mut rows: Vec<_> = run.attempts.iter().flatten().map(Row::Attempt).collect();
    let mut listed = 0;
    for (index, action) in run.actions.iter().flatten().enumerate() {
        let start = (action.attempt, action.started_at);
        let earlier = steps.partition_point(|(_, step)| (step.attempt, step.started_at) < start);
        let own = (action.step.as_ref()).and_then(|name| positions.get(&(action.attempt, name)));
        let due = own.map_or(earlier, |position| position + 1).max(listed);
        rows.extend(steps[listed..due].iter().map(step_row));
        rows.push(Row::Action(index, action, own.is_some()));
        listed = due;
    }
    rows.extend(steps[listed..].iter().map(step_row));
    for attempt in run.attempts.iter().flatten() {
        let is_other = attempt.error != run.error;
        let error = attempt.error.as_ref().filter(|_| is_other);
        rows.extend(error.map(|error| Row::Error(attempt.number, error)));
    }
    rows.sort_by_key(Row::attempt);
    rows
}

pub(super) fn pages(rows: Vec<Row<'_>>) -> Vec<Vec<Row<'_>>> {
    let mut pages = Vec::new();
    let mut page = Vec::new();
    let mut bytes = 0;
    for row in rows {
        if page.len() == MOST_ROWS || bytes > MOST_BYTES {
            pages.push(std::mem::take(&mut page));
            bytes = 0;
        }
        bytes += row.bytes();
        page.push(row);
    }
    pages.push(page);
    pages
}
