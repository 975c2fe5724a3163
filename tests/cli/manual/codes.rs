//! Error codes and the other words that programs see.
//!
//! A code is a plain string where its error is made, so these tests read the source.

use rehook_model::api::AlertKind;
use rehook_model::{Origin, RunStatus};

use super::page::Page;
use super::{Names, assert_none, assert_same, found, tree};

/// Here every string in snake_case is taken for a code, unless it is in [`NOT_CODES`].
const RULES: &[&str] = &[
    "crates/egress/src",
    "crates/engine/src",
    "crates/model/src",
    "crates/providers/src/rejection.rs",
    "crates/web/src/api",
];
const NOT_CODES: &[&str] = &[
    "connections_shed",
    "first_attempts",
    "instance_admin",
    "last_attempts",
    "misaddressed_deliveries",
    "numbers_or_strings",
    "recovery_taken_over",
    "runs_finished",
    "secret_key",
    "whole_state",
];
/// These name many fields too, so here a code is known by what stands before it.
const OTHERS: &[&str] = &["crates/providers/src", "crates/web/src"];
const BEFORE_A_CODE: &str =
    r"(?:new\(\s*\d{3},|FailureKind::\w+,|new\(\s*kind,|refused\(|RunError::new\(|\.code =)";

fn codes_in_source() -> Names {
    let everywhere = tree::code_in(&[RULES, OTHERS].concat());
    let made = found(&format!(r#"{BEFORE_A_CODE}\s*"([a-z_]+)""#), &everywhere);
    &made | &found(r#""([a-z]+(?:_[a-z]+)+)""#, &tree::code_in(RULES))
}

#[test]
fn every_code_is_in_the_manual() {
    let pages = Page::manual();
    let documented: Names = pages.iter().flat_map(Page::spans).cloned().collect();
    let codes = codes_in_source();
    assert!(codes.len() > 80, "only {codes:?} were found");
    let lacking = codes.difference(&documented);
    assert_none(
        "add these to docs/errors.md, or to NOT_CODES",
        lacking.filter(|it| !NOT_CODES.contains(&it.as_str())),
    );
}

#[test]
fn the_page_of_codes_lists_none_that_is_gone() {
    let page = Page::read("docs/errors.md");
    let rows = page.sections.iter().flat_map(|it| &it.rows);
    let listed = rows.flat_map(|row| row[row.len() - 2].spans.clone());
    let real = found(r#""([a-z_]+)""#, &tree::code_in(&[RULES, OTHERS].concat()));
    assert_none("unknown codes", listed.filter(|it| !real.contains(it)));
}

#[test]
fn every_kind_of_alert_and_every_status_and_origin_is_explained() {
    let kinds = AlertKind::ALL.iter().map(ToString::to_string).collect();
    let listed = Page::read("docs/alerts.md").section("kinds").subjects();
    assert_same("docs/alerts.md", &listed, &kinds);

    let page = Page::read("docs/runs.md");
    let statuses = RunStatus::ALL.iter().map(ToString::to_string);
    let words = statuses.chain(Origin::ALL.iter().map(ToString::to_string));
    let lacking = words.filter(|it| !page.section("words").spans.contains(it));
    assert_none("words that docs/runs.md lacks", lacking);
}
