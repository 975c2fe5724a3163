//! QuickJS's optional built-ins. Each one enlarges the heap that every run must restore.
//!
//! `eval` and `new Function` are never added, because their code would escape the rewriting of
//! `await`. Nor is `WeakRef`, which reveals garbage collection and so differs on a retry.

use rquickjs::context::intrinsic;
use rquickjs::{Ctx, Error, Result, qjs};

use super::pooled::RuntimeData;

/// Every runtime has these, besides `Object`, `Array`, `Math` and the like.
pub type Always = (intrinsic::Json, intrinsic::Promise, intrinsic::RegExp);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    Base64,
    Binary,
    Collections,
    /// Only the `clock` library may ask for it, because it reads the real time.
    Date,
    Proxy,
}

impl Intrinsic {
    pub const PUBLIC: [Self; 4] = [Self::Base64, Self::Binary, Self::Collections, Self::Proxy];

    pub fn globals(self) -> &'static [&'static str] {
        match self {
            Self::Base64 => &["atob", "btoa", "DOMException"],
            Self::Binary => &[
                "ArrayBuffer",
                "Atomics",
                "BigInt64Array",
                "BigUint64Array",
                "DataView",
                "Float16Array",
                "Float32Array",
                "Float64Array",
                "Int16Array",
                "Int32Array",
                "Int8Array",
                "SharedArrayBuffer",
                "Uint16Array",
                "Uint32Array",
                "Uint8Array",
                "Uint8ClampedArray",
            ],
            Self::Collections => &["Map", "Set", "WeakMap", "WeakSet"],
            Self::Date => &["Date"],
            Self::Proxy => &["Proxy"],
        }
    }

    pub fn is_present(self, ctx: &Ctx) -> bool {
        RuntimeData::of(ctx).intrinsics.get() & 1 << self as u8 != 0
    }

    /// Adds the built-in to the context, unless it is already there.
    #[allow(unsafe_code)]
    pub fn ensure(self, ctx: &Ctx) -> Result<()> {
        if self.is_present(ctx) {
            return Ok(());
        }
        let added = &RuntimeData::of(ctx).intrinsics;
        added.set(added.get() | 1 << self as u8);
        let add = match self {
            Self::Base64 => qjs::JS_AddIntrinsicAToB,
            Self::Binary => qjs::JS_AddIntrinsicTypedArrays,
            Self::Collections => qjs::JS_AddIntrinsicMapSet,
            Self::Date => qjs::JS_AddIntrinsicDate,
            Self::Proxy => qjs::JS_AddIntrinsicProxy,
        };
        // SAFETY: the context is live and held by this thread, and gets each intrinsic once.
        match unsafe { add(ctx.as_raw().as_ptr()) } {
            0 => Ok(()),
            _ => Err(Error::Exception),
        }
    }
}
