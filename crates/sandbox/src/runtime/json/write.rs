//! Writes plain data as JSON, faster than QuickJS and with BigInt. Other values go to QuickJS.

use std::ops::Range;

use rquickjs::atom::PredefinedAtom;
use rquickjs::function::This;
use rquickjs::{IntoJs, Object, Result, Value};

use super::raw::{Kind, RawContext, RawKey, RawValue};
use super::{SAFE_INTEGER, unescaped_length};
use crate::runtime::convert::{self, Text};
use crate::runtime::host::Host;

/// Deeper values go to QuickJS, which guards the stack.
const MAX_DEPTH: usize = 64;
const KEYS_CACHED: usize = 128;

/// Returns what `JSON.stringify(value)` would, and throws if that is over `limit` bytes.
pub fn stringify<'js>(value: &Value<'js>, what: &str, limit: usize) -> Result<Option<String>> {
    let ctx = value.ctx();
    let raw = RawContext { ctx };
    let mut writer = Writer {
        raw,
        to_json: raw.to_json_key()?,
        keys: [const { None }; KEYS_CACHED],
        path: [0; MAX_DEPTH],
        out: Vec::with_capacity(if value.is_object() { 512 } else { 0 }),
        what,
        limit,
        memory_left: Host::of(ctx).budget.memory_left(),
    };
    let value = writer.apply_to_json(raw.hold(value), || "".into_js(ctx))?;
    if matches!(value.kind(), Kind::Omitted) {
        return Ok(None);
    }
    writer.write(&value, 0)?;
    Ok(Some(
        String::from_utf8(writer.out).map_err(|error| error.utf8_error())?,
    ))
}

struct Writer<'a, 'js> {
    raw: RawContext<'a, 'js>,
    to_json: RawKey<'a, 'js>,
    /// The keys that were written before, each with its range in `out`.
    keys: [Option<(RawKey<'a, 'js>, Range<usize>)>; KEYS_CACHED],
    /// The id of the array or object that is open at each depth.
    path: [usize; MAX_DEPTH],
    out: Vec<u8>,
    what: &'a str,
    limit: usize,
    /// The memory that the run had left when writing began.
    memory_left: usize,
}

impl<'a, 'js> Writer<'a, 'js> {
    fn apply_to_json(
        &self,
        value: RawValue<'a, 'js>,
        key: impl FnOnce() -> Result<Value<'js>>,
    ) -> Result<RawValue<'a, 'js>> {
        let to_json = if value.is_object() {
            value.get(&self.to_json)?
        } else if matches!(value.kind(), Kind::BigInt) {
            let constructor: Object = self.raw.ctx.globals().get("BigInt")?;
            let prototype: Object = constructor.get(PredefinedAtom::Prototype)?;
            self.raw.hold(&prototype).get(&self.to_json)?
        } else {
            return Ok(value);
        };
        let to_json = to_json.is_object().then(|| to_json.to_value());
        match to_json.as_ref().and_then(Value::as_function) {
            Some(to_json) => {
                let replaced = to_json.call((This(value.to_value()), key()?))?;
                Ok(self.raw.hold(&replaced))
            }
            None => Ok(value),
        }
    }

    fn write(&mut self, value: &RawValue<'a, 'js>, depth: usize) -> Result<()> {
        match value.kind() {
            Kind::String => self.write_string(value)?,
            Kind::Bool(boolean) => self.write_scalar(&boolean),
            Kind::Number(number) if is_safe_integer(number) => self.write_scalar(&(number as i64)),
            Kind::Number(number) if !number.is_finite() => self.write_scalar(&()),
            Kind::Null | Kind::Omitted => self.write_scalar(&()),
            Kind::Number(_) | Kind::BigInt => value.with_text(|digits| {
                self.out.extend_from_slice(digits);
                Ok(())
            })?,
            Kind::Array if depth < MAX_DEPTH => self.write_array(value, depth)?,
            Kind::PlainObject if depth < MAX_DEPTH => self.write_object(value, depth)?,
            Kind::Array | Kind::PlainObject | Kind::OtherObject => {
                let ctx = self.raw.ctx;
                let Text(json) =
                    Host::of(ctx).call(ctx, ("json", "finish"), (value.to_value(),))?;
                self.out.extend_from_slice(json.as_bytes());
            }
        }
        self.check_size(0)
    }

    /// Refuses a cycle at once, because following it could break a limit first.
    fn open(&mut self, bracket: u8, value: &RawValue<'a, 'js>, depth: usize) -> Result<()> {
        if self.path[..depth].contains(&value.id()) {
            return Err(convert::type_error(self.raw.ctx, "circular reference"));
        }
        self.path[depth] = value.id();
        self.out.push(bracket);
        Ok(())
    }

    fn write_array(&mut self, array: &RawValue<'a, 'js>, depth: usize) -> Result<()> {
        self.open(b'[', array, depth)?;
        for index in 0..array.length()? {
            if index > 0 {
                self.out.push(b',');
            }
            let key = || index.to_string().into_js(self.raw.ctx);
            let item = self.apply_to_json(array.item(index)?, key)?;
            self.write(&item, depth + 1)?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn write_object(&mut self, object: &RawValue<'a, 'js>, depth: usize) -> Result<()> {
        self.open(b'{', object, depth)?;
        let empty = self.out.len();
        object.each_key(|key| {
            let member = self.apply_to_json(object.get(key)?, || Ok(key.name()?.to_value()))?;
            if matches!(member.kind(), Kind::Omitted) {
                return Ok(());
            }
            if self.out.len() > empty {
                self.out.push(b',');
            }
            self.write_key(key)?;
            self.out.push(b':');
            self.write(&member, depth + 1)
        })?;
        self.out.push(b'}');
        Ok(())
    }

    fn write_key(&mut self, key: &RawKey<'a, 'js>) -> Result<()> {
        let index = key.id() as usize % KEYS_CACHED;
        if let Some((known, written)) = &self.keys[index]
            && known.id() == key.id()
        {
            self.check_size(written.len())?;
            self.out.extend_from_within(written.clone());
            return Ok(());
        }
        let start = self.out.len();
        self.write_string(&key.name()?)?;
        self.keys[index] = Some((key.clone(), start..self.out.len()));
        Ok(())
    }

    fn write_string(&mut self, string: &RawValue<'a, 'js>) -> Result<()> {
        string.with_text(|bytes| {
            self.check_size(bytes.len())?;
            if bytes.is_ascii() && unescaped_length(bytes) == bytes.len() {
                self.out.reserve(bytes.len() + 2);
                self.out.push(b'"');
                self.out.extend_from_slice(bytes);
                self.out.push(b'"');
            } else if let Ok(text) = std::str::from_utf8(bytes) {
                self.write_scalar(text);
            } else if let Some(escaped) = self.raw.ctx.json_stringify(string.to_value())? {
                self.out.extend(escaped.to_string()?.bytes());
            }
            Ok(())
        })
    }

    fn write_scalar(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.out, value).expect("a Vec takes any scalar");
    }

    fn check_size(&self, more: usize) -> Result<()> {
        let size = self.out.len() + more;
        if size > self.limit {
            return Err(convert::too_large(self.raw.ctx, self.what, self.limit));
        }
        if size > self.memory_left {
            convert::reserve(self.raw.ctx, size)?;
        }
        Ok(())
    }
}

fn is_safe_integer(number: f64) -> bool {
    let integer = number as i64;
    integer as f64 == number && integer.unsigned_abs() <= SAFE_INTEGER
}
