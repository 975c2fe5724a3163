//! `rehook alerts`

use std::collections::BTreeSet;

use rehook_model::AlertId;
use rehook_model::api::{Alert, AlertState, Page};

use super::list::{PageArgs, show_page};
use crate::client::{Client, query};
use crate::context::Context;
use crate::failure::Result;
use crate::output::note;
use crate::output::table::{Cell, Table};
use crate::output::text::{one_line, time};

#[derive(clap::Args)]
pub struct Args {
    /// Those that have cleared too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    page: PageArgs,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let mut wanted = args.page.query::<AlertId>()?;
    let state = (!args.all).then(|| AlertState::Open.to_string());
    wanted.extend(query([("state", state)]));
    let client = Client::connect(context).await?;
    let page = client.list::<Page<Alert>>(&["alerts"], &wanted).await?;
    let if_empty = match args.all {
        true => "There have been no alerts.",
        false => "No alert is open.",
    };
    show_page(&page, if_empty, |alerts| {
        let mut table = Table::with_header(&["OPENED", "CLEARED", "KIND", "ABOUT", "WHAT"]);
        for alert in alerts {
            table.row([
                Cell::new(time(alert.opened_at)),
                Cell::optional(alert.cleared_at.map(time)),
                Cell::new(alert.kind),
                Cell::new(&alert.subject),
                Cell::new(&alert.text),
            ]);
        }
        table.print();
        let causes = alerts.iter().filter_map(|alert| alert.send_error.as_ref());
        for cause in causes.collect::<BTreeSet<_>>() {
            note!("Not every alert could be sent: {}", one_line(cause));
        }
    });
    Ok(())
}
