//! Turns one TypeScript, JavaScript or JSON file into a JavaScript module.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::syntax::module_record::ModuleRecord;
use oxc::transformer::{TransformOptions, Transformer};
use rehook_model::script::{CompileError, Module};
use rehook_model::typography;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::exports::Interface;
use super::{compile_error, instrument, paths};
use crate::source_map::in_source;

#[derive(Serialize, Deserialize)]
pub struct Transpiled {
    pub module: Module,
    pub interface: Interface,
}

pub fn transpile(file: &str, source: String) -> Result<Transpiled, CompileError> {
    let input = Input {
        file,
        source: &source,
    };
    let (javascript, source_map) = match file.rsplit('.').next() {
        Some("json") => (input.wrap_json()?, String::new()),
        Some("js" | "mjs") => input.generate(SourceType::mjs())?,
        _ => input.generate(SourceType::ts().with_module(true))?,
    };
    let module = Module {
        source,
        javascript,
        source_map,
    };
    let interface = Interface::of(file, &module)?;
    Ok(Transpiled { module, interface })
}

struct Input<'a> {
    file: &'a str,
    source: &'a str,
}

impl Input<'_> {
    /// Returns the JavaScript and its source map.
    fn generate(&self, source_type: SourceType) -> Result<(String, String), CompileError> {
        if let Some(at) = self.source.find('\0') {
            let remedy = "Write it as \\0, and save the file as UTF-8.";
            return Err(self.refuse(at, "The file holds a NUL character", remedy));
        }

        let allocator = Allocator::default();
        let options = ParseOptions {
            parse_regular_expression: true,
            ..ParseOptions::default()
        };
        let parser = Parser::new(&allocator, self.source, source_type);
        let parsed = parser.with_options(options).parse();
        self.refuse_errors(&parsed.diagnostics)?;
        self.refuse_foreign_imports(&parsed.module_record)?;

        let mut program = parsed.program;
        let analysis = SemanticBuilder::new_compiler().with_enum_eval(true);
        let analysed = analysis.build(&program);
        self.refuse_errors(&analysed.diagnostics)?;

        let path = Path::new(self.file);
        let scoping = analysed.semantic.into_scoping();
        let transformed = Transformer::new(&allocator, path, &TransformOptions::default())
            .build_with_scoping(scoping, &mut program);
        self.refuse_errors(&transformed.diagnostics)?;

        instrument::rewrite(&allocator, &mut program).map_err(|span| {
            let remedy = "Release the resource with `await` in a `finally` block.";
            let at = span.start as usize;
            self.refuse(at, "Scripts cannot use `await using`", remedy)
        })?;

        let options = CodegenOptions {
            comments: CommentOptions::disabled(),
            source_map_path: Some(path.to_owned()),
            ..CodegenOptions::default()
        };
        let generated = Codegen::new().with_options(options).build(&program);
        let source_map = generated.map.map(|mut map| {
            // The module keeps its source beside the map.
            map.set_source_contents(Vec::new());
            map.to_json_string()
        });
        let code = generated.code + &instrument::declarations();
        Ok((code, source_map.unwrap_or_default()))
    }

    /// The generated module calls `JSON.parse`, so that large integers keep their digits.
    fn wrap_json(&self) -> Result<String, CompileError> {
        if let Err(error) = serde_json::from_str::<IgnoredAny>(self.source) {
            let earlier = self.source.split_inclusive('\n');
            let line: usize = earlier
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let at = line + error.column().saturating_sub(1);
            let remedy = "Correct it. JSON allows no comments and no trailing commas.";
            return Err(self.refuse(at, format!("Invalid JSON: {error}"), remedy));
        }
        let literal = serde_json::Value::from(self.source);
        Ok(format!("export default JSON.parse({literal});\n"))
    }

    fn refuse_errors(&self, diagnostics: &Diagnostics) -> Result<(), CompileError> {
        let Some(error) = diagnostics.errors().next() else {
            return Ok(());
        };
        let label = error.labels.iter().find(|label| label.primary());
        let offsets = error.labels.iter().map(|label| label.offset());
        let at = label.map(|label| label.offset()).or(offsets.max());
        let at = at.unwrap_or(0) as usize;
        let remedy = match self.source.get(at..) {
            Some(rest) if rest.starts_with(typography::is_curly_quote) => {
                "Replace the curly quotes with straight ones."
            }
            _ => error.help.as_deref().unwrap_or("Correct the syntax."),
        };
        Err(self.refuse(at, &*error.message, remedy))
    }

    /// This check runs before types are stripped, because stripping also drops unused imports.
    fn refuse_foreign_imports(&self, record: &ModuleRecord) -> Result<(), CompileError> {
        if let Some(import) = record.dynamic_imports.first() {
            let remedy = "Use an `import` statement at the top of the file.";
            let at = import.span.start as usize;
            return Err(self.refuse(at, "Scripts cannot use import()", remedy));
        }

        let names_only_types = |statement| {
            let entries = record.import_entries.iter();
            let mut entries = entries.filter(|e| e.statement_span == statement).peekable();
            entries.peek().is_some() && entries.all(|entry| entry.is_type)
        };
        let first = (record.requested_modules.iter())
            .filter(|(specifier, _)| !paths::is_relative(specifier) && **specifier != "rehook")
            .flat_map(|(specifier, uses)| uses.iter().map(move |used| (specifier, used)))
            .filter(|(_, used)| !used.is_type && !names_only_types(used.statement_span))
            .min_by_key(|(_, used)| used.span.start);
        let Some((specifier, used)) = first else {
            return Ok(());
        };
        let remedy = if specifier.starts_with("node:") {
            "Node's modules do not exist here. Use ctx, or globals such as fetch and crypto."
        } else if specifier.starts_with('.') {
            "Write the path with forward slashes, as in \"./name.js\"."
        } else {
            "Copy or bundle the code into the project folder, and import it as \"./name.js\"."
        };
        let message = format!("Cannot import \"{specifier}\": scripts import only relative files");
        Err(self.refuse(used.span.start as usize, message, remedy))
    }

    fn refuse(&self, offset: usize, message: impl Into<String>, remedy: &str) -> CompileError {
        let location = in_source(self.file, self.source, offset);
        compile_error(message, Some(location), remedy)
    }
}
