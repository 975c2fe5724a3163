//! The few calls that JSON makes for each value, straight to the engine.
//!
//! rquickjs's own values count a reference to their context whenever one is made or dropped, which
//! here would be a good part of the work.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr;

use rquickjs::{Ctx, Error, Result, Value, qjs};

/// `JS_CLASS_OBJECT`, which the engine fixes but does not export.
const PLAIN_CLASS: qjs::JSClassID = 1;

/// Every call below relies on this: the context is live and held by this thread for `'a`, each
/// [`Held`] and [`Key`] owns one reference, and a thread is in only one context at a time.
#[derive(Clone, Copy)]
pub struct Engine<'a, 'js> {
    pub ctx: &'a Ctx<'js>,
}

pub struct Held<'a, 'js>(Engine<'a, 'js>, qjs::JSValue);

/// The name of a property.
pub struct Key<'a, 'js>(Engine<'a, 'js>, qjs::JSAtom);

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
    LeftOut,
}

/// An object literal or an instance of a script's class: not a boxed number, a proxy or the like.
pub fn is_plain(value: &Value) -> bool {
    // SAFETY: the value is live, and the call only reads it.
    unsafe { qjs::JS_GetClassID(value.as_raw()) == PLAIN_CLASS }
}

impl<'a, 'js> Engine<'a, 'js> {
    fn raw(self) -> *mut qjs::JSContext {
        self.ctx.as_raw().as_ptr()
    }

    /// Takes over what a call has returned.
    fn own(self, value: qjs::JSValue) -> Result<Held<'a, 'js>> {
        // SAFETY: it reads only the tag.
        match unsafe { qjs::JS_IsException(value) } {
            true => Err(Error::Exception),
            false => Ok(Held(self, value)),
        }
    }

    pub fn hold(self, value: &Value<'js>) -> Held<'a, 'js> {
        // SAFETY: see the type.
        Held(self, unsafe {
            qjs::JS_DupValue(self.raw(), value.as_raw())
        })
    }

    pub fn null(self) -> Held<'a, 'js> {
        Held(self, qjs::JS_NULL)
    }

    pub fn bool(self, value: bool) -> Held<'a, 'js> {
        Held(self, if value { qjs::JS_TRUE } else { qjs::JS_FALSE })
    }

    pub fn number(self, value: f64) -> Held<'a, 'js> {
        let small = value as i32;
        match f64::from(small).to_bits() == value.to_bits() {
            true => Held(self, qjs::JS_MKVAL(qjs::JS_TAG_INT, small)),
            false => Held(self, qjs::__JS_NewFloat64(value)),
        }
    }

    pub fn big_int(self, value: i64) -> Result<Held<'a, 'js>> {
        // SAFETY: see the type.
        self.own(unsafe { qjs::JS_NewBigInt64(self.raw(), value) })
    }

    pub fn string(self, text: &str) -> Result<Held<'a, 'js>> {
        // SAFETY: see the type. The engine copies the text.
        self.own(unsafe { qjs::JS_NewStringLen(self.raw(), text.as_ptr().cast(), text.len() as _) })
    }

    pub fn object(self) -> Result<Held<'a, 'js>> {
        // SAFETY: see the type.
        self.own(unsafe { qjs::JS_NewObject(self.raw()) })
    }

    pub fn array(self) -> Result<Held<'a, 'js>> {
        // SAFETY: see the type.
        self.own(unsafe { qjs::JS_NewArray(self.raw()) })
    }

    pub fn key(self, name: &str) -> Result<Key<'a, 'js>> {
        // SAFETY: see the type. The engine copies the text.
        let atom = unsafe {
            // The direct way looks the bytes up as if they were Latin-1.
            match name.is_ascii() {
                true => qjs::JS_NewAtomLen(self.raw(), name.as_ptr().cast(), name.len() as _),
                false => qjs::JS_ValueToAtom(self.raw(), self.string(name)?.1),
            }
        };
        match atom {
            qjs::JS_ATOM_NULL => Err(Error::Exception),
            _ => Ok(Key(self, atom)),
        }
    }
}

impl<'a, 'js> Held<'a, 'js> {
    pub fn to_value(&self) -> Value<'js> {
        // SAFETY: see `Engine`. The new value gets a reference of its own.
        unsafe { Value::from_raw(self.0.ctx.clone(), qjs::JS_DupValue(self.0.raw(), self.1)) }
    }

    pub fn kind(&self) -> Kind {
        let value = self.1;
        // SAFETY: see `Engine`. Each payload is read under its own tag.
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
                qjs::JS_TAG_OBJECT if !qjs::JS_IsFunction(self.0.raw(), value) => Kind::OtherObject,
                _ => Kind::LeftOut,
            }
        }
    }

    pub fn is_object(&self) -> bool {
        // SAFETY: it reads only the tag.
        unsafe { qjs::JS_IsObject(self.1) }
    }

    /// Differs between any two objects that are held at once.
    pub fn id(&self) -> usize {
        // SAFETY: the payload is read under its own tag.
        match self.is_object() {
            true => unsafe { qjs::JS_VALUE_GET_PTR(self.1).addr() },
            false => 0,
        }
    }

    /// Adds an own property, as an object literal does: no setter is called.
    pub fn define(&self, key: &Key, value: Self) -> Result<()> {
        let (value, flags) = (ManuallyDrop::new(value).1, qjs::JS_PROP_C_W_E as _);
        // SAFETY: see `Engine`. The call takes over the value's reference, even if it fails.
        checked(unsafe { qjs::JS_DefinePropertyValue(self.0.raw(), self.1, key.1, value, flags) })
    }

    pub fn define_item(&self, index: u32, value: Self) -> Result<()> {
        let (value, flags) = (ManuallyDrop::new(value).1, qjs::JS_PROP_C_W_E as _);
        // SAFETY: as in `define`.
        checked(unsafe {
            qjs::JS_DefinePropertyValueUint32(self.0.raw(), self.1, index, value, flags)
        })
    }

    pub fn get(&self, key: &Key) -> Result<Self> {
        // SAFETY: see `Engine`.
        (self.0).own(unsafe { qjs::JS_GetProperty(self.0.raw(), self.1, key.1) })
    }

    pub fn item(&self, index: u32) -> Result<Self> {
        // SAFETY: see `Engine`.
        (self.0).own(unsafe { qjs::JS_GetPropertyUint32(self.0.raw(), self.1, index) })
    }

    pub fn length(&self) -> Result<u32> {
        let mut length = 0;
        // SAFETY: see `Engine`.
        checked(unsafe { qjs::JS_GetLength(self.0.raw(), self.1, &mut length) })?;
        Ok(length as u32)
    }

    /// Visits what `Object.keys` gives at the outset.
    pub fn each_key(&self, mut visit: impl FnMut(&Key<'a, 'js>) -> Result<()>) -> Result<()> {
        let (ctx, mut table, mut count) = (self.0.raw(), ptr::null_mut(), 0);
        let flags = (qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_ENUM_ONLY) as _;
        // SAFETY: see `Engine`. The table has `count` entries, and owns their references.
        unsafe {
            let status = qjs::JS_GetOwnPropertyNames(ctx, &mut table, &mut count, self.1, flags);
            checked(status)?;
            let key = |at| ManuallyDrop::new(Key(self.0, (*table.add(at)).atom));
            let visited = (0..count as usize).try_for_each(|at| visit(&key(at)));
            qjs::JS_FreePropertyEnum(ctx, table, count);
            visited
        }
    }

    /// The value as a string in UTF-8, where a lone surrogate is three invalid bytes.
    pub fn with_text<T>(&self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let mut length = 0;
        // SAFETY: see `Engine`. The bytes stay as they are until they are freed.
        unsafe {
            let text = qjs::JS_ToCStringLen2(self.0.raw(), &mut length, self.1, false);
            if text.is_null() {
                return Err(Error::Exception);
            }
            let result = read(std::slice::from_raw_parts(text.cast(), length as usize));
            qjs::JS_FreeCString(self.0.raw(), text);
            result
        }
    }
}

impl<'a, 'js> Key<'a, 'js> {
    /// Differs between any two keys that are held at once.
    pub fn id(&self) -> u32 {
        self.1
    }

    pub fn name(&self) -> Result<Held<'a, 'js>> {
        // SAFETY: see `Engine`.
        (self.0).own(unsafe { qjs::JS_AtomToString(self.0.raw(), self.1) })
    }
}

impl Clone for Key<'_, '_> {
    fn clone(&self) -> Self {
        // SAFETY: see `Engine`.
        Self(self.0, unsafe { qjs::JS_DupAtom(self.0.raw(), self.1) })
    }
}

impl Drop for Key<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: see `Engine`.
        unsafe { qjs::JS_FreeAtom(self.0.raw(), self.1) }
    }
}

impl Drop for Held<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: see `Engine`.
        unsafe {
            if qjs::JS_VALUE_HAS_REF_COUNT(self.1) {
                qjs::JS_FreeValue(self.0.raw(), self.1);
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
