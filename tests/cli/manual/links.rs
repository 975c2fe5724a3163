//! Links, anchors, and the paths that the docs name.

use std::collections::HashSet;

use super::page::Page;
use super::{assert_none, found, tree};

#[test]
fn every_link_leads_to_a_file_and_every_anchor_to_a_heading() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links().filter(|it| !it.starts_with("https://")) {
            let (path, anchor) = page.target(link);
            let has_anchor = || {
                let sections = Page::read(&path).sections;
                sections.iter().any(|it| it.anchor == anchor)
            };
            if !(path.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.name()));
            }
        }
    }
    assert_none("broken links", broken);
}

#[test]
fn every_page_is_listed_in_the_readme_or_among_the_providers() {
    let mut listed = HashSet::new();
    for index in ["README.md", "docs/providers/README.md"].map(Page::read) {
        listed.extend(index.links().map(|link| index.target(link).0));
    }
    let pages = Page::manual();
    let unlisted = pages.iter().filter(|page| !listed.contains(&page.path));
    assert_none("unlisted pages", unlisted.map(Page::name));
}

#[test]
fn every_path_and_benchmark_that_is_named_exists() {
    let mut missing = Vec::new();
    for page in Page::all() {
        let blocks = page.blocks().map(|it| it.text.as_str());
        let code: Vec<_> = page.spans().map(String::as_str).chain(blocks).collect();
        let code = code.join("\n");
        let folders = r"\.ci|benches|crates|docs|examples|fuzz|packaging|scripts|src|tests";
        let paths = found(&format!(r"(?m)(?:^| )((?:{folders})/[\w./-]*)"), &code);
        let benches = found(r"--bench ([a-z_]+)", &code).into_iter();
        let benches = benches.map(|name| format!("benches/{name}"));
        for path in paths.into_iter().chain(benches) {
            let place = tree::root().join(&path);
            if !place.exists() && !place.with_added_extension("rs").exists() {
                missing.push(format!("{}: {path}", page.name()));
            }
        }
    }
    assert_none("paths that do not exist", missing);
}
