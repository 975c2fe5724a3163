//! `rehook tail`

use futures_util::StreamExt;
use rehook_model::api::Run;
use reqwest::Response;
use sse_stream::SseStream;

use crate::client::{Answer, Client, query};
use crate::context::Context;
use crate::failure::Result;
use crate::output::{self, note};
use crate::server::signals::Signals;
use crate::views;

#[derive(clap::Args)]
pub struct Args {
    /// Only this hook's runs
    #[arg(long)]
    hook: Option<String>,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let client = Client::connect(context).await?;
    let mut signals = Signals::listen()?;
    let runs = subscribe(&client, args.hook).await?;
    note!("Following runs. Ctrl-C stops.");
    tokio::select! {
        result = follow(runs) => result,
        () = signals.next() => Ok(()),
    }
}

pub async fn subscribe(client: &Client, hook: Option<String>) -> Result<Response> {
    let query = query([("hook", hook)]);
    client.open(&["runs", "stream"], &query).await
}

/// Prints runs until nothing reads the output.
pub async fn follow(runs: Response) -> Result {
    let mut messages = SseStream::new(reqwest::Body::from(runs));
    while let Some(Ok(message)) = messages.next().await {
        if let Some(json) = message.data {
            Answer::<Run>::parse(json)?.show(views::run::ended_attempt);
        }
        if output::is_closed() {
            return Ok(());
        }
    }
    let remedy = "run the command again once the server is back, or with a new token if this one was revoked";
    Err(format!("the server closed the stream of runs; {remedy}").into())
}
