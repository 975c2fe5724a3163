//! A rehearsal's report.

use console::{Style, style};
use rehook_model::api::{Change, Rehearsal, RehearsalOutcome, RehearsalRequest, RehearsedRun};
use rehook_wording::prelude::*;
use rehook_wording::rehearsal::Finding;

use super::{Detail, batch, body, diff, heading, journal, more};
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{LOCAL_ZONE, count, excerpt, number, one_line};

const MOST_GROUPS: usize = 8;

pub fn report(hook: &str, request: &RehearsalRequest, rehearsal: &Rehearsal) {
    scope(hook, request, rehearsal);
    if rehearsal.rehearsed == 0 {
        return say!("\nNothing to rehearse.");
    }
    outcomes(rehearsal);
    failed_before(rehearsal);
    action_counts(rehearsal);
    causes("Failures, by cause", rehearsal, RehearsalOutcome::Fails);
    let title = "Unknown outcomes, by cause";
    causes(title, rehearsal, RehearsalOutcome::Unknown);
    let title = "Changed writes, as sent before (-) and now (+)";
    writes(title, rehearsal, Change::Changed);
    writes("New writes", rehearsal, Change::New);
    let title = "Dropped writes, which the code no longer makes";
    writes(title, rehearsal, Change::Dropped);
}

fn scope(hook: &str, request: &RehearsalRequest, rehearsal: &Rehearsal) {
    let code = match request.code {
        Some(_) => "the folder's",
        None => "the deployed",
    };
    let sent = match request.live_reads {
        true => "Only reads were sent.",
        false => "Nothing was sent.",
    };
    let runs = request.filter.in_words(&LOCAL_ZONE);
    let title = format!("Rehearsal of {hook}: {runs}");
    say!("{}", style(one_line(&title)).bold());
    say!("It ran {code} code. {sent}\n");

    let mut table = Table::indented();
    table.row([Cell::count(rehearsal.matched), Cell::new("match")]);
    table.row([Cell::count(rehearsal.rehearsed), Cell::new("rehearsed")]);
    batch::skip_rows(&mut table, &rehearsal.skipped);
    if rehearsal.left_out() > 0 {
        let rest = Cell::count(rehearsal.left_out());
        let why = Cell::dim("over --limit, but a replay takes them");
        table.row([rest, Cell::new("not rehearsed"), why]);
    }
    table.print();
}

fn outcomes(rehearsal: &Rehearsal) {
    heading("Outcomes");
    let outcomes = rehearsal.outcomes;
    let mut table = Table::indented();
    let unknown = "threw after a placeholder stood in for a reply";
    for (runs, word, style, meaning) in [
        (outcomes.passes, "pass", Style::new().green(), ""),
        (outcomes.fails, "fail", Style::new().red(), ""),
        (outcomes.unknown, "unknown", Style::new().yellow(), unknown),
    ] {
        let count = Cell::count(runs);
        match runs {
            0 => table.row([count, Cell::dim(word)]),
            _ => table.row([count, Cell::styled(word, style), Cell::dim(meaning)]),
        }
    }
    table.print();
}

fn failed_before(rehearsal: &Rehearsal) {
    let groups = rehearsal.failed_before();
    let title = "The same request failed before";
    each_group(title, &groups, "cause", |group| {
        let line = format!("{} × {}", number(group.count), group.example);
        let line = style(excerpt(&line, 200)).yellow();
        say!("  {line}  {}", example(group.run));
    });
    if !groups.is_empty() {
        say!("  {}", RehearsedRun::ASSUMES_SUCCESS);
    }
}

fn action_counts(rehearsal: &Rehearsal) {
    heading("Actions");
    let counts = rehearsal.actions;
    let mut table = Table::indented();
    for (total, change) in [
        (counts.same, Change::Same),
        (counts.changed, Change::Changed),
        (counts.new, Change::New),
        (counts.dropped, Change::Dropped),
    ] {
        let targets = excerpt(&rehearsal.targets_in_words(change), 160);
        table.row(match total {
            0 => vec![Cell::count(0), Cell::dim(change)],
            _ => vec![
                Cell::count(total),
                Cell::styled(change, journal::change_style(change)),
                Cell::dim(change.in_words()),
                Cell::new(targets),
            ],
        });
    }
    table.print();
}

fn causes(title: &str, rehearsal: &Rehearsal, outcome: RehearsalOutcome) {
    let groups = rehearsal.causes(outcome);
    each_group(title, &groups, "cause", |group| {
        let runs = style(count(group.count, "run")).bold();
        say!("  {runs}  {}", example(group.run));
        journal::error(4, group.example);
    });
}

fn writes(title: &str, rehearsal: &Rehearsal, change: Change) {
    let groups = rehearsal.writes(change);
    each_group(title, &groups, "kind", |group| {
        let request = &group.example.action.request;
        let times = number(group.count);
        let line = format!("{times} × {} {}", request.method, request.url);
        let line = style(excerpt(&line, 120)).bold();
        say!("  {line}  {}", example(group.run));
        match &group.example.diff {
            Some(unified) => diff::print(4, unified, Detail::Brief),
            None => body(4, request.body.as_bytes(), Detail::Brief),
        }
    });
}

fn each_group<T>(
    title: &str,
    groups: &[Finding<'_, T>],
    noun: &str,
    show: impl Fn(&Finding<'_, T>),
) {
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
    let text = match &run.resource_id {
        Some(resource) => format!("as in {id}, resource {resource}"),
        None => format!("as in {id}"),
    };
    style(one_line(&text)).dim().to_string()
}
