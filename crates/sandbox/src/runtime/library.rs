//! The JavaScript half of the script API, loaded piece by piece.
//!
//! Each file in `js/` exports one function. It is called with that library's natives and the core
//! library, and returns what the library offers.

use std::collections::HashSet;
use std::sync::OnceLock;

use rquickjs::function::Opt;
use rquickjs::prelude::List;
use rquickjs::{Context, Ctx, Exception, Function, Module, Object, Result, Runtime, Value};

use super::bytecode::Bytecode;
use super::intrinsics::Intrinsic::{self, Base64, Binary, Collections, Date};
use super::natives;
use super::pooled::RuntimeData;

struct Library {
    name: &'static str,
    source: &'static str,
    natives: fn(&Object) -> Result<()>,
    needs: &'static [Intrinsic],
    globals: Globals,
}

impl Library {
    /// Errors are reported at the author's line, so nobody reads a library's line numbers.
    fn compile(&self) -> Result<Bytecode> {
        let name = format!("rehook:{}", self.name);
        Context::full(&Runtime::new()?)?
            .with(|ctx| Bytecode::without_line_numbers(&Module::declare(ctx, name, self.source)?))
    }
}

enum Globals {
    /// The library is loaded before a script that names one of these, or else when one is read.
    Adds(&'static [&'static str]),
    /// The library is loaded before a script that can reach one of these, and patches them itself.
    Patches(&'static [&'static str]),
}

macro_rules! library {
    ($name:literal, $natives:expr, $needs:expr, $globals:expr) => {
        Library {
            name: $name,
            source: include_str!(concat!("../../js/", $name, ".js")),
            natives: $natives,
            needs: &$needs,
            globals: $globals,
        }
    };
}

use Globals::{Adds, Patches};
const INTERNAL: Globals = Adds(&[]);

#[rustfmt::skip]
const LIBRARIES: [Library; 18] = [
    library!("core", natives::core::add, [], INTERNAL),
    library!("abort", natives::none, [Base64], Adds(&["AbortController", "AbortSignal"])),
    library!("clock", natives::entropy::add_clock, [Date], Patches(&["Date", "performance"])),
    library!("clone", natives::none, [Base64, Binary, Collections], Adds(&["structuredClone"])),
    library!("console", natives::console::add, [], Adds(&["console"])),
    library!("crypto", natives::crypto::add, [], Adds(&["crypto"])),
    library!("encoding", natives::encoding::add, [Binary], Adds(&["TextDecoder", "TextEncoder"])),
    library!("errors", natives::none, [], INTERNAL),
    library!("fetch", natives::http::add, [Binary], Adds(&["fetch", "Request", "Response"])),
    library!("headers", natives::none, [], Adds(&["Headers"])),
    library!("inspect", natives::none, [], INTERNAL),
    library!("json", natives::json::add, [], Patches(&["JSON"])),
    library!("search-params", natives::url::add_form, [], Adds(&["URLSearchParams"])),
    library!("services", natives::services::add, [], INTERNAL),
    library!("steps", natives::steps::add, [], INTERNAL),
    library!("subtle", natives::crypto::add_subtle, [Base64, Binary], INTERNAL),
    library!("timers", natives::timers::add, [], Adds(&[
        "clearInterval", "clearTimeout", "queueMicrotask", "setInterval", "setTimeout",
    ])),
    library!("url", natives::url::add, [], Adds(&["URL"])),
];

static BYTECODE: [OnceLock<Bytecode>; LIBRARIES.len()] = [const { OnceLock::new() }; _];

/// Installs the required globals in a new context, and returns the core library.
pub fn set_up<'js>(ctx: &Ctx<'js>, required: &RequiredGlobals) -> Result<Object<'js>> {
    // Every library gets its natives now, because none may be created during a run.
    for library in &LIBRARIES {
        let natives = Object::new(ctx.clone())?;
        (library.natives)(&natives)?;
        RuntimeData::add_natives(natives);
    }
    let core = instantiate(ctx.clone(), "core".into(), Opt(None))?;
    required.install(ctx, &core)?;
    Ok(core)
}

/// Runs a library's function. The core library caches the result.
pub fn instantiate<'js>(ctx: Ctx<'js>, name: String, core: Opt<Value<'js>>) -> Result<Object<'js>> {
    let Some(index) = LIBRARIES.iter().position(|library| library.name == name) else {
        return Err(Exception::throw_internal(&ctx, "no such library"));
    };
    let library = &LIBRARIES[index];
    let compile = || library.compile().expect("the libraries in js/ are valid");
    let bytecode = BYTECODE[index].get_or_init(compile);

    for intrinsic in library.needs {
        intrinsic.ensure(&ctx)?;
    }
    let natives = RuntimeData::natives(&ctx, index)?;
    let (module, evaluated) = bytecode.load(&ctx)?.eval()?;
    evaluated.result::<()>().transpose()?;
    let function: Function = module.get("default")?;
    function.call((natives, core.0))
}

/// The optional globals that a program can reach. Since there is no `eval`, its text must contain
/// either their names or the name of the global object.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct RequiredGlobals {
    intrinsics: Vec<Intrinsic>,
    /// The libraries to load before the script.
    loaded: Vec<&'static str>,
    /// The globals to define lazily, each with its library.
    lazy: Vec<(&'static str, &'static str)>,
    math: bool,
    global_object: bool,
}

impl RequiredGlobals {
    pub fn from_words(words: &HashSet<&str>) -> Self {
        let global_object = words.contains("globalThis") || words.contains("self");
        let is_reachable = |global: &&str| global_object || words.contains(global);
        let mut required = Self {
            math: is_reachable(&"Math"),
            global_object,
            ..Self::default()
        };
        for intrinsic in Intrinsic::PUBLIC {
            if intrinsic.globals().iter().any(is_reachable) {
                required.intrinsics.push(intrinsic);
            }
        }
        for library in &LIBRARIES {
            match library.globals {
                Adds(globals) => {
                    if globals.iter().any(|global| words.contains(global)) {
                        required.loaded.push(library.name);
                    }
                    let globals = globals.iter().copied().filter(is_reachable);
                    required.lazy.extend(globals.map(|it| (it, library.name)));
                }
                Patches(globals) if globals.iter().any(is_reachable) => {
                    required.loaded.push(library.name);
                }
                Patches(_) => {}
            }
        }
        if words.contains("step") {
            required.loaded.push("steps");
        }
        required
    }

    fn install<'js>(&self, ctx: &Ctx<'js>, core: &Object<'js>) -> Result<()> {
        for intrinsic in &self.intrinsics {
            intrinsic.ensure(ctx)?;
        }
        if self.math {
            natives::entropy::add_random(&ctx.globals().get("Math")?)?;
        }
        if self.global_object {
            ctx.globals().set("self", ctx.globals())?;
        }
        let lazy: Vec<_> = self.lazy.iter().copied().map(List).collect();
        let install: Function = core.get("install")?;
        install.call((self.loaded.clone(), lazy))
    }
}
