//! The Rust functions that each library in `js/` is given. `js/natives.d.ts` declares them.
//!
//! The natives trust no argument, since a script can alter the built-ins that the libraries use.

/// Sets each function on an object.
macro_rules! define {
    ($object:expr, { $($name:literal: $function:expr,)* }) => {{
        use crate::runtime::pooled::RuntimeData;
        $($object.set($name, RuntimeData::function($object.ctx(), $function)?)?;)*
        Ok(())
    }};
}

pub mod answers;
pub mod console;
pub mod core;
pub mod crypto;
pub mod encoding;
pub mod entropy;
pub mod http;
pub mod json;
pub mod services;
pub mod steps;
pub mod timers;
pub mod url;

pub fn none(_: &rquickjs::Object) -> rquickjs::Result<()> {
    Ok(())
}
