//! `rehook retry` and `rehook cancel`

use rehook_model::Mode;
use rehook_model::api::{BatchRequest, RetryRequest};

use super::bulk::{self, BulkArgs};
use super::deploy;
use super::filter::FilterArgs;
use super::subject::Subject;
use crate::context::Context;
use crate::failure::Result;

#[derive(clap::Args)]
pub struct Args {
    /// A run, or an event for its latest run. Without it, all runs of --hook that match the filters
    #[arg(conflicts_with_all = ["bulk", "filters"])]
    id: Option<Subject>,
    /// The hook whose runs to retry; with an event, which one, if several ran
    #[arg(long)]
    hook: Option<String>,
    /// Send a completed write again if its content has changed
    #[arg(long)]
    allow_changed: bool,
    /// Wait for the attempt, and fail unless the run succeeds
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

pub async fn run(context: &Context, args: Args) -> Result {
    let allow_changed = args.allow_changed;
    let hook = args.hook.as_deref();
    if let Some(subject) = args.id {
        let chosen = subject.choose(context, hook, "retry").await?;
        deploy::mention_undeployed(context, &chosen.client, &chosen.run.hook).await;
        let request = RetryRequest { allow_changed };
        return chosen.act(context, &request, args.wait).await;
    }
    let request = BatchRequest {
        filter: args.filter.into_filter()?,
        mode: Mode::Retry,
        allow_changed,
        ..BatchRequest::default()
    };
    bulk::run(context, hook, request, args.bulk, args.yes).await
}

#[derive(clap::Args)]
pub struct CancelArgs {
    /// A run, or an event for its latest run
    id: Subject,
    /// With an event, which hook's run, if several ran
    #[arg(long)]
    hook: Option<String>,
}

pub async fn cancel(context: &Context, args: CancelArgs) -> Result {
    let hook = args.hook.as_deref();
    let chosen = args.id.choose(context, hook, "cancel").await?;
    chosen.act(context, &serde_json::json!({}), false).await
}
