//! Writes plain data as JSON, faster than the engine and with BigInt. The rest goes to the engine.

use std::ops::Range;

use rquickjs::atom::PredefinedAtom;
use rquickjs::function::This;
use rquickjs::{IntoJs, Object, Result, Value};

use super::engine::{Engine, Held, Key, Kind};
use super::{DEPTH, KEYS_CACHED, SAFE_INTEGER, unescaped_length};
use crate::runtime::convert::{self, Text};
use crate::runtime::host::Host;

/// What `JSON.stringify(value)` gives, if that is at most `limit` bytes.
pub fn stringify<'js>(value: &Value<'js>, what: &str, limit: usize) -> Result<Option<String>> {
    let ctx = value.ctx();
    let engine = Engine { ctx };
    let mut writer = Writer {
        engine,
        to_json: engine.key("toJSON")?,
        keys: [const { None }; KEYS_CACHED],
        path: [0; DEPTH],
        out: Vec::with_capacity(if value.is_object() { 512 } else { 0 }),
        what,
        limit,
        room: Host::of(ctx).budget.memory_left(),
    };
    let value = writer.prepare(engine.hold(value), || "".into_js(ctx))?;
    if matches!(value.kind(), Kind::LeftOut) {
        return Ok(None);
    }
    writer.write(&value, 0)?;
    Ok(Some(
        String::from_utf8(writer.out).map_err(|error| error.utf8_error())?,
    ))
}

struct Writer<'a, 'js> {
    engine: Engine<'a, 'js>,
    to_json: Key<'a, 'js>,
    /// Keys that were written before, and where in `out`.
    keys: [Option<(Key<'a, 'js>, Range<usize>)>; KEYS_CACHED],
    /// The id of the array or object that is open at each depth.
    path: [usize; DEPTH],
    out: Vec<u8>,
    what: &'a str,
    limit: usize,
    /// What was left of the run's memory at the outset.
    room: usize,
}

impl<'a, 'js> Writer<'a, 'js> {
    /// Applies `toJSON`.
    fn prepare(
        &self,
        value: Held<'a, 'js>,
        key: impl FnOnce() -> Result<Value<'js>>,
    ) -> Result<Held<'a, 'js>> {
        let to_json = if value.is_object() {
            value.get(&self.to_json)?
        } else if matches!(value.kind(), Kind::BigInt) {
            let constructor: Object = self.engine.ctx.globals().get("BigInt")?;
            let prototype: Object = constructor.get(PredefinedAtom::Prototype)?;
            self.engine.hold(&prototype).get(&self.to_json)?
        } else {
            return Ok(value);
        };
        let to_json = to_json.is_object().then(|| to_json.to_value());
        match to_json.as_ref().and_then(Value::as_function) {
            Some(to_json) => {
                let replaced = to_json.call((This(value.to_value()), key()?))?;
                Ok(self.engine.hold(&replaced))
            }
            None => Ok(value),
        }
    }

    fn write(&mut self, value: &Held<'a, 'js>, depth: usize) -> Result<()> {
        match value.kind() {
            Kind::String => self.write_string(value)?,
            Kind::Bool(boolean) => self.write_plain(&boolean),
            Kind::Number(number) if is_safe_integer(number) => self.write_plain(&(number as i64)),
            Kind::Number(number) if !number.is_finite() => self.write_plain(&()),
            Kind::Null | Kind::LeftOut => self.write_plain(&()),
            Kind::Number(_) | Kind::BigInt => value.with_text(|digits| {
                self.out.extend_from_slice(digits);
                Ok(())
            })?,
            Kind::Array if depth < DEPTH => self.write_array(value, depth)?,
            Kind::PlainObject if depth < DEPTH => self.write_object(value, depth)?,
            Kind::Array | Kind::PlainObject | Kind::OtherObject => {
                let ctx = self.engine.ctx;
                let Text(json) =
                    Host::of(ctx).call(ctx, ("json", "finish"), (value.to_value(),))?;
                self.out.extend_from_slice(json.as_bytes());
            }
        }
        self.check_size(0)
    }

    /// Refuses a cycle at once, as going round it could use up a limit first.
    fn open(&mut self, bracket: u8, value: &Held<'a, 'js>, depth: usize) -> Result<()> {
        if self.path[..depth].contains(&value.id()) {
            return Err(convert::type_error(self.engine.ctx, "circular reference"));
        }
        self.path[depth] = value.id();
        self.out.push(bracket);
        Ok(())
    }

    fn write_array(&mut self, array: &Held<'a, 'js>, depth: usize) -> Result<()> {
        self.open(b'[', array, depth)?;
        for index in 0..array.length()? {
            if index > 0 {
                self.out.push(b',');
            }
            let key = || index.to_string().into_js(self.engine.ctx);
            let item = self.prepare(array.item(index)?, key)?;
            self.write(&item, depth + 1)?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn write_object(&mut self, object: &Held<'a, 'js>, depth: usize) -> Result<()> {
        self.open(b'{', object, depth)?;
        let empty = self.out.len();
        object.each_key(|key| {
            let member = self.prepare(object.get(key)?, || Ok(key.name()?.to_value()))?;
            if matches!(member.kind(), Kind::LeftOut) {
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

    fn write_key(&mut self, key: &Key<'a, 'js>) -> Result<()> {
        let place = key.id() as usize % KEYS_CACHED;
        if let Some((known, written)) = &self.keys[place]
            && known.id() == key.id()
        {
            self.check_size(written.len())?;
            self.out.extend_from_within(written.clone());
            return Ok(());
        }
        let start = self.out.len();
        self.write_string(&key.name()?)?;
        self.keys[place] = Some((key.clone(), start..self.out.len()));
        Ok(())
    }

    fn write_string(&mut self, string: &Held<'a, 'js>) -> Result<()> {
        string.with_text(|bytes| {
            self.check_size(bytes.len())?;
            if bytes.is_ascii() && unescaped_length(bytes) == bytes.len() {
                self.out.reserve(bytes.len() + 2);
                self.out.push(b'"');
                self.out.extend_from_slice(bytes);
                self.out.push(b'"');
            } else if let Ok(text) = std::str::from_utf8(bytes) {
                self.write_plain(text);
            } else if let Some(escaped) = self.engine.ctx.json_stringify(string.to_value())? {
                self.out.extend(escaped.to_string()?.bytes());
            }
            Ok(())
        })
    }

    fn write_plain(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.out, value).expect("a Vec takes any scalar");
    }

    fn check_size(&self, more: usize) -> Result<()> {
        let size = self.out.len() + more;
        if size > self.limit {
            return Err(convert::too_large(self.engine.ctx, self.what, self.limit));
        }
        if size > self.room {
            convert::reserve(self.engine.ctx, size)?;
        }
        Ok(())
    }
}

fn is_safe_integer(number: f64) -> bool {
    let integer = number as i64;
    integer as f64 == number && integer.unsigned_abs() <= SAFE_INTEGER
}
