//! Compiles a program to bytecode once per worker, and loads that for each run.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rehook_model::script::{Program, ScriptError, ScriptErrorKind};
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::WriteOptions;
use rquickjs::{Context, Ctx, Error, Module, Result, Runtime};

use super::failure;
use super::host::Host;
use super::library::RequiredGlobals;
use crate::compile::paths;
use crate::limits;

/// A program in a worker's cache.
pub struct CachedProgram {
    pub program: Arc<Program>,
    compiled: OnceLock<std::result::Result<Arc<CompiledProgram>, ScriptError>>,
}

pub struct CompiledProgram {
    modules: HashMap<String, Vec<u8>>,
    pub required: RequiredGlobals,
}

impl CachedProgram {
    pub fn new(program: Arc<Program>) -> Self {
        Self {
            program,
            compiled: OnceLock::new(),
        }
    }

    pub fn compiled(&self) -> std::result::Result<Arc<CompiledProgram>, ScriptError> {
        let compile = || CompiledProgram::compile(&self.program).map(Arc::new);
        self.compiled.get_or_init(compile).clone()
    }
}

impl CompiledProgram {
    fn compile(program: &Arc<Program>) -> std::result::Result<Self, ScriptError> {
        let unavailable = |error: Error| limits::error(ScriptErrorKind::Thrown, error.to_string());
        let runtime = Runtime::new().map_err(unavailable)?;
        runtime.set_max_stack_size(limits::STACK_BYTES);
        let mut compiler = Compiler {
            program: program.clone(),
            written: Arc::default(),
        };
        runtime.set_loader(Imports(Some(program.clone())), compiler.clone());

        Context::full(&runtime).map_err(unavailable)?.with(|ctx| {
            let entry = compiler.load(&ctx, &program.entry, None);
            entry
                .map(drop)
                .map_err(|error| failure::without_javascript(&ctx, program, error))
        })?;

        let is_separator = |c: char| !c.is_ascii_alphanumeric();
        let words: HashSet<&str> = (program.modules.values())
            .flat_map(|module| module.javascript.split(is_separator))
            .collect();
        Ok(Self {
            modules: std::mem::take(&mut compiler.written.lock()),
            required: RequiredGlobals::from_words(&words),
        })
    }

    pub fn load<'js>(&self, ctx: &Ctx<'js>, file: &str) -> Result<Module<'js>> {
        let bytes = self.modules.get(file);
        read(ctx, bytes.ok_or_else(|| Error::new_loading(file))?)
    }
}

/// Lets `runtime` import the modules of whichever program it is running.
pub fn serve_imports(runtime: &Runtime) {
    runtime.set_loader(Imports(None), Cached);
}

/// Compiles a module that imports nothing.
pub fn of_library(name: &str, source: &str) -> Result<Vec<u8>> {
    let options = WriteOptions {
        strip_source: true,
        // Errors are reported at the author's line, so nobody reads a library's line numbers.
        strip_debug: true,
        ..WriteOptions::default()
    };
    let context = Context::full(&Runtime::new()?)?;
    context.with(|ctx| Module::declare(ctx, name, source)?.write(options))
}

/// `bytes` must have been written in this module.
#[allow(unsafe_code)]
pub fn read<'js>(ctx: &Ctx<'js>, bytes: &[u8]) -> Result<Module<'js>> {
    // SAFETY: bytecode never leaves the process, so this engine wrote it. The engine copies it.
    unsafe { Module::load(ctx.clone(), bytes) }
}

/// Resolves imports within the given program, or else within the current run's program.
struct Imports(Option<Arc<Program>>);

impl Resolver for Imports {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        let running = || Host::of(ctx).script.program.clone();
        let program = self.0.clone().unwrap_or_else(running);
        paths::resolve(&program.modules, importer, specifier)
            .ok_or_else(|| Error::new_resolving(importer, specifier))
    }
}

/// Compiles a program's modules. QuickJS calls it again for each import while it declares a module.
#[derive(Clone)]
struct Compiler {
    program: Arc<Program>,
    written: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Loader for Compiler {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        file: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let source = self.program.modules.get(file);
        let source = source.ok_or_else(|| Error::new_loading(file))?;
        let module = Module::declare(ctx.clone(), file, source.javascript.as_str())?;
        let bytes = module.write(WriteOptions {
            strip_source: true,
            ..WriteOptions::default()
        })?;
        self.written.lock().insert(file.to_owned(), bytes);
        Ok(module)
    }
}

struct Cached;

impl Loader for Cached {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        file: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let compiled = Host::of(ctx).script.compiled();
        (compiled.map_err(|_| Error::new_loading(file))?).load(ctx, file)
    }
}
