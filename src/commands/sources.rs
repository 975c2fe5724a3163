//! `rehook sources`, `rehook quarantine` and `rehook poll`

use console::Style;
use rehook_model::QuarantineId;
use rehook_model::api::{Page, Poll, Poller, Quarantine, Source};

use super::list::{PageArgs, show_page};
use crate::client::Client;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{count, number, one_line, size, time};

#[derive(clap::Args)]
pub struct QuarantineArgs {
    /// [default: the only source that takes deliveries]
    source: Option<String>,
    #[command(flatten)]
    page: PageArgs,
}

pub async fn list(context: &Context) -> Result {
    let client = Client::connect(context).await?;
    let page = client.get::<Page<Source>>(&["sources"]).await?;
    show_page(&page, "No sources are deployed.", |sources| {
        let mut table = Table::with_header(&["SOURCE", "PROVIDER", "RECEIVES AT", "STATE"]);
        for source in sources {
            let state = match (&source.poller, source.quarantined) {
                _ if !source.enabled => Cell::styled("switched off", Style::new().yellow()),
                (Some(poller), _) => poller_state(poller),
                (None, 0) => Cell::dim("nothing refused"),
                (None, kept) => {
                    let command = context.command(["quarantine", &source.name]);
                    let text = format!("{} in quarantine: {command}", number(kept));
                    Cell::styled(text, Style::new().yellow())
                }
            };
            table.row([
                Cell::new(&source.name),
                Cell::new(source.provider),
                Cell::optional(source.path.as_ref()),
                state,
            ]);
        }
        table.print();
    });
    Ok(())
}

fn poller_state(poller: &Poller) -> Cell {
    let Some(poll) = &poller.last_poll else {
        return Cell::dim("not polled yet");
    };
    if let Some(error) = &poll.error {
        let failures = count(u64::from(poller.failures), "failure");
        return Cell::styled(format!("{failures} in a row: {error}"), Style::new().red());
    }
    if let Some(warning) = &poll.warning {
        return Cell::styled(warning, Style::new().yellow());
    }
    let cursor = poller.cursor.as_deref().unwrap_or("the end");
    Cell::new(format!("polled {}, up to {cursor}", time(poll.at)))
}

async fn only_receiver(client: &Client) -> Result<String> {
    let sources = client.get::<Page<Source>>(&["sources"]).await?.value.items;
    let receiving = sources.into_iter().filter(|source| source.path.is_some());
    let names: Vec<_> = receiving.map(|source| source.name).collect();
    let all = names.join(", ");
    match &names[..] {
        [only] => Ok(only.clone()),
        [] => Err("no source takes deliveries, so there is no quarantine".into()),
        _ => Err(Failure::usage(format!("name one of the sources: {all}"))),
    }
}

pub async fn quarantine(context: &Context, args: QuarantineArgs) -> Result {
    let query = args.page.query::<QuarantineId>()?;
    let client = Client::connect(context).await?;
    let source = match args.source {
        Some(source) => source,
        None => only_receiver(&client).await?,
    };
    let path = ["sources", &source, "quarantine"];
    let answer = client.list::<Quarantine>(&path, &query).await?;
    answer.show(|Quarantine { items, next_cursor, totals }| {
        let mut table = Table::with_header(&["ARRIVED", "TIMES", "CLAIMS TO BE", "DELIVERY ID", "SIZE", "REFUSED FOR"]);
        let mut reasons = Vec::new();
        for item in items {
            table.row([
                Cell::new(time(item.received_at)),
                Cell::count(item.times),
                Cell::new(&item.event_type),
                Cell::optional(item.provider_id.as_ref()),
                Cell::new(size(item.size)),
                Cell::new(&item.code),
            ]);
            if reasons.iter().all(|(code, _)| *code != &item.code) {
                reasons.push((&item.code, &item.reason));
            }
        }
        if items.is_empty() {
            say!("The quarantine is empty.");
        } else {
            table.print();
            say!("");
            reasons.iter().for_each(|(code, reason)| say!("{}: {}", one_line(code), one_line(reason)));
            say!("It holds {}. Correct the source's secrets and deploy: those that then verify will run, once.", number(totals.count));
        }
        if let Some(cursor) = next_cursor {
            say!("For older ones, add --cursor {}", one_line(cursor));
        }
        for (total, what) in [(totals.released, "released as events"), (totals.expired, "expired")] {
            if total > 0 {
                say!("So far, {} {what}.", number(total));
            }
        }
        if let Some(at) = totals.last_dropped_at {
            say!("{} could not be kept, as it was full or flooded; the last at {}.", number(totals.dropped), time(at));
        }
    });
    Ok(())
}

pub async fn poll(context: &Context, source: &str) -> Result {
    let client = Client::connect(context).await?;
    let path = ["sources", source, "poll"];
    let answer = client.post::<Poll>(&path, &serde_json::json!({})).await?;
    answer.show(|poll| {
        let items = count(poll.new_items, "new item");
        let requests = count(poll.requests, "request");
        let events = count(poll.events, "event");
        say!("Found {items} in {requests}, and made {events}.");
        if let Some(warning) = &poll.warning {
            say!("But {}.", one_line(warning));
        }
    });
    Ok(())
}
