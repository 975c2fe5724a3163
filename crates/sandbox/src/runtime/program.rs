//! Compiles a program to bytecode once per worker, and loads that for each run.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rehook_model::script::{Program, ScriptError, ScriptErrorKind};
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Context, Ctx, Error, Module, Result, Runtime};

use super::bytecode::Bytecode;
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
    modules: HashMap<String, Bytecode>,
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
        let bytecode = self.modules.get(file);
        bytecode.ok_or_else(|| Error::new_loading(file))?.load(ctx)
    }
}

/// Lets `runtime` import the modules of whichever program it is running.
pub fn serve_imports(runtime: &Runtime) {
    runtime.set_loader(Imports(None), Cached);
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
    written: Arc<Mutex<HashMap<String, Bytecode>>>,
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
        let bytecode = Bytecode::with_line_numbers(&module)?;
        self.written.lock().insert(file.to_owned(), bytecode);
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
