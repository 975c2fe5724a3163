//! `rehook runs` and `rehook events`

use std::fmt::Display;
use std::str::FromStr;

use clap::builder::RangedU64ValueParser;
use rehook_model::api::{EventFilter, Page, Paging};
use rehook_model::{Filter, Time};
use rehook_wording::prelude::*;

use super::filter::{FilterArgs, end_time, start_time};
use crate::client::records::{Records, page_query};
use crate::client::{Answer, Query, query};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::text::{LOCAL_ZONE, one_line};
use crate::output::{note, say};
use crate::views;

#[derive(clap::Args)]
pub struct PageArgs {
    /// How many to show, up to 1000
    #[arg(long, short = 'n', default_value_t = 25)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=1_000))]
    limit: usize,
    /// Show the page after this id
    #[arg(long, value_name = "ID")]
    cursor: Option<String>,
}

impl PageArgs {
    pub fn paging<Id: FromStr<Err = String>>(self) -> Result<Paging<Id>> {
        let before = self.cursor.map(|cursor| cursor.parse()).transpose();
        Ok(Paging {
            limit: self.limit,
            before: before.map_err(|cause| Failure::usage(format!("--cursor: {cause}")))?,
        })
    }

    /// Returns the paging as query parameters, once the cursor has parsed as an `Id`.
    pub fn query<Id: FromStr<Err = String> + Display>(self) -> Result<Query> {
        Ok(page_query(self.paging::<Id>()?))
    }
}

/// Prints a page as a table, or `if_empty`.
pub fn show_page<T>(answer: &Answer<Page<T>>, if_empty: &str, table: impl FnOnce(&[T])) {
    answer.show(|page| {
        if page.items.is_empty() {
            return say!("{}", one_line(if_empty));
        }
        table(&page.items);
        if let Some(cursor) = &page.next_cursor {
            note!("There are more: add --cursor {}", one_line(cursor));
        }
    });
}

#[derive(clap::Args)]
pub struct RunsArgs {
    /// Only this hook's runs
    #[arg(long)]
    hook: Option<String>,
    #[command(flatten)]
    page: PageArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub async fn runs(context: &Context, args: RunsArgs) -> Result {
    let filter = args.filter.into_filter()?;
    let paging = args.page.paging()?;
    let if_empty = match filter == Filter::default() {
        true => "No runs.".to_owned(),
        false => format!("No {}.", filter.in_words(&LOCAL_ZONE)),
    };
    let records = Records::open(context).await?;
    let page = records.runs(args.hook, filter, paging).await?;
    show_page(&page, &if_empty, views::run::list);
    Ok(())
}

#[derive(clap::Args)]
pub struct EventsArgs {
    /// Only this source's events
    #[arg(long)]
    source: Option<String>,
    /// The event's type
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// The shop, or other account
    #[arg(long)]
    account: Option<String>,
    /// The id of an order, a product or the like
    #[arg(long, alias = "resource", value_name = "ID")]
    resource_id: Option<String>,
    /// Received since: 2026-10-18, "2026-10-18 09:00", RFC 3339, or an age such as 3h
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    from: Option<Time>,
    /// Received up to; a date includes that day
    #[arg(long, value_name = "TIME", value_parser = end_time)]
    to: Option<Time>,
    #[command(flatten)]
    page: PageArgs,
}

pub async fn events(context: &Context, args: EventsArgs) -> Result {
    // What these flags share with a run's filter is checked and tidied by that filter.
    let shared = Filter::from_pairs(query([
        ("type", args.event_type),
        ("account", args.account),
        ("resourceId", args.resource_id),
        ("from", args.from.map(|time| time.to_string())),
        ("to", args.to.map(|time| time.to_string())),
    ]))
    .map_err(Failure::Usage)?;
    let filter = EventFilter {
        source: args.source,
        event_type: shared.event_type,
        account: shared.account,
        resource_id: shared.resource_id,
        from: shared.from,
        to: shared.to,
    };
    let paging = args.page.paging()?;
    let page = Records::open(context).await?.events(filter, paging).await?;
    show_page(&page, "No events.", views::event::list);
    Ok(())
}
