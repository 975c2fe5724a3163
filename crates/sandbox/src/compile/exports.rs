//! Checks that every imported name is exported. QuickJS would only find out by running the script.

use std::collections::BTreeMap;

use oxc::allocator::Allocator;
use oxc::parser::Parser;
use oxc::span::{SourceType, Span};
use oxc::syntax::module_record::{ExportExportName, ExportImportName, ImportImportName};
use rehook_model::script::{CompileError, Location, Module};
use serde::{Deserialize, Serialize};

use super::{Transpiled, compile_error, paths};
use crate::source_map::{SourceMapper, in_source};

/// The imports and exports of a module, after its types have been stripped.
#[derive(Default, Serialize, Deserialize)]
pub struct Interface {
    /// The imports are in source order.
    pub imports: Vec<Import>,
    exports: Vec<String>,
    /// The specifiers of `export * from`.
    export_all_from: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Import {
    pub specifier: String,
    pub location: Option<Location>,
    /// The imported names, each with its offset in the generated JavaScript.
    names: Vec<(String, u32)>,
}

impl Interface {
    pub fn of(file: &str, module: &Module) -> Result<Self, CompileError> {
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, &module.javascript, SourceType::mjs()).parse();
        let record = parsed.module_record;
        let mapper = SourceMapper::new(file, module);
        let mut interface = Self::default();

        let mut requests: Vec<_> = (record.requested_modules.iter())
            .filter_map(|(specifier, uses)| Some((uses.first()?.statement_span.start, specifier)))
            .collect();
        requests.sort_by_key(|(start, _)| *start);
        for (start, specifier) in requests {
            let location = mapper.of_offset(start as usize);
            if !paths::is_relative(specifier) {
                let message = format!("\"{specifier}\" holds only types");
                let remedy = "Write `import type`. The API itself is the hook's `ctx` argument.";
                return Err(compile_error(message, location, remedy));
            }
            interface.imports.push(Import {
                specifier: specifier.to_string(),
                location,
                names: Vec::new(),
            });
        }

        for entry in &record.import_entries {
            let from = &entry.module_request.name;
            match &entry.import_name {
                ImportImportName::Name(name) => interface.add_import(from, &name.name, name.span),
                ImportImportName::Default(span) => interface.add_import(from, "default", *span),
                ImportImportName::NamespaceObject => {}
            }
        }

        let entries = (record.local_export_entries.iter())
            .chain(&record.indirect_export_entries)
            .chain(&record.star_export_entries);
        for entry in entries {
            match &entry.export_name {
                ExportExportName::Name(name) => interface.exports.push(name.name.to_string()),
                ExportExportName::Default(_) => interface.exports.push("default".into()),
                ExportExportName::Null => {}
            }
            let Some(from) = &entry.module_request else {
                continue;
            };
            // `import x from "./a"; export { x }` is listed here too, under its local name.
            let is_an_import = (record.import_entries.iter())
                .any(|import| import.module_request.span == from.span);
            match &entry.import_name {
                ExportImportName::Name(name) if !is_an_import => {
                    interface.add_import(&from.name, &name.name, name.span);
                }
                ExportImportName::AllButDefault => {
                    interface.export_all_from.push(from.name.to_string());
                }
                _ => {}
            }
        }
        Ok(interface)
    }

    fn add_import(&mut self, specifier: &str, name: &str, span: Span) {
        if let Some(import) = self.imports.iter_mut().find(|i| i.specifier == specifier) {
            import.names.push((name.to_owned(), span.start));
        }
    }
}

type Files = BTreeMap<String, Transpiled>;

pub fn check(entry: &str, files: &Files) -> Result<(), CompileError> {
    for (file, transpiled) in files {
        for import in &transpiled.interface.imports {
            let Some(target) = paths::resolve(files, file, &import.specifier) else {
                continue;
            };
            let mut names = import.names.iter();
            if let Some((name, at)) = names.find(|(name, _)| !exports(files, &target, name)) {
                let location = SourceMapper::new(file, &transpiled.module).of_offset(*at as usize);
                return Err(not_exported(&target, name, location));
            }
        }
    }

    if !exports(files, entry, "default") {
        return Err(compile_error(
            format!("{entry} has no default export"),
            Some(in_source(entry, &files[entry].module.source, 0)),
            "Export the hook as `export default async function (event, ctx) { … }`.",
        ));
    }
    Ok(())
}

fn exports(files: &Files, file: &str, name: &str) -> bool {
    let mut reached = vec![file.to_owned()];
    let mut next = 0;
    while let Some(file) = reached.get(next).cloned() {
        next += 1;
        let interface = &files[&file].interface;
        if interface.exports.iter().any(|export| export == name) {
            return true;
        }
        if name == "default" {
            return false;
        }
        for specifier in &interface.export_all_from {
            let target = paths::resolve(files, &file, specifier);
            reached.extend(target.filter(|target| !reached.contains(target)));
        }
    }
    false
}

fn not_exported(file: &str, name: &str, location: Option<Location>) -> CompileError {
    if name == "default" {
        let remedy = "Import a name in braces, or add an `export default` there.";
        return compile_error(format!("{file} has no default export"), location, remedy);
    }
    let remedy = if file.ends_with(".json") {
        "Import a JSON file whole: `import data from \"./data.json\"`."
    } else {
        "Export it there, or correct the name. For a type, write `import type` or `export type`."
    };
    let message = format!("{file} does not export \"{name}\"");
    compile_error(message, location, remedy)
}
