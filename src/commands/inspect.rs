//! `rehook inspect`

use std::collections::BTreeMap;

use rehook_model::api::Run;
use rehook_model::{EventId, RunId};

use super::subject::Subject;
use crate::client::records::Records;
use crate::context::Context;
use crate::failure::Result;
use crate::output::{self, say};
use crate::views::{self, Detail};

#[derive(clap::Args)]
pub struct Args {
    /// A run's id, an event's id, or the provider's id for an event
    id: Subject,
    /// Only this hook's runs of the event
    #[arg(long)]
    hook: Option<String>,
    /// Show headers, and bodies in whole
    #[arg(long)]
    full: bool,
    /// Print only the event's exact bytes, to save them for --data or a test of your own
    #[arg(long, conflicts_with_all = ["hook", "full", "json"])]
    body: bool,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let records = Records::open(context).await?;
    if args.body {
        let body = records.body(args.id.event_id(&records).await?).await?;
        views::event::body(&body);
        return Ok(());
    }
    if output::is_json() {
        output::json(&match &args.id {
            Subject::Run(id) => records.run(*id).await?.json,
            Subject::Event(id) => records.event(id).await?.json,
        });
        return Ok(());
    }

    let detail = Detail::from_flag(args.full);
    match &args.id {
        Subject::Run(id) => {
            let run = records.run(*id).await?.value;
            let event = show_event(&records, &run.event_id.to_string(), detail).await?;
            let mut chain = records.runs_of(event, Some(&run.hook)).await?;
            chain.retain(|other| other.latest_run_id == run.latest_run_id);
            views::run::chain(&chain, run.id);
            say!();
            views::run::details(&run, detail);
        }
        Subject::Event(id) => {
            let event = show_event(&records, id, detail).await?;
            let runs = records.runs_of(event, args.hook.as_deref()).await?;
            if runs.is_empty() {
                say!("\nNo hook has run on this event.");
            }
            for (latest, chain) in by_chain(runs) {
                views::run::chain(&chain, latest);
                say!();
                views::run::details(&records.run(latest).await?.value, detail);
            }
        }
    }
    Ok(())
}

async fn show_event(records: &Records, id: &str, detail: Detail) -> Result<EventId> {
    let event = records.event(id).await?.value;
    let body = match event.erased || event.expired {
        true => None,
        false => Some(records.body(event.id).await?),
    };
    views::event::details(&event, body.as_deref(), detail);
    Ok(event.id)
}

/// Each chain's runs, under the id of its latest.
fn by_chain(runs: Vec<Run>) -> BTreeMap<RunId, Vec<Run>> {
    let mut chains = BTreeMap::<RunId, Vec<Run>>::new();
    for run in runs {
        chains.entry(run.latest_run_id).or_default().push(run);
    }
    chains
}
