//! Commands, flags and variables, against the binary's own help.

use std::collections::BTreeMap;

use super::page::{Cell, Page};
use super::{Names, assert_none, assert_same, found, tree};
use crate::harness::Project;

const FLAG: &str = r"(--[a-z][a-z-]*)";

struct Help {
    /// The flags that every command takes.
    global: Names,
    /// Each command that has no others under it, such as `batch show`, with its further flags.
    commands: BTreeMap<String, Names>,
}

impl Help {
    fn ask() -> Self {
        let project = Project::empty();
        let help_of = |command: &str| project.run(&format!("{command} --help")).succeeds().stdout;
        let flags_in = |help: &str| found(&format!(r"(?m)^  (?:-., |    ){FLAG}"), help);
        let global = flags_in(&help_of(""));
        let (mut commands, mut unread) = (BTreeMap::new(), vec![String::new()]);
        while let Some(command) = unread.pop() {
            let help = help_of(&command);
            let Some((_, list)) = help.split_once("\nCommands:\n") else {
                commands.insert(command, &flags_in(&help) - &global);
                continue;
            };
            let names = found(r"(?m)^  ([a-z-]+)", list.split("\n\n").next().unwrap());
            let names = names.into_iter().filter(|name| name != "help");
            unread.extend(names.map(|name| format!("{command} {name}").trim().to_owned()));
        }
        Self { global, commands }
    }

    /// The flags of the command that `line` begins with, or of all those under it.
    fn flags_for(&self, line: &str) -> Option<Names> {
        let words = || line.split(' ').take_while(|it| !it.starts_with('-'));
        let fits = |command: &str| command.split(' ').zip(words()).all(|(a, b)| a == b);
        let fitting = self.commands.iter().filter(|(command, _)| fits(command));
        fitting
            .map(|(_, flags)| flags | &self.global)
            .reduce(|a, b| &a | &b)
    }
}

fn flags_among<'a>(spans: impl IntoIterator<Item = &'a String>) -> Names {
    let spans: Vec<_> = spans.into_iter().map(String::as_str).collect();
    found(FLAG, &spans.join(" "))
}

/// Those in the row, and in the sections that it links to.
fn flags_of_row(page: &Page, row: &[Cell]) -> Names {
    let mut flags = flags_among(row.iter().flat_map(|cell| &cell.spans));
    for link in row.iter().flat_map(|cell| &cell.links) {
        let (path, anchor) = page.target(link);
        flags.extend(flags_among(&Page::read(path).section(anchor).spans));
    }
    flags
}

#[test]
fn every_command_has_a_row_that_leads_to_all_its_flags() {
    let (help, page) = (Help::ask(), Page::read("docs/cli.md"));
    let table = page.section("command-line");
    let mut documented = BTreeMap::new();
    for row in &table.rows {
        for command in found(r"(?m)^([a-z]+(?: [a-z]+)?)", &row[0].spans.join("\n")) {
            documented.insert(command, flags_of_row(&page, row));
        }
    }
    let names = |all: &BTreeMap<String, Names>| all.keys().cloned().collect();
    assert_same("docs/cli.md", &names(&documented), &names(&help.commands));

    let mut lacking = Vec::from_iter(&help.global - &flags_among(&table.spans));
    lacking.retain(|flag| flag != "--version");
    for (command, flags) in &help.commands {
        let flags = flags.difference(&documented[command]);
        lacking.extend(flags.map(|flag| format!("{command} {flag}")));
    }
    assert_none("flags that docs/cli.md does not lead to", lacking);

    let real: Names = help
        .commands
        .into_values()
        .flatten()
        .chain(help.global)
        .collect();
    let unknown = &flags_among(page.spans()) - &real;
    assert_none("flags in docs/cli.md that do not exist", unknown);
}

#[test]
fn every_command_that_a_page_shows_exists_with_those_flags() {
    let help = Help::ask();
    let mut faults = Vec::new();
    for page in Page::all() {
        let blocks = page.blocks().filter(|it| it.language == "sh");
        let blocks = blocks.map(|it| it.text.as_str());
        let code: Vec<_> = page.spans().map(String::as_str).chain(blocks).collect();
        for line in found(r"(?m)^rehook ([a-z][^#\n]*)", &code.join("\n")) {
            let flags = help.flags_for(line.trim());
            if !flags.is_some_and(|flags| found(FLAG, &line).is_subset(&flags)) {
                faults.push(format!("{}: rehook {line}", page.name()));
            }
        }
    }
    assert_none("unknown commands or flags", faults);
}

#[test]
fn the_reference_has_every_variable_and_no_other() {
    let variable = r"(REHOOK_[A-Z_]+)";
    let pages = ["docs/configuration.md", "docs/cli.md"].map(Page::read);
    let spans = pages.iter().flat_map(Page::spans);
    let documented = spans.flat_map(|span| found(variable, span)).collect();
    let real = found(variable, &tree::code_in(&["src"]));
    assert_same("docs/configuration.md", &documented, &real);
}
