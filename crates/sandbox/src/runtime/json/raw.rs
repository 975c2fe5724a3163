//! Direct calls into QuickJS, for what the writer does with each value.
//!
//! rquickjs's own values update their context's reference count whenever one is made or dropped,
//! which would be a large part of the writer's work.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr;

use rquickjs::{Ctx, Error, Result, Value, qjs};

/// This is `JS_CLASS_OBJECT`, which QuickJS does not export.
const PLAIN_CLASS: qjs::JSClassID = 1;

/// Every call below relies on three facts. The context is live and held by this thread for `'a`.
/// Each [`RawValue`] and [`RawKey`] owns one reference. A thread is in only one context at a time.
#[derive(Clone, Copy)]
pub struct RawContext<'a, 'js> {
    pub ctx: &'a Ctx<'js>,
}

pub struct RawValue<'a, 'js>(RawContext<'a, 'js>, qjs::JSValue);

/// The name of a property.
pub struct RawKey<'a, 'js>(RawContext<'a, 'js>, qjs::JSAtom);

pub enum Kind {
    Null,
    Bool(bool),
    Number(f64),
    BigInt,
    String,
    Array,
    PlainObject,
    OtherObject,
    /// `undefined`, a symbol or a function.
    Omitted,
}

/// Returns whether the value is an object literal or an instance of a script's class.
pub fn is_plain(value: &Value) -> bool {
    // SAFETY: the value is live, and the call only reads it.
    unsafe { qjs::JS_GetClassID(value.as_raw()) == PLAIN_CLASS }
}

impl<'a, 'js> RawContext<'a, 'js> {
    fn as_ptr(self) -> *mut qjs::JSContext {
        self.ctx.as_raw().as_ptr()
    }

    /// Takes ownership of a value that QuickJS has returned.
    fn own(self, value: qjs::JSValue) -> Result<RawValue<'a, 'js>> {
        // SAFETY: it reads only the tag.
        match unsafe { qjs::JS_IsException(value) } {
            true => Err(Error::Exception),
            false => Ok(RawValue(self, value)),
        }
    }

    pub fn hold(self, value: &Value<'js>) -> RawValue<'a, 'js> {
        // SAFETY: see the type.
        RawValue(self, unsafe {
            qjs::JS_DupValue(self.as_ptr(), value.as_raw())
        })
    }

    pub fn to_json_key(self) -> Result<RawKey<'a, 'js>> {
        // SAFETY: see the type. QuickJS copies the text.
        match unsafe { qjs::JS_NewAtom(self.as_ptr(), c"toJSON".as_ptr()) } {
            qjs::JS_ATOM_NULL => Err(Error::Exception),
            atom => Ok(RawKey(self, atom)),
        }
    }
}

impl<'a, 'js> RawValue<'a, 'js> {
    pub fn to_value(&self) -> Value<'js> {
        // SAFETY: see `RawContext`. The new value gets a reference of its own.
        unsafe {
            Value::from_raw(
                self.0.ctx.clone(),
                qjs::JS_DupValue(self.0.as_ptr(), self.1),
            )
        }
    }

    pub fn kind(&self) -> Kind {
        let value = self.1;
        // SAFETY: see `RawContext`. Each payload is read under its own tag.
        unsafe {
            match qjs::JS_VALUE_GET_NORM_TAG(value) {
                qjs::JS_TAG_STRING | qjs::JS_TAG_STRING_ROPE => Kind::String,
                qjs::JS_TAG_INT => Kind::Number(qjs::JS_VALUE_GET_INT(value).into()),
                qjs::JS_TAG_FLOAT64 => Kind::Number(qjs::JS_VALUE_GET_FLOAT64(value)),
                qjs::JS_TAG_BOOL => Kind::Bool(qjs::JS_VALUE_GET_BOOL(value)),
                qjs::JS_TAG_NULL => Kind::Null,
                qjs::JS_TAG_BIG_INT | qjs::JS_TAG_SHORT_BIG_INT => Kind::BigInt,
                qjs::JS_TAG_OBJECT if qjs::JS_GetClassID(value) == PLAIN_CLASS => Kind::PlainObject,
                qjs::JS_TAG_OBJECT if qjs::JS_IsArray(value) => Kind::Array,
                qjs::JS_TAG_OBJECT if !qjs::JS_IsFunction(self.0.as_ptr(), value) => {
                    Kind::OtherObject
                }
                _ => Kind::Omitted,
            }
        }
    }

    pub fn is_object(&self) -> bool {
        // SAFETY: it reads only the tag.
        unsafe { qjs::JS_IsObject(self.1) }
    }

    /// Returns a number that differs between any two live objects.
    pub fn id(&self) -> usize {
        // SAFETY: the payload is read under its own tag.
        match self.is_object() {
            true => unsafe { qjs::JS_VALUE_GET_PTR(self.1).addr() },
            false => 0,
        }
    }

    pub fn get(&self, key: &RawKey) -> Result<Self> {
        // SAFETY: see `RawContext`.
        (self.0).own(unsafe { qjs::JS_GetProperty(self.0.as_ptr(), self.1, key.1) })
    }

    pub fn item(&self, index: u32) -> Result<Self> {
        // SAFETY: see `RawContext`.
        (self.0).own(unsafe { qjs::JS_GetPropertyUint32(self.0.as_ptr(), self.1, index) })
    }

    pub fn length(&self) -> Result<u32> {
        let mut length = 0;
        // SAFETY: see `RawContext`.
        checked(unsafe { qjs::JS_GetLength(self.0.as_ptr(), self.1, &mut length) })?;
        Ok(length as u32)
    }

    /// Visits what `Object.keys` gives at the outset.
    pub fn each_key(&self, mut visit: impl FnMut(&RawKey<'a, 'js>) -> Result<()>) -> Result<()> {
        let ctx = self.0.as_ptr();
        let mut table = ptr::null_mut();
        let mut count = 0;
        let flags = (qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_ENUM_ONLY) as _;
        // SAFETY: see `RawContext`. The table has `count` entries, and owns their references.
        unsafe {
            let status = qjs::JS_GetOwnPropertyNames(ctx, &mut table, &mut count, self.1, flags);
            checked(status)?;
            let key = |at| ManuallyDrop::new(RawKey(self.0, (*table.add(at)).atom));
            let visited = (0..count as usize).try_for_each(|at| visit(&key(at)));
            qjs::JS_FreePropertyEnum(ctx, table, count);
            visited
        }
    }

    /// Passes the value to `read` as UTF-8, in which a lone surrogate is three invalid bytes.
    pub fn with_text<T>(&self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let mut length = 0;
        // SAFETY: see `RawContext`. The bytes stay as they are until they are freed.
        unsafe {
            let text = qjs::JS_ToCStringLen2(self.0.as_ptr(), &mut length, self.1, false);
            if text.is_null() {
                return Err(Error::Exception);
            }
            let result = read(std::slice::from_raw_parts(text.cast(), length as usize));
            qjs::JS_FreeCString(self.0.as_ptr(), text);
            result
        }
    }
}

impl<'a, 'js> RawKey<'a, 'js> {
    /// Returns a number that differs between any two live keys.
    pub fn id(&self) -> u32 {
        self.1
    }

    pub fn name(&self) -> Result<RawValue<'a, 'js>> {
        // SAFETY: see `RawContext`.
        (self.0).own(unsafe { qjs::JS_AtomToString(self.0.as_ptr(), self.1) })
    }
}

impl Clone for RawKey<'_, '_> {
    fn clone(&self) -> Self {
        // SAFETY: see `RawContext`.
        Self(self.0, unsafe { qjs::JS_DupAtom(self.0.as_ptr(), self.1) })
    }
}

impl Drop for RawKey<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: see `RawContext`.
        unsafe { qjs::JS_FreeAtom(self.0.as_ptr(), self.1) }
    }
}

impl Drop for RawValue<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: see `RawContext`.
        unsafe {
            if qjs::JS_VALUE_HAS_REF_COUNT(self.1) {
                qjs::JS_FreeValue(self.0.as_ptr(), self.1);
            }
        }
    }
}

fn checked(status: std::ffi::c_int) -> Result<()> {
    if status < 0 {
        return Err(Error::Exception);
    }
    Ok(())
}
