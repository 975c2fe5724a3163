//! `rehook recover`: plan, question, progress, receipt.

use rehook_model::api::{JobState, Page, Recovery, RecoveryRequest, UnknownCause};
use rehook_model::{Rate, RecoveryId, Time};

use super::bulk::confirm;
use super::filter::{end_time, start_time};
use super::list::{PageArgs, show_page};
use crate::client::pauses::Pauses;
use crate::client::{Answer, Client};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::{note, say};
use crate::server::signals::Signals;
use crate::views::{receipt, recovery};

#[derive(clap::Args)]
pub struct Args {
    /// When the outage began: 2026-10-18, "2026-10-18 09:00", RFC 3339, or an age such as 3h
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    from: Time,
    /// When it ended; a date includes that day
    #[arg(long, value_name = "TIME", value_parser = end_time, default_value = "now")]
    to: Time,
    /// Only this source's events
    #[arg(long)]
    source: Option<String>,
    /// Only this hook's runs, and its source
    #[arg(long)]
    hook: Option<String>,
    /// Only this shop, or other account
    #[arg(long)]
    account: Option<String>,
    /// The most replays and retries to start for each hook, such as 10/s
    #[arg(long)]
    rate: Option<Rate>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Start without asking
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Follow this recovery until it ends, and show its receipt
    id: Option<RecoveryId>,
    /// Stop it first: runs that are executing finish, and no more are sent
    #[arg(long, requires = "id")]
    cancel: bool,
    #[command(flatten)]
    page: PageArgs,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let client = Client::connect(context).await?;
    let mut request = RecoveryRequest {
        from: Some(args.from),
        to: Some(args.to),
        source: args.source,
        hook: args.hook,
        account: args.account,
        rate: args.rate,
        dry_run: true,
    };
    let mut plan = client.post(&["recoveries"], &request).await?;
    follow(&client, &mut plan).await?;
    recovery::plan(context, &plan.value);
    let is_planned = plan.value.receipt.is_some();
    if args.dry_run || !is_planned {
        say!("\nThis was a dry run: nothing was changed.");
        plan.show(|_| {});
        return Failure::unless(is_planned);
    }
    if !args.yes {
        confirm("Recover?", "recover")?;
    }

    // The window stays the one that was shown, though the question may have waited.
    request.to = Some(plan.value.to);
    request.dry_run = false;
    // From here on a recovery may exist, and Ctrl-C has to say so.
    let signals = Signals::listen()?;
    let started = client.post::<Recovery>(&["recoveries"], &request).await?;
    say!("\nStarted {}.", started.value.id);
    let ended = watch(context, &client, started, signals).await?;
    Failure::unless(went_well(&ended))
}

pub async fn list(context: &Context, args: ListArgs) -> Result {
    let client = Client::connect(context).await?;
    if let Some(id) = args.id {
        let cancel = ["recoveries", &id.to_string(), "cancel"];
        let found = match args.cancel {
            true => client.post(&cancel, &serde_json::json!({})).await?,
            false => fetch(&client, id).await?,
        };
        let ended = watch(context, &client, found, Signals::listen()?).await?;
        return Failure::unless(args.cancel || ended.dry_run || went_well(&ended));
    }
    let query = args.page.query::<RecoveryId>()?;
    let page = client.list::<Page<Recovery>>(&["recoveries"], &query);
    show_page(&page.await?, "No recoveries.", recovery::list);
    Ok(())
}

async fn fetch(client: &Client, id: RecoveryId) -> Result<Answer<Recovery>> {
    client.get(&["recoveries", &id.to_string()]).await
}

async fn follow(client: &Client, latest: &mut Answer<Recovery>) -> Result {
    let mut progress = recovery::Progress::new();
    let mut pauses = Pauses::default();
    while latest.value.state == JobState::Running {
        progress.show(&latest.value);
        pauses.wait().await;
        *latest = fetch(client, latest.value.id).await?;
    }
    Ok(())
}

async fn watch(
    context: &Context,
    client: &Client,
    mut latest: Answer<Recovery>,
    mut signals: Signals,
) -> Result<Recovery> {
    let followed = tokio::select! {
        result = follow(client, &mut latest) => result,
        () = signals.next() => Err(Failure::Shown),
    };
    if let Err(failure) = followed {
        latest.show(|_| {});
        let again = context.command(["recoveries", &latest.value.id.to_string()]);
        note!("The recovery goes on without this command. For its receipt: {again}");
        note!("To stop it: {again} --cancel");
        return Err(failure);
    }
    latest.show(|ended| match ended.dry_run {
        true => recovery::plan(context, ended),
        false => receipt::show(context, ended),
    });
    Ok(latest.value)
}

/// An account that could not be read makes a recovery fail, since another try may read it. Other unknowns do not.
fn went_well(recovery: &Recovery) -> bool {
    let is_clean = recovery.receipt.as_ref().is_some_and(|receipt| {
        let mut causes = receipt.unknown.iter().map(|it| it.code);
        receipt.events.still_failing == 0 && !causes.any(|it| it == UnknownCause::AccountError)
    });
    recovery.state == JobState::Completed && is_clean
}
