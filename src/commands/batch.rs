//! `rehook batch`, and the progress of one that is running.

use rehook_model::api::{Batch, BatchState, Page};
use rehook_model::{BatchId, Mode};

use super::list::{PageArgs, show_page};
use crate::client::pauses::Pauses;
use crate::client::{Answer, Client, query};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::{note, say};
use crate::server::signals::Signals;
use crate::views;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List batches, newest first
    List {
        /// Only this hook's batches
        #[arg(long)]
        hook: Option<String>,
        #[command(flatten)]
        page: PageArgs,
    },
    /// Show a batch's state and tally
    Show {
        id: BatchId,
        /// Follow it until it ends or pauses, and fail unless all went well
        #[arg(long)]
        wait: bool,
    },
    /// Start no more runs until it is resumed
    Pause { id: BatchId },
    /// Go on with a paused batch
    Resume { id: BatchId },
    /// Let executing runs finish, and drop the rest
    Cancel { id: BatchId },
    /// Mark an ended batch as seen
    Dismiss { id: BatchId },
}

pub async fn run(context: &Context, command: Command) -> Result {
    let client = Client::connect(context).await?;
    let post = async |id: BatchId, verb| {
        let path = ["batches", &id.to_string(), verb];
        client.post::<Batch>(&path, &serde_json::json!({})).await
    };
    let answer = match command {
        Command::List { hook, page } => {
            let pairs = [query([("hook", hook)]), page.query::<BatchId>()?].concat();
            let page = client.list::<Page<Batch>>(&["batches"], &pairs).await?;
            show_page(&page, "No batches.", views::batch::list);
            return Ok(());
        }
        Command::Show { id, wait: true } => {
            let batch = fetch(&client, id).await?;
            return watch(context, &client, batch, Signals::listen()?).await;
        }
        Command::Show { id, wait: false } => fetch(&client, id).await?,
        Command::Pause { id } => post(id, "pause").await?,
        Command::Resume { id } => post(id, "resume").await?,
        Command::Cancel { id } => post(id, "cancel").await?,
        Command::Dismiss { id } => post(id, "dismiss").await?,
    };
    show(context, &answer);
    Ok(())
}

/// Shows progress until the batch ends or pauses, or a signal comes.
pub async fn watch(
    context: &Context,
    client: &Client,
    mut latest: Answer<Batch>,
    mut signals: Signals,
) -> Result {
    let bar = views::batch::progress_bar(&latest.value);
    let follow = async {
        let mut pauses = Pauses::default();
        while latest.value.state == BatchState::Running || latest.value.finishing {
            views::batch::advance(&bar, &latest.value);
            pauses.wait().await;
            latest = fetch(client, latest.value.id).await?;
        }
        Ok(())
    };
    let followed = tokio::select! {
        result = follow => result,
        () = signals.next() => Err(Failure::Shown),
    };
    bar.finish_and_clear();

    show(context, &latest);
    let batch = &latest.value;
    if followed.is_err() {
        note!("The batch keeps running on the server without this command.");
    }
    followed?;
    Failure::unless(batch.state == BatchState::Completed && batch.tally.failed == 0)
}

async fn fetch(client: &Client, id: BatchId) -> Result<Answer<Batch>> {
    client.get(&["batches", &id.to_string()]).await
}

fn show(context: &Context, answer: &Answer<Batch>) {
    answer.show(views::batch::details);
    let batch = &answer.value;
    let id = batch.id.to_string();
    if batch.tally.failed > 0 {
        let errors = context.command(["errors", "--hook", &batch.hook]);
        match batch.mode {
            Mode::Replay => say!("See why replays failed: {errors}"),
            Mode::Retry => say!("See why retries failed: {errors}"),
        }
    }
    let follow = context.command(["batch", "show", &id, "--wait"]);
    match batch.state {
        BatchState::Running => say!("Follow it: {follow}"),
        BatchState::Paused => say!("Resume it: {}", context.command(["batch", "resume", &id])),
        _ => return,
    }
    say!("Cancel it: {}", context.command(["batch", "cancel", &id]));
}
