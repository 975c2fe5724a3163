//! Builds the engine's values from ordinary JSON, in half the time that the engine takes.
//!
//! It reports no mistakes. Whatever it is unsure of, it leaves to the engine: bad syntax, deep
//! nesting, lone surrogates, and integers of very many digits.

use std::borrow::Cow;

use rquickjs::{Ctx, Error, Result, Value};

use super::engine::{Engine, Held, Key};
use super::{DEPTH, KEYS_CACHED, SAFE_INTEGER, unescaped_length};

/// A longer one is slow to convert, which is worth it only once the whole text is known to be JSON.
const LONGEST_INTEGER: usize = 1_000;

/// `None` if the text is one for the engine.
pub fn read<'js>(ctx: &Ctx<'js>, text: &str) -> Result<Option<Value<'js>>> {
    let mut reader = Reader {
        engine: Engine { ctx },
        text,
        at: 0,
        keys: [const { None }; KEYS_CACHED],
    };
    match reader.value(0) {
        Ok(value) if reader.peek().is_none() => Ok(Some(value.to_value())),
        Ok(_) | Err(Stop::Unsure) => Ok(None),
        Err(Stop::Thrown) => Err(Error::Exception),
    }
}

enum Stop {
    Unsure,
    /// The engine is out of memory, or a script has replaced `BigInt` with something that throws.
    Thrown,
}

impl From<Error> for Stop {
    fn from(_: Error) -> Self {
        Self::Thrown
    }
}

type Read<T> = std::result::Result<T, Stop>;

struct Reader<'a, 'js> {
    engine: Engine<'a, 'js>,
    text: &'a str,
    at: usize,
    /// The latest key with each hash. Most keys come again and again.
    keys: [Option<(&'a str, Key<'a, 'js>)>; KEYS_CACHED],
}

impl<'a, 'js> Reader<'a, 'js> {
    fn value(&mut self, depth: usize) -> Read<Held<'a, 'js>> {
        match self.peek() {
            Some(b'"') => Ok(self.engine.string(&self.string()?)?),
            Some(b'{') if depth < DEPTH => self.object(depth),
            Some(b'[') if depth < DEPTH => self.array(depth),
            Some(b'-' | b'0'..=b'9') => self.number(),
            _ if self.takes_word("null") => Ok(self.engine.null()),
            _ if self.takes_word("true") => Ok(self.engine.bool(true)),
            _ if self.takes_word("false") => Ok(self.engine.bool(false)),
            _ => Err(Stop::Unsure),
        }
    }

    fn object(&mut self, depth: usize) -> Read<Held<'a, 'js>> {
        let object = self.engine.object()?;
        self.list(b'}', |reader| {
            let name = reader.string()?;
            reader.expect(b':')?;
            let value = reader.value(depth + 1)?;
            Ok(match name {
                Cow::Borrowed(name) => object.define(reader.key(name)?, value),
                Cow::Owned(name) => object.define(&reader.engine.key(&name)?, value),
            }?)
        })?;
        Ok(object)
    }

    fn array(&mut self, depth: usize) -> Read<Held<'a, 'js>> {
        let (array, mut length) = (self.engine.array()?, 0);
        self.list(b']', |reader| {
            array.define_item(length, reader.value(depth + 1)?)?;
            length += 1;
            Ok(())
        })?;
        Ok(array)
    }

    /// From the opening bracket to `close`.
    fn list(&mut self, close: u8, mut member: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        self.at += 1;
        if self.peek() != Some(close) {
            member(self)?;
            while self.expect(b',').is_ok() {
                member(self)?;
            }
        }
        self.expect(close)
    }

    fn key(&mut self, name: &'a str) -> Result<&Key<'a, 'js>> {
        let bytes = name.as_bytes();
        let byte = |at: usize| usize::from(bytes.get(at).copied().unwrap_or(0));
        let hash = bytes.len() * 29 + byte(0) * 7 + byte(bytes.len().wrapping_sub(2));
        let cached = &mut self.keys[hash % KEYS_CACHED];
        cached.take_if(|(known, _)| *known != name);
        match cached {
            Some((_, key)) => Ok(key),
            None => Ok(&cached.insert((name, self.engine.key(name)?)).1),
        }
    }

    fn string(&mut self) -> Read<Cow<'a, str>> {
        self.expect(b'"')?;
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let mut end = start;
        let mut has_escape = false;
        loop {
            end += unescaped_length(bytes.get(end..).ok_or(Stop::Unsure)?);
            match bytes.get(end) {
                Some(b'"') => break,
                Some(b'\\') => (end, has_escape) = (end + 2, true),
                _ => return Err(Stop::Unsure),
            }
        }
        self.at = end + 1;
        if !has_escape {
            return Ok(Cow::Borrowed(&self.text[start..end]));
        }
        let unescaped = serde_json::from_str(&self.text[start - 1..=end]);
        unescaped.map(Cow::Owned).map_err(|_| Stop::Unsure)
    }

    fn number(&mut self) -> Read<Held<'a, 'js>> {
        let start = self.at;
        self.takes_word("-");
        if !self.takes_word("0") {
            self.digits()?;
        }
        let end_of_integer = self.at;
        if self.takes_word(".") {
            self.digits()?;
        }
        if self.takes_word("e") || self.takes_word("E") {
            let _ = self.takes_word("+") || self.takes_word("-");
            self.digits()?;
        }

        let text = &self.text[start..self.at];
        if self.at > end_of_integer || text == "-0" {
            return Ok(self.engine.number(text.parse().map_err(|_| Stop::Unsure)?));
        }
        let Ok(integer) = text.parse::<i64>() else {
            return self.beyond_64_bits(text);
        };
        match integer.unsigned_abs() <= SAFE_INTEGER {
            true => Ok(self.engine.number(integer as f64)),
            false => Ok(self.engine.big_int(integer)?),
        }
    }

    /// The engine's parser would round it if its key is repeated.
    fn beyond_64_bits(&self, digits: &str) -> Read<Held<'a, 'js>> {
        let big_int: Value = self.engine.ctx.globals().get("BigInt")?;
        match big_int.as_function() {
            Some(big_int) if digits.len() <= LONGEST_INTEGER => {
                Ok(self.engine.hold(&big_int.call((digits,))?))
            }
            _ => Err(Stop::Unsure),
        }
    }

    fn digits(&mut self) -> Read<()> {
        let count = self.rest().iter().take_while(|it| it.is_ascii_digit());
        let count = count.count();
        self.at += count;
        (count > 0).then_some(()).ok_or(Stop::Unsure)
    }

    fn takes_word(&mut self, word: &str) -> bool {
        let is_next = self.rest().starts_with(word.as_bytes());
        self.at += if is_next { word.len() } else { 0 };
        is_next
    }

    fn expect(&mut self, byte: u8) -> Read<()> {
        if self.peek() != Some(byte) {
            return Err(Stop::Unsure);
        }
        self.at += 1;
        Ok(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }
}
