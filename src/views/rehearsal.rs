//! A rehearsal's report: a thousand runs, told as the few things that happen in them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use console::{Style, style};
use rehook_model::api::{
    Change, Rehearsal, RehearsalOutcome, RehearsalRequest, RehearsedAction, RehearsedRun,
};

use super::{Detail, batch, body, diff, heading, journal, more};
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{LOCAL_ZONE, count, excerpt, number, one_line};

const MOST_GROUPS: usize = 8;

/// An action, with the run that it is in.
type Occurrence<'a> = (&'a RehearsedRun, &'a RehearsedAction);

pub fn report(hook: &str, request: &RehearsalRequest, rehearsal: &Rehearsal) {
    scope(hook, request, rehearsal);
    if rehearsal.rehearsed == 0 {
        return say!("\nNothing to rehearse.");
    }
    outcomes(rehearsal);
    action_counts(rehearsal);
    causes("Failures, by cause", rehearsal, RehearsalOutcome::Fails);
    causes(
        "Unknown outcomes, by cause",
        rehearsal,
        RehearsalOutcome::Unknown,
    );
    writes(
        "Changed writes, as sent before (-) and now (+)",
        rehearsal,
        Change::Changed,
    );
    writes("New writes", rehearsal, Change::New);
    writes(
        "Dropped writes, which the code no longer makes",
        rehearsal,
        Change::Dropped,
    );
}

fn scope(hook: &str, request: &RehearsalRequest, rehearsal: &Rehearsal) {
    let code = if request.code.is_some() {
        "the folder's"
    } else {
        "the deployed"
    };
    let sent = if request.live_reads {
        "Only reads were sent."
    } else {
        "Nothing was sent."
    };
    let title = format!(
        "Rehearsal of {hook}: {}",
        request.filter.in_words(&LOCAL_ZONE)
    );
    say!("{}", style(one_line(&title)).bold());
    say!("It ran {code} code. {sent}\n");

    let mut table = Table::indented();
    table.row([Cell::count(rehearsal.matched), Cell::new("match")]);
    table.row([Cell::count(rehearsal.rehearsed), Cell::new("rehearsed")]);
    batch::skip_rows(&mut table, &rehearsal.skipped);
    let accounted = rehearsal.rehearsed + rehearsal.skipped.values().sum::<u64>();
    if rehearsal.matched > accounted {
        let rest = Cell::count(rehearsal.matched - accounted);
        table.row([
            rest,
            Cell::new("not rehearsed"),
            Cell::dim("over --limit, but a replay takes them"),
        ]);
    }
    table.print();
}

fn outcomes(rehearsal: &Rehearsal) {
    heading("Outcomes");
    let outcomes = rehearsal.outcomes;
    let mut table = Table::indented();
    for (runs, word, style, meaning) in [
        (outcomes.passes, "pass", Style::new().green(), ""),
        (outcomes.fails, "fail", Style::new().red(), ""),
        (
            outcomes.unknown,
            "unknown",
            Style::new().yellow(),
            "threw after a placeholder stood in for a reply",
        ),
    ] {
        table.row(match runs {
            0 => vec![Cell::count(0), Cell::dim(word)],
            _ => vec![
                Cell::count(runs),
                Cell::styled(word, style),
                Cell::dim(meaning),
            ],
        });
    }
    table.print();
}

fn action_counts(rehearsal: &Rehearsal) {
    heading("Actions");
    let counts = rehearsal.actions;
    let mut table = Table::indented();
    for (total, change, meaning) in [
        (counts.same, Change::Same, "completed before"),
        (
            counts.changed,
            Change::Changed,
            "completed before, with other content",
        ),
        (counts.new, Change::New, "not completed before"),
        (
            counts.dropped,
            Change::Dropped,
            "completed before, and no longer made",
        ),
    ] {
        let by_target = grouped(occurrences(rehearsal, change), |(_, rehearsed)| {
            target(rehearsed)
        });
        let targets = by_target.iter().map(|group| {
            let action = &group[0].1.action;
            batch::actions_in_words(group.len() as u64, action.kind, &action.target)
        });
        let targets = excerpt(&targets.collect::<Vec<_>>().join(", "), 160);
        table.row(match total {
            0 => vec![Cell::count(0), Cell::dim(change)],
            _ => vec![
                Cell::count(total),
                Cell::styled(change, journal::change_style(change)),
                Cell::dim(meaning),
                Cell::new(targets),
            ],
        });
    }
    table.print();
}

fn causes(title: &str, rehearsal: &Rehearsal, outcome: RehearsalOutcome) {
    let runs = rehearsal.runs.iter().filter(|run| run.outcome == outcome);
    let errors = runs.filter_map(|run| Some((run, run.error.as_ref()?)));
    let groups = grouped(errors, |(_, error)| error.group());
    each_group(title, &groups, "cause", |group| {
        let (run, error) = group[0];
        say!(
            "  {}  {}",
            style(count(group.len() as u64, "run")).bold(),
            example(run)
        );
        journal::error(4, error);
    });
}

fn writes(title: &str, rehearsal: &Rehearsal, change: Change) {
    let writes = occurrences(rehearsal, change).filter(|(_, rehearsed)| rehearsed.action.write);
    let groups = grouped(writes, |(_, rehearsed)| {
        (
            target(rehearsed),
            rehearsed.diff.as_deref().map(diff::shape),
        )
    });
    each_group(title, &groups, "kind", |group| {
        let (run, rehearsed) = group[0];
        let request = &rehearsed.action.request;
        let line = format!(
            "{} × {} {}",
            number(group.len() as u64),
            request.method,
            request.url
        );
        say!("  {}  {}", style(excerpt(&line, 120)).bold(), example(run));
        match &rehearsed.diff {
            Some(unified) => diff::print(4, unified, Detail::Brief),
            None => body(4, request.body.as_bytes(), Detail::Brief),
        }
    });
}

fn occurrences(rehearsal: &Rehearsal, change: Change) -> impl Iterator<Item = Occurrence<'_>> {
    let runs = rehearsal.runs.iter();
    runs.flat_map(|run| run.actions.iter().map(move |action| (run, action)))
        .filter(move |(_, action)| action.change == change)
}

fn target(rehearsed: &RehearsedAction) -> impl Ord + use<> {
    (rehearsed.action.kind, rehearsed.action.target.clone())
}

/// Groups that are never empty, the largest first.
fn grouped<T, K: Ord>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    let mut groups: Vec<Vec<T>> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.len()));
    groups
}

fn each_group<T>(title: &str, groups: &[Vec<T>], noun: &str, show: impl Fn(&[T])) {
    for (index, group) in groups.iter().take(MOST_GROUPS).enumerate() {
        match index {
            0 => heading(title),
            _ => say!(),
        }
        show(group);
    }
    more(2, groups.len().saturating_sub(MOST_GROUPS), noun);
}

fn example(run: &RehearsedRun) -> String {
    let id = run.run_id.map(|id| id.to_string()).unwrap_or_default();
    let resource = run
        .resource_id
        .as_ref()
        .map(|id| format!(", resource {id}"));
    let text = format!("as in {id}{}", resource.unwrap_or_default());
    style(one_line(&text)).dim().to_string()
}
