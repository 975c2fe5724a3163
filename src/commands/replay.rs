//! `rehook replay`

use std::io::{self, IsTerminal};

use rehook_model::api::{BatchRequest, Event, Json, Preview, ReplayRequest, Run};
use rehook_model::eligibility::Refusal;
use rehook_model::{Filter, Mode, RunId};
use serde::Serialize;
use serde_json::value::to_raw_value;

use super::bulk::{self, BulkArgs};
use super::deploy;
use super::filter::FilterArgs;
use super::subject::{Chosen, Subject};
use crate::client::records::Records;
use crate::client::{Answer, http};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::table::Table;
use crate::output::{self, note, say};
use crate::views;

/// A flag for one run must exclude these itself: `requires = "id"` is waived once they rule `id` out.
const BULK: [&str; 2] = ["bulk", "filters"];

#[derive(clap::Args)]
pub struct Args {
    /// A run, or an event for its latest run. Without it, all runs of --hook that match the filters
    #[arg(conflicts_with_all = BULK)]
    id: Option<Subject>,
    /// The hook whose runs to replay; with an event, which one, if several ran
    #[arg(long)]
    hook: Option<String>,
    /// Show the source run, type and data, and send nothing. Needs no server
    #[arg(long, requires = "id", conflicts_with_all = BULK)]
    print: bool,
    /// The Rehook server to replay on
    #[arg(long, value_name = "URL")]
    forward: Option<String>,
    /// Replay a run that is not its chain's latest
    #[arg(long, requires = "id", conflicts_with_all = BULK)]
    force: bool,
    /// Do not send again the writes that the chain has completed
    #[arg(long)]
    skip_completed: bool,
    /// With --skip-completed, send a completed write again if its content has changed
    #[arg(long, requires = "skip_completed")]
    allow_changed: bool,
    /// Wait for the new run, and fail unless it succeeds
    #[arg(long)]
    wait: bool,
    /// Start without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    bulk: BulkArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub async fn run(mut context: Context, args: Args) -> Result {
    if let Some(url) = &args.forward {
        context.url = Some(http::parse_url("--forward", url)?);
    }
    let Some(subject) = args.id else {
        let request = BatchRequest {
            filter: args.filter.into_filter()?,
            mode: Mode::Replay,
            skip_completed: args.skip_completed,
            allow_changed: args.allow_changed,
            ..BatchRequest::default()
        };
        return bulk::run(&context, args.hook.as_deref(), request, args.bulk, args.yes).await;
    };
    let hook = args.hook.as_deref();
    if args.print {
        return print(&context, &subject, hook).await;
    }
    let request = ReplayRequest {
        force: args.force,
        skip_completed: args.skip_completed,
        allow_changed: args.allow_changed,
    };
    let chosen = subject.choose(&context, hook, "replay").await?;
    deploy::mention_undeployed(&context, &chosen.client, &chosen.run.hook).await;
    if !args.skip_completed {
        announce_repeats(&context, &chosen, args.yes).await?;
    }
    chosen.act(&context, &request, args.wait).await
}

/// Says what would happen twice, and asks if there is a person to ask.
async fn announce_repeats(context: &Context, chosen: &Chosen, is_confirmed: bool) -> Result {
    let Chosen { client, run, .. } = chosen;
    let overridable = Refusal::ALL.iter().filter(|it| it.can_be_included());
    let request = BatchRequest {
        filter: Filter {
            first_run: Some(run.id),
            last_run: Some(run.id),
            ..Filter::default()
        },
        include: overridable.copied().collect(),
        ..BatchRequest::default()
    };
    let path = ["hooks", &run.hook, "batches", "preview"];
    let preview = match client.post::<Preview>(&path, &request).await {
        Ok(preview) => preview.value,
        // If the preview is refused, the replay is refused too, and its answer says why.
        Err(Failure::Refused { .. }) => return Ok(()),
        Err(failure) => return Err(failure),
    };
    let Some(warning) = views::batch::repeats(&preview) else {
        return Ok(());
    };
    note!("{warning}");
    // A program that reads the output may have passed its own terminal on, and would wait for ever.
    let is_watched =
        io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal();
    if is_confirmed || output::is_json() || !is_watched {
        return Ok(());
    }
    let instead = context.command(["replay", &run.id.to_string(), "--skip-completed"]);
    say!("To send only what has not completed: {instead}");
    bulk::confirm("Replay it all?", "replay it")
}

/// What `--print --json` prints. No one answer of the API holds all of it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Printed<'a> {
    source_run_id: Option<RunId>,
    #[serde(rename = "type")]
    event_type: &'a str,
    event: &'a Event,
    /// The body if it is JSON, a string if it is other text, and otherwise null.
    data: Option<Json>,
}

async fn print(context: &Context, subject: &Subject, hook: Option<&str>) -> Result {
    let records = Records::open(context).await?;
    let run = subject.run(&records, hook).await?;
    let event_id = match &run {
        Some(run) => run.event_id,
        None => subject.event_id(&records).await?,
    };
    let event = records.event(&event_id.to_string()).await?.value;
    let body = records.body(event_id).await?;

    let as_json = |text| serde_json::from_str(text).or_else(|_| to_raw_value(text));
    let printed = Printed {
        source_run_id: run.as_ref().map(|run| run.id),
        event_type: &event.event_type,
        event: &event,
        data: str::from_utf8(&body).ok().and_then(|it| as_json(it).ok()),
    };
    Answer::of(printed)?.show(|_| show(run.as_ref(), &event, &body));
    Ok(())
}

fn show(run: Option<&Run>, event: &Event, body: &[u8]) {
    let source = run.map(|run| format!("{} ({}, {})", run.id, run.hook, run.status));
    let mut fields = Table::default();
    fields.field("source run", source.or(Some("none".to_owned())));
    fields.field("event", Some(event.id));
    fields.field("type", Some(&event.event_type));
    fields.print();
    say!("{}", console::style("data:").dim());
    views::event::body(body);
    if !io::stdout().is_terminal() && !body.ends_with(b"\n") {
        say!();
    }
}
