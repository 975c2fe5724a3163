//! What a deploy changed.

use console::Style;
use rehook_model::api::Deployed;

use crate::output::say;
use crate::output::table::{Cell, Table};

pub fn changes(deployed: &Deployed) {
    if !deployed.changed_anything() {
        return say!("Deployed: nothing has changed.");
    }
    say!("Deployed:");
    table(deployed).print();
    held(deployed);
}

pub fn held(deployed: &Deployed) {
    for hook in &deployed.held {
        say!(
            "The hook {hook} is off, as it may have run after the backup that was restored. \
             `rehook hooks enable {hook}` switches it on."
        );
    }
}

fn table(deployed: &Deployed) -> Table {
    let mut table = Table::indented();
    for (kind, changes) in [("source", &deployed.sources), ("hook", &deployed.hooks)] {
        for (verb, style, names) in [
            ("added", Style::new().green(), &changes.added),
            ("changed", Style::new().yellow(), &changes.changed),
            ("removed", Style::new().red(), &changes.removed),
        ] {
            for name in names {
                let verb = Cell::styled(verb, style.clone());
                table.row([verb, Cell::new(kind), Cell::new(name)]);
            }
        }
    }
    let changed = || Cell::styled("changed", Style::new().yellow());
    for name in &deployed.settings {
        table.row([changed(), Cell::new("settings"), Cell::new(name)]);
    }
    if let Some(plan) = deployed.plan {
        let terms = format!("{}, with a retention of {}", plan.preset, plan.retention);
        table.row([changed(), Cell::new("plan"), Cell::new(terms)]);
    }
    table
}
