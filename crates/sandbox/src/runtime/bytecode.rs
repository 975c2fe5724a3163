//! Bytecode that is safe to load.

use rquickjs::module::WriteOptions;
use rquickjs::{Ctx, Module, Result};

/// A module that QuickJS serialised in this process.
///
/// QuickJS does not validate bytecode, so loading any other bytes could corrupt memory. This type
/// therefore has no constructor that takes bytes, and must never implement `Deserialize`.
pub struct Bytecode(Vec<u8>);

impl Bytecode {
    pub fn with_line_numbers(module: &Module) -> Result<Self> {
        Self::write(module, false)
    }

    pub fn without_line_numbers(module: &Module) -> Result<Self> {
        Self::write(module, true)
    }

    fn write(module: &Module, strip_debug: bool) -> Result<Self> {
        let options = WriteOptions {
            strip_source: true,
            strip_debug,
            ..WriteOptions::default()
        };
        module.write(options).map(Self)
    }

    #[allow(unsafe_code)]
    #[expect(clippy::disallowed_methods, reason = "this is the one caller")]
    pub fn load<'js>(&self, ctx: &Ctx<'js>) -> Result<Module<'js>> {
        // SAFETY: this build of QuickJS wrote the bytes. It copies them, and keeps no pointer.
        unsafe { Module::load(ctx.clone(), &self.0) }
    }
}
