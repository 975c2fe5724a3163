//! The engine's modules are in layers, and use each other in no circle.

#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::Regex;

const LAYERS: [&str; 4] = ["base", "runtime", "features", "app"];

type Module = Vec<String>;
/// Each module's source, without its comments and its unit tests.
type Sources = BTreeMap<Module, String>;

fn read_folder(folder: &Path, parent: &[String], sources: &mut Sources) {
    let comment = Regex::new("//.*").unwrap();
    for path in folder.read_dir().unwrap().map(|it| it.unwrap().path()) {
        let mut module = parent.to_vec();
        let name = path.file_stem().unwrap().to_str().unwrap();
        module.extend((name != "mod" && name != "lib").then(|| name.to_owned()));
        if path.is_dir() {
            read_folder(&path, &module, sources);
        } else if path.extension().is_some_and(|it| it == "rs") && name != "encodings" {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            sources.insert(module, comment.replace_all(code, "").into_owned());
        }
    }
}

fn engine() -> Sources {
    let mut sources = Sources::new();
    read_folder(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &[],
        &mut sources,
    );
    assert!(sources.len() > 100);
    sources
}

/// The modules that one module names, in a `use` or anywhere else.
fn uses(module: &Module, sources: &Sources) -> BTreeSet<Module> {
    let paths =
        Regex::new(r"\b((?:crate|super|self)(?:::\w+)*)::(?:\{([^;]*)\}|(\w+|\*))").unwrap();
    let mut used = BTreeSet::new();
    for found in paths.captures_iter(&sources[module]) {
        let last = found.get(2).or(found.get(3)).unwrap().as_str();
        assert!(
            !last.contains('{'),
            "{module:?}: write a nested `use` as several"
        );
        for item in last.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let mut path = module.clone();
            for part in found[1].split("::").chain(item.split("::")) {
                match part {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.to_owned()),
                }
            }
            while !sources.contains_key(&path) {
                path.pop();
            }
            used.insert(path);
        }
    }
    used.remove(module);
    used
}

/// Gives the modules that are in a circle. Folders count too: where two files are in different ones, the first
/// folder uses the second.
fn in_a_circle(sources: &Sources) -> Vec<String> {
    let mut arrows = BTreeSet::new();
    for from in sources.keys() {
        for to in uses(from, sources) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let branch = |it: &Module| it[..it.len().min(shared + 1)].join("::");
            arrows.insert((branch(from), branch(&to)));
        }
    }
    // An arrow is in no circle if nothing leads to its tail, or nothing leads on from its head.
    loop {
        let (tails, heads): (BTreeSet<_>, BTreeSet<_>) = arrows.iter().cloned().unzip();
        let before = arrows.len();
        arrows.retain(|(from, to)| heads.contains(from) && tails.contains(to));
        if arrows.len() == before {
            return arrows
                .iter()
                .map(|(from, to)| format!("{from} > {to}"))
                .collect();
        }
    }
}

#[test]
fn no_modules_use_each_other_in_a_circle() {
    assert_eq!(in_a_circle(&engine()), [""; 0]);
}

#[test]
fn a_circle_is_found_between_files_between_folders_and_through_a_parent() {
    for (module, line) in [
        ("base::transaction", "use super::db::Db;"),
        (
            "features::batch::survey",
            "fn f() { crate::features::recovery::job::g() }",
        ),
        ("base::catalog::parts", "use super::{Catalog, Hook};"),
        ("base::clock", "use crate::Result;"),
    ] {
        let mut sources = engine();
        let module = Module::from_iter(module.split("::").map(str::to_owned));
        sources.get_mut(&module).unwrap().push_str(line);
        assert_ne!(in_a_circle(&sources), [""; 0], "{line}");
    }
}

#[test]
fn no_module_uses_a_layer_above_its_own() {
    let sources = engine();
    let layer = |module: &Module| LAYERS.iter().position(|it| *it == module[0]).unwrap();
    for from in sources.keys().filter(|it| !it.is_empty()) {
        for to in uses(from, &sources) {
            assert!(layer(&to) <= layer(from), "{from:?} uses {to:?}");
        }
    }
}

#[test]
fn the_methods_of_a_type_are_in_its_module_or_below_it() {
    let sources = engine();
    let inherent = Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();
    for (module, code) in &sources {
        for found in inherent.captures_iter(code) {
            let definition = Regex::new(&format!(r"(struct|enum) {}\b", &found[1])).unwrap();
            let mut enclosing = (0..=module.len()).map(|length| &sources[&module[..length]]);
            assert!(
                enclosing.any(|code| definition.is_match(code)),
                "{module:?} has `{}`",
                &found[0]
            );
        }
    }
}
