//! The docs against the product: what they show runs, and what exists is in them.

mod codes;
mod commands;
mod guide;
mod links;
mod page;
mod readme;
mod routes;
mod settings;
mod tree;

use std::collections::BTreeSet;

type Names = BTreeSet<String>;

/// Fails with every fault at once, so that one run shows all that is to be mended.
#[track_caller]
fn assert_none(what: &str, faults: impl IntoIterator<Item = impl ToString>) {
    let faults: Vec<_> = faults.into_iter().map(|it| it.to_string()).collect();
    assert!(faults.is_empty(), "{what}:\n  {}", faults.join("\n  "));
}

#[track_caller]
fn assert_same(place: &str, documented: &Names, real: &Names) {
    assert!(
        !real.is_empty(),
        "nothing was found to compare with {place}"
    );
    let lacking = real.difference(documented).map(|it| format!("add {it}"));
    let surplus = documented.difference(real).map(|it| format!("remove {it}"));
    assert_none(place, lacking.chain(surplus));
}

/// The first group of each match.
fn found(pattern: &str, text: &str) -> Names {
    let pattern = regex_lite::Regex::new(pattern).unwrap();
    let matches = pattern.captures_iter(text);
    matches.map(|it| it[1].to_owned()).collect()
}
