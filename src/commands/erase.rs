//! `rehook erase`: what would go, the question, what went.

use clap::ArgGroup;
use rehook_model::api::{Erased, Erasure, ErasureRequest};

use super::bulk::confirm;
use crate::client::Client;
use crate::context::Context;
use crate::failure::Result;
use crate::output::say;
use crate::output::text::{count, number};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("what").required(true).args(["event", "source"])))]
#[command(group(ArgGroup::new("within").multiple(true).args(["account", "resource_id"]).conflicts_with("event")))]
pub struct Args {
    /// One event, by its id or its provider's
    event: Option<String>,
    /// The source of the account or resource
    #[arg(long, requires = "within")]
    source: Option<String>,
    /// This shop, or other account; all of it unless --resource-id is given
    #[arg(long)]
    account: Option<String>,
    /// The events of this resource, such as 1001 or gid://shopify/Order/1001
    #[arg(long, alias = "resource", value_name = "ID")]
    resource_id: Option<String>,
    /// Say what would be erased, and erase nothing
    #[arg(long)]
    dry_run: bool,
    /// Erase without asking
    #[arg(long, short)]
    yes: bool,
}

fn in_words(erased: &Erased) -> String {
    let events = count(erased.events, "event");
    let runs = count(erased.runs, "run");
    let unfinished = number(erased.cancelled);
    let quarantined = number(erased.quarantined);
    format!("{events}, {runs} ({unfinished} unfinished) and {quarantined} in the quarantine")
}

pub async fn run(context: &Context, args: Args) -> Result {
    let client = Client::connect(context).await?;
    let mut request = ErasureRequest {
        event_id: args.event,
        source: args.source,
        account: args.account,
        resource_id: args.resource_id,
        dry_run: true,
    };
    if args.dry_run || !args.yes {
        let plan = client.post::<Erasure>(&["erasures"], &request).await?;
        say!("This would erase {}.", in_words(&plan.value.erased));
        if args.dry_run {
            plan.show(|_| say!("This was a dry run: nothing was changed."));
            return Ok(());
        }
        say!("Unfinished runs are cancelled, and none of it can be replayed or brought back.");
        confirm("Erase?", "erase")?;
    }
    request.dry_run = false;
    let done = client.post::<Erasure>(&["erasures"], &request).await?;
    done.show(|done| say!("Erased {}.", in_words(&done.erased)));
    Ok(())
}
