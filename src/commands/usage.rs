//! `rehook usage`

use rehook_model::api::Usage;

use crate::client::Client;
use crate::context::Context;
use crate::failure::Result;
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{count, number};

pub async fn run(context: &Context) -> Result {
    let client = Client::connect(context).await?;
    client.get::<Usage>(&["usage"]).await?.show(show);
    Ok(())
}

fn show(usage: &Usage) {
    let used = count(usage.actions, "action");
    let period = usage.month.as_deref().unwrap_or("all");
    match usage.action_limit {
        Some(limit) => say!("{used} used in {period}, of the plan's {}.", number(limit)),
        None => say!("{used} used in {period}. There is no limit."),
    }
    let is_reached = |limit| usage.actions >= limit;
    if usage.action_limit.is_some_and(is_reached) {
        say!("The limit is reached: new events are kept as unprocessed runs until it is raised.");
    }
    if usage.months.is_empty() {
        return;
    }
    let mut table = Table::with_header(&["MONTH", "HOOK", "ACTIONS"]);
    for month in &usage.months {
        for hook in &month.hooks {
            let name = Cell::new(&hook.hook);
            table.row([Cell::new(&month.month), name, Cell::count(hook.actions)]);
        }
        if month.hooks.len() > 1 {
            let all = Cell::dim("(all)");
            table.row([Cell::new(&month.month), all, Cell::count(month.actions)]);
        }
    }
    say!();
    table.print();
}
