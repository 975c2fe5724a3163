//! A bulk replay or retry: preview, question, start.

use std::io::{self, IsTerminal};

use rehook_model::Rate;
use rehook_model::api::{Batch, BatchRequest, Preview};
use rehook_model::eligibility::Refusal;

use super::filter::{as_flags, includable};
use super::{batch, deploy};
use crate::client::Client;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::table::{Cell, Table};
use crate::output::text::count;
use crate::output::{self, say};
use crate::server::signals::Signals;
use crate::views;

#[derive(clap::Args)]
#[group(id = "bulk")]
#[command(next_help_heading = "For many runs")]
pub struct BulkArgs {
    /// Show the preview, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// The most runs to start, such as 10/s or 100/m
    #[arg(long)]
    rate: Option<Rate>,
    /// Also take runs skipped as: already_replayed, superseded, outcome_unknown
    #[arg(long, value_name = "REASONS", value_delimiter = ',', value_parser = includable)]
    include: Vec<Refusal>,
    /// Go on even if most runs fail
    #[arg(long)]
    no_pause_on_failures: bool,
}

pub async fn run(
    context: &Context,
    hook: Option<&str>,
    request: BatchRequest,
    args: BulkArgs,
    is_confirmed: bool,
) -> Result {
    let Some(hook) = hook else {
        return Err(Failure::usage(format!(
            "name a run or an event, or give --hook to {} all of a hook's runs that match; `{}` shows what has failed",
            request.mode,
            context.command(["errors"])
        )));
    };
    let request = BatchRequest {
        include: args.include,
        rate: args.rate,
        pause_on_failures: args.no_pause_on_failures.then_some(false),
        ..request
    };
    let client = Client::connect(context).await?;
    deploy::mention_undeployed(context, &client, hook).await;
    let path = ["hooks", hook, "batches", "preview"];
    let answer = client.post::<Preview>(&path, &request).await?;
    let preview = &answer.value;
    views::batch::preview(hook, &request, preview);
    if !preview.repeats.is_empty() {
        offer_alternatives(context, hook, &request);
    }
    if args.dry_run || preview.count == 0 {
        match preview.count {
            0 => say!("\nNothing to {}.", request.mode),
            _ => say!("\nThis was a dry run: nothing was started."),
        }
        answer.show(|_| {});
        return Ok(());
    }
    if !is_confirmed {
        let runs = count(preview.count, "run");
        let question = format!("{} {runs}?", views::batch::title(request.mode));
        confirm(&question, &format!("{} {runs}", request.mode))?;
    }

    let request = BatchRequest {
        as_of: Some(preview.as_of),
        count: Some(preview.count),
        ..request
    };
    // From here on a batch may exist, and Ctrl-C has to say so.
    let signals = Signals::listen()?;
    let path = ["hooks", hook, "batches"];
    let started = client.post::<Batch>(&path, &request).await?;
    say!("\nStarted {}.", started.value.id);
    batch::watch(context, &client, started, signals).await
}

fn offer_alternatives(context: &Context, hook: &str, request: &BatchRequest) {
    let flags = as_flags(hook, &request.filter, &request.include);
    let command = |verb, extra: Option<&'static str>| {
        let flags = flags.iter().map(String::as_str);
        Cell::new(context.command([verb].into_iter().chain(flags).chain(extra)))
    };
    say!("To send only what has not completed:");
    let mut table = Table::indented();
    let replay = command("replay", Some("--skip-completed"));
    table.row([Cell::dim("in new runs"), replay]);
    table.row([Cell::dim("in the same runs"), command("retry", None)]);
    table.print();
}

/// Asks a yes-or-no question on the terminal. `action` reads like "retry 3 runs".
pub fn confirm(question: &str, action: &str) -> Result {
    if !io::stdin().is_terminal() {
        return Err(Failure::usage(format!(
            "nothing was started, as there is no terminal to ask on; add --yes to {action}"
        )));
    }
    output::prompt(&format!("\n{question} [y/N] "));
    let reply = io::stdin().lines().next().and_then(|line| line.ok());
    match reply.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => {
            say!("Nothing was started.");
            Err(Failure::Shown)
        }
    }
}
