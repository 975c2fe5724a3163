//! `rehook reconcile`

use rehook_model::Time;
use rehook_model::api::{JobState, ReconcileRequest, Reconciliation};

use super::filter::{end_time, start_time};
use crate::client::Client;
use crate::client::pauses::Pauses;
use crate::context::Context;
use crate::failure::Result;
use crate::output::say;
use crate::output::text::{count, number, one_line, time};

const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    source: String,
    /// The window's start: 2026-10-18, "2026-10-18 09:00", RFC 3339, or an age such as 3h [default: where each type is complete through]
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    from: Option<Time>,
    /// The window's end; a date includes that day [default: now, less the source's settle]
    #[arg(long, value_name = "TIME", value_parser = end_time)]
    to: Option<Time>,
    /// Only these types [default: those of the schedule]
    #[arg(long = "type", alias = "types", value_name = "TYPE")]
    #[arg(value_delimiter = ',')]
    types: Vec<String>,
    /// Only this shop, or other account
    #[arg(long)]
    account: Option<String>,
    /// Count the gaps, and recover none
    #[arg(long)]
    dry_run: bool,
    /// Allow a window that begins before the account was first seen
    #[arg(long, requires = "from")]
    backfill: bool,
    /// The resources or events that the app already has
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    known_ids: Vec<String>,
}

/// Waits for the end. The reconciliation goes on if this command is stopped.
pub async fn run(context: &Context, args: Args) -> Result {
    let request = ReconcileRequest {
        from: args.from,
        to: args.to,
        types: args.types,
        account: args.account,
        dry_run: args.dry_run,
        backfill: args.backfill,
        known_ids: args.known_ids,
    };
    let client = Client::connect(context).await?;
    let path = ["sources", &args.source, "reconciliations"];
    let mut answer = client.post::<Reconciliation>(&path, &request).await?;
    let id = answer.value.id.to_string();
    let mut pauses = Pauses::default();
    while answer.value.state == JobState::Running {
        pauses.wait().await;
        answer = client.get(&["reconciliations", &id]).await?;
    }
    answer.show(print);
    if answer.value.state == JobState::Failed {
        return Err(format!("{id} failed; remove the cause, and run this again").into());
    }
    Ok(())
}

fn print(report: &Reconciliation) {
    let id = report.id;
    let to = time(report.to);
    let checked = count(report.checked, "record");
    let gaps = count(report.gaps, "gap");
    let recovered = match report.dry_run {
        true => "none, as this was a dry run".to_owned(),
        false => number(report.recovered),
    };
    say!("{id} checked {checked} up to {to}, found {gaps} and recovered {recovered}.");
    let errors = report.errors.iter().map(|it| match &it.event_type {
        Some(event_type) => format!("{}, {event_type}: {}", it.account, it.message),
        None => format!("{}: {}", it.account, it.message),
    });
    let findings = report.subscriptions.iter();
    let findings = findings.map(|it| format!("{}: {}", it.account, it.message));
    let lines: Vec<_> = errors.chain(findings).collect();
    for line in lines.iter().take(MOST_LISTED) {
        say!("  {}", one_line(line));
    }
    if lines.len() > MOST_LISTED {
        let rest = number((lines.len() - MOST_LISTED) as u64);
        say!("  and {rest} more, which --json lists");
    }
}
