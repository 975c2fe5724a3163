//! `rehook test`

use std::path::PathBuf;

use rehook_model::api::{Hook, Json, Page, RehearsalOutcome, RehearsedRun, Source, TestRequest};
use rehook_model::config::SourceConfig;
use serde_json::json;

use super::{deploy, payload};
use crate::client::Client;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::views::{self, Detail};

#[derive(clap::Args)]
pub struct Args {
    /// The hook to try
    hook: String,
    /// The event's type [default: the hook's first topic]
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// A JSON file for event.data; - is standard input [default: the provider's sample]
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// The account that the data belongs to, where the source has several
    #[arg(long)]
    account: Option<String>,
    /// Use a stored event
    #[arg(long, alias = "event-id", value_name = "ID")]
    #[arg(conflicts_with_all = ["event_type", "data", "account"])]
    event: Option<String>,
    /// Run the code in the folder instead of the deployed code
    #[arg(long)]
    draft: bool,
    /// Make it a real run, which sends its actions
    #[arg(long)]
    live: bool,
    /// Send reads, and still no write
    #[arg(long, conflicts_with = "live")]
    live_reads: bool,
    /// Show headers, and bodies in whole
    #[arg(long)]
    full: bool,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let mut request = TestRequest {
        event_type: args.event_type,
        data: args.data.as_deref().map(payload::json).transpose()?,
        account: args.account,
        event_id: args.event,
        code: None,
        live: args.live,
        live_reads: args.live_reads,
    };
    if args.draft {
        request.code = Some(context.folder.draft(&args.hook).await?);
    }
    let client = Client::connect(context).await?;
    if !args.draft {
        deploy::mention_undeployed(context, &client, &args.hook).await;
    }
    if request.event_id.is_none() && (request.event_type.is_none() || request.data.is_none()) {
        fill_in(&client, &args.hook, &mut request).await?;
    }

    let path = ["hooks", &args.hook, "test"];
    let answer = client.post::<RehearsedRun>(&path, &request).await?;
    let detail = Detail::from_flag(args.full);
    answer.show(|run| views::test::result(run, args.live, detail));
    Failure::unless(answer.value.outcome == RehearsalOutcome::Passes)
}

/// Takes what the flags left out from the hook's topics and its provider's samples.
async fn fill_in(client: &Client, name: &str, request: &mut TestRequest) -> Result {
    let hook = client.get::<Hook>(&["hooks", name]).await?.value;
    let first_topic = hook.topics.into_iter().find(|topic| !topic.contains('*'));
    let Some(event_type) = request.event_type.take().or(first_topic) else {
        let message = format!("{name} has no one topic to assume; give --type, or --event");
        return Err(Failure::usage(message));
    };
    if request.data.is_none() {
        let sources = client.get::<Page<Source>>(&["sources"]).await?.value.items;
        let is_its = |source: &&Source| Some(&source.name) == hook.source.as_ref();
        let source = sources.iter().find(is_its);
        request.data = source.and_then(|source| sample(source, &event_type));
    }
    if request.data.is_none() {
        let message =
            format!("there is no sample of {event_type} for {name}; give --data, or --event");
        return Err(Failure::usage(message));
    }
    request.event_type = Some(event_type);
    Ok(())
}

fn sample(source: &Source, event_type: &str) -> Option<Json> {
    let unsigned = json!({ "provider": source.provider, "unsigned": true });
    let config: SourceConfig = serde_json::from_value(unsigned).ok()?;
    let delivery = rehook_providers::sample(&config, event_type, None).ok()?;
    serde_json::from_slice(&delivery.body).ok()
}
