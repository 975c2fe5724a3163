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
    let mut table = Table::indented();
    rows(deployed).for_each(|row| table.row(row));
    table.print();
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

fn rows(deployed: &Deployed) -> impl Iterator<Item = [Cell; 3]> {
    let kinds = [("source", &deployed.sources), ("hook", &deployed.hooks)];
    let mut rows = Vec::new();
    for (kind, changes) in kinds {
        for (verb, style, names) in [
            ("added", Style::new().green(), &changes.added),
            ("changed", Style::new().yellow(), &changes.changed),
            ("removed", Style::new().red(), &changes.removed),
        ] {
            let row = |name| {
                [
                    Cell::styled(verb, style.clone()),
                    Cell::new(kind),
                    Cell::new(name),
                ]
            };
            rows.extend(names.iter().map(row));
        }
    }
    rows.extend(deployed.settings.iter().map(|name| {
        let verb = Cell::styled("changed", Style::new().yellow());
        [verb, Cell::new("settings"), Cell::new(name)]
    }));
    rows.extend(deployed.plan.map(|plan| {
        let terms = format!("{}, with a retention of {}", plan.preset, plan.retention);
        let verb = Cell::styled("changed", Style::new().yellow());
        [verb, Cell::new("plan"), Cell::new(terms)]
    }));
    rows.into_iter()
}
