//! `rehook rehearse`

use console::style;
use indicatif::ProgressBar;
use rehook_model::api::{Rehearsal, RehearsalRequest};
use rehook_model::eligibility::Refusal;

use super::deploy;
use super::filter::{FilterArgs, as_flags, includable};
use crate::client::Client;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::say;
use crate::output::text::count;
use crate::views;

#[derive(clap::Args)]
pub struct Args {
    /// The hook whose runs to rehearse
    #[arg(long)]
    hook: String,
    /// Run the code in the folder instead of the deployed code
    #[arg(long)]
    draft: bool,
    /// The most runs to rehearse, oldest event first [default: 1000]
    #[arg(long)]
    limit: Option<usize>,
    /// Send the reads that the journal cannot answer
    #[arg(long)]
    live_reads: bool,
    /// Also take runs skipped as: already_replayed, superseded, outcome_unknown
    #[arg(long, value_name = "REASONS", value_delimiter = ',', value_parser = includable)]
    include: Vec<Refusal>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let request = RehearsalRequest {
        filter: args.filter.into_filter()?,
        code: match args.draft {
            true => Some(context.folder.draft(&args.hook).await?),
            false => None,
        },
        limit: args.limit,
        live_reads: args.live_reads,
        include: args.include,
    };
    let client = Client::connect(context).await?;
    if !args.draft {
        deploy::mention_undeployed(context, &client, &args.hook).await;
    }

    let spinner = ProgressBar::new_spinner().with_message("Rehearsing");
    spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    let path = ["hooks", &args.hook, "rehearsals"];
    let answer = client.post::<Rehearsal>(&path, &request).await;
    spinner.finish_and_clear();

    let answer = answer?;
    answer.show(|rehearsal| {
        views::rehearsal::report(&args.hook, &request, rehearsal);
        advise(context, &args.hook, &request, rehearsal);
    });
    Failure::unless(answer.value.outcomes.fails == 0)
}

fn advise(context: &Context, hook: &str, request: &RehearsalRequest, rehearsal: &Rehearsal) {
    if rehearsal.rehearsed == 0 {
        return;
    }
    let flags = as_flags(hook, &request.filter, &request.include);
    let suggest = |verb: &str, switches: &[(&str, bool)]| {
        let switches = switches.iter().filter(|(_, on)| *on).map(|(flag, _)| *flag);
        let words = flags.iter().map(String::as_str).chain(switches);
        let command = context.command([verb].into_iter().chain(words));
        say!("    {}", style(command).cyan());
    };
    let outcomes = rehearsal.outcomes;
    let changed = rehearsal.actions.changed;
    let is_draft = request.code.is_some();

    views::heading("Next");
    if outcomes.fails > 0 {
        let runs = count(outcomes.fails, "run");
        say!("  {runs} would fail. Fix the code, and rehearse it before you deploy:");
        let switches = [("--draft", true), ("--live-reads", request.live_reads)];
        suggest("rehearse", &switches);
    }
    if outcomes.unknown > 0 && !request.live_reads {
        say!("  Real replies to reads may settle the unknown outcomes:");
        suggest("rehearse", &[("--draft", is_draft), ("--live-reads", true)]);
    }
    if outcomes.fails == rehearsal.rehearsed {
        return;
    }
    let opening = if outcomes.fails > 0 { "Or, to" } else { "To" };
    say!("  {opening} send the new and changed actions, and none that has completed:");
    if is_draft {
        say!("    {}", style(context.command(["deploy"])).cyan());
    }
    let switches = [("--skip-completed", true), ("--allow-changed", changed > 0)];
    suggest("replay", &switches);
    if changed > 0 {
        say!(
            "  It needs --allow-changed because {} would go out a second time, with other content. Without it, those runs fail with action_changed.",
            count(changed, "completed write"),
        );
    }
}
