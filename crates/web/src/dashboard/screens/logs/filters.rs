//! The filter in a page's address, as fields, chips and links.

use rehook_model::{Filter, Origin, RunStatus};
use rehook_wording::prelude::*;

use crate::dashboard::{View, address, words};

const WITH_A_FIELD: [&str; 5] = ["resourceId", "status", "origin", "from", "to"];
/// The usual statuses, which come first in the list of options.
const STATUSES: [RunStatus; 4] = [
    RunStatus::Succeeded,
    RunStatus::Failed,
    RunStatus::Unprocessed,
    RunStatus::ScheduledRetry,
];
const ORIGINS: [Origin; 4] = [
    Origin::Webhook,
    Origin::Api,
    Origin::Replayed,
    Origin::Reconciled,
];

/// Returns `path` with the filter, and with one of its parameters changed or added. An empty value removes it.
pub(super) fn link(path: &str, filter: &Filter, name: &str, value: &str) -> String {
    let others = (filter.to_pairs().into_iter()).filter(|(each, _)| each != name);
    address(path, others.chain([(name.to_owned(), value.to_owned())]))
}

/// A filter that has no field in the form, and is shown as a removable chip.
pub(super) struct Chip {
    pub name: String,
    pub value: String,
    pub words: String,
    pub removal: String,
}

pub(super) fn chips(view: &View, filter: &Filter) -> Vec<Chip> {
    let has_field = |(name, value): &(String, String)| {
        WITH_A_FIELD.contains(&name.as_str()) || (name == "replayable" && value == "true")
    };
    let chip = |(name, value): (String, String)| {
        let alone = Filter::from_pairs([(&name, &value)]).unwrap_or_default();
        Chip {
            words: words::capitalised(&alone.clauses(&view.zone).concat()),
            removal: link(&view.path, filter, &name, ""),
            name,
            value,
        }
    };
    let pairs = filter.to_pairs().into_iter();
    pairs.filter(|it| !has_field(it)).map(chip).collect()
}

/// An option of a list.
pub(super) struct Choice {
    pub value: String,
    pub label: String,
    pub is_chosen: bool,
}

pub(super) fn statuses(filter: &Filter) -> Vec<Choice> {
    choices(&STATUSES, RunStatus::ALL, &filter.status)
}

pub(super) fn origins(filter: &Filter) -> Vec<Choice> {
    choices(&ORIGINS, Origin::ALL, &filter.origin)
}

/// Lists the options of a select. An address can choose several values, which then make one more option.
fn choices<T: PartialEq + ToString>(usual: &[T], all: &[T], chosen: &[T]) -> Vec<Choice> {
    let others = all.iter().filter(|it| !usual.contains(it));
    let singles = usual.iter().chain(others).map(std::slice::from_ref);
    let choice = |values: &[T]| {
        let names: Vec<_> = values.iter().map(T::to_string).collect();
        Choice {
            value: names.join(","),
            label: words::label(&names.join(" or ")),
            is_chosen: values == chosen,
        }
    };
    let several = (chosen.len() > 1).then_some(chosen);
    singles.chain(several).map(choice).collect()
}
