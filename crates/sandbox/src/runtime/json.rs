//! JSON that keeps every digit of a large integer.
//!
//! The engine parses, with a reviver only for text that needs one. Writing is done here, which is
//! faster than the engine and knows BigInt; what is not plain data goes back to the engine.

use rquickjs::atom::PredefinedAtom;
use rquickjs::{Array, Coerced, Ctx, Exception, Object, Result, Value, qjs};

use super::convert::{self, Text};
use super::host::Host;

/// Every integer with fewer digits is exact as a double.
const UNSAFE_DIGITS: usize = 16;
/// Deeper values go to the engine, which finds cycles and guards the stack.
const DEPTH: usize = 64;
/// `JS_CLASS_OBJECT`, which the engine fixes but does not export.
const PLAIN_CLASS: qjs::JSClassID = 1;

/// May say yes for digits inside a string, which only costs time.
pub fn may_hold_big_integer(text: &[u8]) -> bool {
    // A long enough run of digits must cover one of these positions.
    let probes = (0..text.len()).step_by(UNSAFE_DIGITS);
    let mut skip_until = 0;
    for at in probes.filter(|&at| text[at].is_ascii_digit()) {
        if at < skip_until {
            continue;
        }
        let is_other = |byte: &u8| !byte.is_ascii_digit();
        let before = text[..at].iter().rposition(is_other);
        let length = text[at..].iter().position(is_other);
        skip_until = length.map_or(text.len(), |length| at + length);
        let is_long = skip_until - before.map_or(0, |at| at + 1) >= UNSAFE_DIGITS;
        if is_long && before.is_none_or(|at| b":,[- \t\r\n".contains(&text[at])) {
            return true;
        }
    }
    false
}

pub fn parse<'js>(ctx: &Ctx<'js>, text: &str) -> Result<Value<'js>> {
    if text.contains('\0') {
        return Err(Exception::throw_syntax(ctx, "unexpected NUL in JSON"));
    }
    if may_hold_big_integer(text.as_bytes()) {
        return Host::of(ctx).call(ctx, ("json", "parse"), (text,));
    }
    let mut terminable = Vec::with_capacity(text.len() + 1);
    terminable.extend_from_slice(text.as_bytes());
    ctx.json_parse(terminable)
}

/// `None` if the text is not JSON. Running out of stack or memory is still an error.
pub fn try_parse<'js>(ctx: &Ctx<'js>, text: &str) -> Result<Option<Value<'js>>> {
    if text.is_empty() {
        return Ok(None);
    }
    match parse(ctx, text) {
        Err(rquickjs::Error::Exception) => {
            let error = ctx.catch();
            let name = error.as_object().map(|error| error.get::<_, Text>("name"));
            match name.transpose()? {
                Some(Text(name)) if name == "SyntaxError" => Ok(None),
                _ => Err(ctx.throw(error)),
            }
        }
        parsed => parsed.map(Some),
    }
}

/// What `JSON.stringify(value)` gives, if that is at most `limit` bytes.
pub fn stringify<'js>(value: &Value<'js>, what: &str, limit: usize) -> Result<Option<String>> {
    let mut writer = Writer {
        ctx: value.ctx(),
        out: Vec::new(),
        what,
        limit,
        room: Host::of(value.ctx()).budget.memory_left(),
    };
    let Some(value) = writer.prepare(value.clone(), || Ok(String::new()))? else {
        return Ok(None);
    };
    writer.write(&value, 0)?;
    Ok(Some(
        String::from_utf8(writer.out).map_err(|error| error.utf8_error())?,
    ))
}

/// Like [`stringify`], but with U+FFFD for lone surrogates, which strict parsers refuse.
pub fn for_server<'js>(value: &Value<'js>, what: &str, limit: usize) -> Result<Option<String>> {
    let mut json = stringify(value, what, limit)?;
    if let Some(json) = json.as_mut().filter(|json| json.contains("\\ud")) {
        let mut from = 0;
        while let Some(at) = json[from..].find('\\').map(|at| from + at) {
            // Whole pairs are written as they are, so an escaped surrogate is a lone one.
            if json[at..].starts_with("\\ud") {
                json.replace_range(at..at + 6, "\\ufffd");
            }
            from = at + 2;
        }
    }
    Ok(json)
}

struct Writer<'a, 'js> {
    ctx: &'a Ctx<'js>,
    out: Vec<u8>,
    what: &'a str,
    limit: usize,
    /// What was left of the run's memory at the outset.
    room: usize,
}

impl<'js> Writer<'_, 'js> {
    /// Applies `toJSON`, and gives `None` for what JSON leaves out.
    fn prepare(
        &self,
        mut value: Value<'js>,
        key: impl FnOnce() -> Result<String>,
    ) -> Result<Option<Value<'js>>> {
        let holder = match value.as_object() {
            Some(object) => Some(object.get::<_, Value>(PredefinedAtom::ToJSON)?),
            None if value.is_big_int() => {
                let constructor: Object = self.ctx.globals().get("BigInt")?;
                let prototype: Object = constructor.get(PredefinedAtom::Prototype)?;
                Some(prototype.get(PredefinedAtom::ToJSON)?)
            }
            None => None,
        };
        if let Some(to_json) = holder.as_ref().and_then(Value::as_function) {
            value = to_json.call((rquickjs::function::This(value), key()?))?;
        }
        let is_left_out = value.is_undefined() || value.is_symbol() || value.is_function();
        Ok((!is_left_out).then_some(value))
    }

    fn write(&mut self, value: &Value<'js>, depth: usize) -> Result<()> {
        if let Some(string) = value.as_string() {
            self.write_string(string.clone())?;
        } else if let Some(integer) = value.as_int() {
            self.write_plain(&integer);
        } else if let Some(boolean) = value.as_bool() {
            self.write_plain(&boolean);
        } else if value.is_null() || value.as_float().is_some_and(|float| !float.is_finite()) {
            self.out.extend_from_slice(b"null");
        } else if !value.is_object() {
            let digits = value.get::<Coerced<rquickjs::String>>()?.0.to_cstring()?;
            self.out.extend_from_slice(digits.as_bytes());
        } else if let Some(array) = value
            .as_array()
            .filter(|_| depth < DEPTH && !value.is_proxy())
        {
            self.write_array(array, depth)?;
        } else if let Some(object) = value
            .as_object()
            .filter(|_| depth < DEPTH && is_plain(value))
        {
            self.write_object(object, depth)?;
        } else {
            let host = Host::of(self.ctx);
            let Text(json) = host.call(self.ctx, ("json", "stringify"), (value.clone(),))?;
            self.out.extend_from_slice(json.as_bytes());
        }
        self.check_size(0)
    }

    fn write_array(&mut self, array: &Array<'js>, depth: usize) -> Result<()> {
        self.out.push(b'[');
        let length: f64 = array.as_object().get(PredefinedAtom::Length)?;
        for index in 0..length as u32 {
            if index > 0 {
                self.out.push(b',');
            }
            let item = array.as_object().get(index)?;
            let item = self.prepare(item, || Ok(index.to_string()))?;
            self.write(
                &item.unwrap_or_else(|| Value::new_null(self.ctx.clone())),
                depth + 1,
            )?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn write_object(&mut self, object: &Object<'js>, depth: usize) -> Result<()> {
        self.out.push(b'{');
        let empty = self.out.len();
        for key in object.keys::<rquickjs::Atom>() {
            let key = key?;
            let member = self.prepare(object.get(key.clone())?, || key.to_string_lossy())?;
            let Some(member) = member else { continue };
            if self.out.len() > empty {
                self.out.push(b',');
            }
            self.write_string(key.to_js_string()?)?;
            self.out.push(b':');
            self.write(&member, depth + 1)?;
        }
        self.out.push(b'}');
        Ok(())
    }

    fn write_string(&mut self, string: rquickjs::String<'js>) -> Result<()> {
        let bytes = string.clone().to_cstring()?;
        self.check_size(bytes.len())?;
        match std::str::from_utf8(bytes.as_bytes()) {
            Ok(text) => self.write_plain(text),
            Err(_) => {
                let escaped = self
                    .ctx
                    .json_stringify(string)?
                    .map(|json| json.to_string());
                self.out
                    .extend(escaped.transpose()?.unwrap_or_default().bytes());
            }
        }
        Ok(())
    }

    fn write_plain(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.out, value).expect("a Vec takes any scalar");
    }

    fn check_size(&self, more: usize) -> Result<()> {
        let size = self.out.len() + more;
        if size > self.limit {
            return Err(convert::too_large(self.ctx, self.what, self.limit));
        }
        if size > self.room {
            convert::reserve(self.ctx, size)?;
        }
        Ok(())
    }
}

/// An object literal or an instance of a script's class: not a boxed number, a proxy or the like.
#[allow(unsafe_code)]
pub fn is_plain(value: &Value) -> bool {
    // SAFETY: the value is live, and the call only reads it.
    unsafe { qjs::JS_GetClassID(value.as_raw()) == PLAIN_CLASS }
}
