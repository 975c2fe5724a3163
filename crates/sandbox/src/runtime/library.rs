//! The JavaScript half of the script API, loaded piece by piece.
//!
//! Each file in `js/` exports one function. It is called with that library's natives and the core
//! library, and returns what the library offers.

use std::collections::HashSet;
use std::sync::OnceLock;

use rquickjs::function::Opt;
use rquickjs::prelude::List;
use rquickjs::{Ctx, Exception, Function, Object, Persistent, Result, Value};

use super::intrinsics::Intrinsic::{self, Base64, Binary, Collections, Date};
use super::slot::Fixtures;
use super::{bytecode, natives};

struct Library {
    name: &'static str,
    source: &'static str,
    natives: fn(&Object) -> Result<()>,
    needs: &'static [Intrinsic],
    globals: Globals,
}

enum Globals {
    /// The library is loaded before a script that names one of these, or else when one is read.
    Adds(&'static [&'static str]),
    /// It is loaded before a script that mentions one of these, and sets them up itself.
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

static BYTECODE: [OnceLock<Vec<u8>>; LIBRARIES.len()] = [const { OnceLock::new() }; _];

/// Readies a new context for scripts with these mentions, and gives the core library.
pub fn set_up<'js>(ctx: &Ctx<'js>, mentions: &Mentions) -> Result<Object<'js>> {
    // Those of every library, because none can be made during a run.
    let natives = LIBRARIES.iter().map(|library| {
        let natives = Object::new(ctx.clone())?;
        (library.natives)(&natives)?;
        Ok(Persistent::save(ctx, natives))
    });
    let natives = natives.collect::<Result<_>>()?;
    Fixtures::of(ctx).natives.get_or_init(|| natives);

    let core = instantiate(ctx.clone(), "core".into(), Opt(None))?;
    mentions.install(ctx, &core)?;
    Ok(core)
}

/// Runs a library's function. Remembering the result is up to the core library.
pub fn instantiate<'js>(ctx: Ctx<'js>, name: String, core: Opt<Value<'js>>) -> Result<Object<'js>> {
    let Some(index) = LIBRARIES.iter().position(|library| library.name == name) else {
        return Err(Exception::throw_internal(&ctx, "no such library"));
    };
    let library = &LIBRARIES[index];
    let bytes = BYTECODE[index].get_or_init(|| {
        bytecode::of_library(&format!("rehook:{name}"), library.source)
            .expect("the libraries in js/ are valid")
    });

    for intrinsic in library.needs {
        intrinsic.ensure(&ctx)?;
    }
    let natives = Fixtures::of(&ctx)
        .natives
        .get()
        .map(|all| all[index].clone());
    let natives = natives.ok_or(rquickjs::Error::Unknown)?.restore(&ctx)?;
    let (module, evaluated) = bytecode::read(&ctx, bytes)?.eval()?;
    evaluated.result::<()>().transpose()?;
    let function: Function = module.get("default")?;
    function.call((natives, core.0))
}

/// The optional globals that a program could reach. With no `eval`, it has to spell out either
/// their names or that of the global object.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Mentions {
    intrinsics: Vec<Intrinsic>,
    /// The libraries to load before the script.
    loaded: Vec<&'static str>,
    /// Each global, with its library.
    lazy: Vec<(&'static str, &'static str)>,
    math: bool,
    global_object: bool,
}

impl Mentions {
    pub fn among(words: &HashSet<&str>) -> Self {
        let global_object = words.contains("globalThis") || words.contains("self");
        let mentioned = |global: &&str| global_object || words.contains(global);
        let mut mentions = Self {
            math: mentioned(&"Math"),
            global_object,
            ..Self::default()
        };
        for intrinsic in Intrinsic::PUBLIC {
            if intrinsic.globals().iter().any(mentioned) {
                mentions.intrinsics.push(intrinsic);
            }
        }
        for library in &LIBRARIES {
            match library.globals {
                Adds(globals) => {
                    if globals.iter().any(|global| words.contains(global)) {
                        mentions.loaded.push(library.name);
                    }
                    let globals = globals.iter().copied().filter(mentioned);
                    mentions.lazy.extend(globals.map(|it| (it, library.name)));
                }
                Patches(globals) if globals.iter().any(mentioned) => {
                    mentions.loaded.push(library.name);
                }
                Patches(_) => {}
            }
        }
        if words.contains("step") {
            mentions.loaded.push("steps");
        }
        mentions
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
