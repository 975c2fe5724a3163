//! Turns an entry file and its imports into a [`Program`].
//!
//! The server reads the files and follows the imports. A separate process parses them, because deep
//! nesting overflows the parser's stack. [`instrument`] describes what a stored program relies on.

mod exports;
mod instrument;
pub mod paths;
mod process;
mod transpile;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use rehook_model::script::{CompileError, Location, Program};
use tokio::process::Command;

use self::exports::Import;
use self::process::Compiler;
pub use self::process::{Standby, serve};
pub use self::transpile::Transpiled;
use crate::limits;

pub async fn compile(
    command: Command,
    standby: &Arc<Standby>,
    entry: &str,
    read: impl FnMut(&str) -> io::Result<Option<String>>,
) -> Result<Program, CompileError> {
    let mut sources = Sources {
        read,
        found: Vec::new(),
        unparsed: VecDeque::new(),
        bytes: 0,
    };
    let entry = sources.open_entry(entry)?;

    let mut compiler = standby
        .take()
        .map_or_else(|| Compiler::spawn(command), Ok)?;
    let mut files = BTreeMap::new();
    while let Some((file, source)) = sources.unparsed.pop_front() {
        let transpiled = compiler.transpile(&file, source).await?;
        for import in &transpiled.interface.imports {
            sources.open_import(&file, import)?;
        }
        files.insert(file, transpiled);
    }
    exports::check(&entry, &files)?;

    let modules = files.into_iter().map(|(name, file)| (name, file.module));
    let program = Arc::new(Program {
        entry,
        modules: modules.collect(),
    });
    compiler.check(program.clone()).await?;
    standby.keep(compiler);
    Ok(Arc::unwrap_or_clone(program))
}

fn compile_error(
    message: impl Into<String>,
    location: Option<Location>,
    remedy: impl Into<String>,
) -> CompileError {
    CompileError {
        message: message.into(),
        location,
        remedy: Some(remedy.into()),
    }
}

/// Reads each of a program's files once.
struct Sources<R> {
    read: R,
    found: Vec<String>,
    unparsed: VecDeque<(String, String)>,
    bytes: usize,
}

impl<R: FnMut(&str) -> io::Result<Option<String>>> Sources<R> {
    fn open_entry(&mut self, entry: &str) -> Result<String, CompileError> {
        let remedy = "Give the script's path from the project folder, such as \"hooks/fulfil.ts\".";
        let Some(file) = paths::normalise(entry) else {
            let message = format!("The script {entry} is not inside the project folder");
            return Err(compile_error(message, None, remedy));
        };
        if !self.open(&file, None)? {
            let message = format!("The script {file} does not exist");
            return Err(compile_error(message, None, remedy));
        }
        Ok(file)
    }

    fn open_import(&mut self, importer: &str, import: &Import) -> Result<(), CompileError> {
        let specifier = &import.specifier;
        let location = import.location.clone();
        let Some(candidates) = paths::candidates(importer, specifier) else {
            let message = format!("\"{specifier}\" is outside the project folder");
            let remedy = "Move the file into the project folder.";
            return Err(compile_error(message, location, remedy));
        };
        for candidate in &candidates {
            if self.open(candidate, location.as_ref())? {
                return Ok(());
            }
        }
        let message = format!("Cannot find \"{specifier}\"");
        let remedy = format!("Correct the path, or create {}.", candidates[0]);
        Err(compile_error(message, location, remedy))
    }

    /// Queues the file for parsing unless it is already known. Returns whether it exists.
    fn open(&mut self, file: &str, wanted_at: Option<&Location>) -> Result<bool, CompileError> {
        if self.found.iter().any(|found| found == file) {
            return Ok(true);
        }
        let source = match (self.read)(file) {
            Ok(Some(source)) => source,
            Ok(None) => return Ok(false),
            Err(error) if is_missing(&error) => return Ok(false),
            Err(error) => {
                let message = format!("Cannot read {file}: {error}");
                let remedy = "Make it a readable text file in UTF-8.";
                return Err(compile_error(message, wanted_at.cloned(), remedy));
            }
        };

        self.bytes += source.len();
        if self.bytes > limits::SOURCE_BYTES || self.found.len() == limits::SOURCE_FILES {
            let message = format!(
                "With {file}, the script is over the limit of {} or {} files",
                limits::size(limits::SOURCE_BYTES),
                limits::SOURCE_FILES,
            );
            let remedy = "Import less, or fetch large data when the hook runs.";
            return Err(compile_error(message, wanted_at.cloned(), remedy));
        }

        // A checkout on another system must give the same program, and so the same version.
        let source = source.trim_start_matches('\u{feff}');
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        self.found.push(file.to_owned());
        self.unparsed.push_back((file.to_owned(), source));
        Ok(true)
    }
}

fn is_missing(error: &io::Error) -> bool {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | IsADirectory)
}
