//! Decodes a body's compression, character set and form encoding.
//!
//! Nothing here changes a delivery: signatures and forwards need its bytes as they came.

use std::collections::BTreeMap;
use std::io::Read;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;
use percent_encoding::percent_decode;
use serde::Serialize;

use crate::{Delivery, Rejection, github, headers};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";
const LARGEST_DECOMPRESSED: usize = 25 << 20;

/// Whether the body is marked as gzip, and so may cost far more to read than its length says.
pub fn is_compressed(delivery: &Delivery) -> bool {
    headers::values(delivery, "content-encoding")
        .any(|name| name.eq_ignore_ascii_case("gzip") || name.eq_ignore_ascii_case("x-gzip"))
}

pub(crate) fn decompress(body: &[u8]) -> Result<Bytes, Rejection> {
    let mut plain = Vec::new();
    let mut reader = MultiGzDecoder::new(body).take(LARGEST_DECOMPRESSED as u64 + 1);
    match reader.read_to_end(&mut plain) {
        Ok(..=LARGEST_DECOMPRESSED) => Ok(plain.into()),
        Ok(_) => Err(Rejection::TooLarge),
        Err(_) => Err(Rejection::NotGzip),
    }
}

pub(crate) fn looks_like_json(body: &[u8]) -> bool {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    matches!(body.trim_ascii_start().first(), Some(b'{' | b'['))
}

/// A body made ready for reading.
pub(crate) struct Content {
    /// The body, decompressed, in UTF-8 if it is text, and without a byte-order mark.
    pub bytes: Bytes,
    pub is_form: bool,
    charset: &'static Encoding,
}

impl Content {
    pub fn of(delivery: &Delivery) -> Self {
        let plain = is_compressed(delivery).then(|| decompress(&delivery.body));
        let bytes = plain.and_then(Result::ok);
        let bytes = bytes.unwrap_or_else(|| delivery.body.clone());
        let content_type = headers::first(delivery, "content-type").unwrap_or_default();
        let mut parts = content_type.split(';').map(str::trim);
        let says_form = parts.next().is_some_and(|it| it.eq_ignore_ascii_case(FORM));
        let declared = parts.find_map(charset_of).unwrap_or(UTF_8);
        let (charset, mark) = Encoding::for_bom(&bytes).unwrap_or((declared, 0));
        let bytes = in_utf8(bytes.slice(mark..), charset);
        Self {
            // Tools such as curl label any body as a form unless told otherwise.
            is_form: says_form && !looks_like_json(&bytes),
            bytes,
            charset: charset.output_encoding(),
        }
    }

    /// The first value of a form's field.
    pub fn field(&self, name: &str) -> Option<String> {
        let (_, value) = self.pairs().find(|(each, _)| self.unescape(each) == name)?;
        Some(self.unescape(value))
    }

    /// Returns a form's `payload` field if there is one, and otherwise the body itself.
    pub fn payload(&self) -> Bytes {
        let wrapped = self.field("payload");
        wrapped.map_or_else(|| self.bytes.clone(), Bytes::from)
    }

    /// A form's names and values, still escaped. `form_urlencoded` would read them as UTF-8 only.
    fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let form = if self.is_form { &self.bytes[..] } else { &[] };
        let pairs = form.split(|byte| *byte == b'&');
        pairs.filter(|pair| !pair.is_empty()).map(|pair| {
            let mut halves = pair.splitn(2, |byte| *byte == b'=');
            let name = halves.next().unwrap_or_default();
            (name, halves.next().unwrap_or_default())
        })
    }

    fn unescape(&self, escaped: &[u8]) -> String {
        let spaced = escaped.iter().map(|&it| if it == b'+' { b' ' } else { it });
        let bytes: Bytes = percent_decode(&spaced.collect::<Vec<_>>()).collect();
        String::from_utf8_lossy(&in_utf8(bytes, self.charset)).into_owned()
    }

    fn fields_as_json(&self) -> Option<Bytes> {
        let mut form = BTreeMap::new();
        for (name, value) in self.pairs() {
            let values = form.entry(self.unescape(name)).or_insert(Field(Vec::new()));
            values.0.push(self.unescape(value));
        }
        serde_json::to_vec(&form).ok().map(Bytes::from)
    }
}

fn charset_of(parameter: &str) -> Option<&'static Encoding> {
    let (name, label) = parameter.split_once('=')?;
    let charset = Encoding::for_label_no_replacement(label.trim_matches('"').as_bytes());
    charset.filter(|_| name.eq_ignore_ascii_case("charset"))
}

/// Converts to UTF-8, unless the bytes are valid UTF-8 already: senders often mislabel it, and it
/// hardly occurs by chance.
fn in_utf8(bytes: Bytes, charset: &'static Encoding) -> Bytes {
    // UTF-16 of plain letters is valid UTF-8 too, but full of NULs.
    if charset == UTF_8 || str::from_utf8(&bytes).is_ok_and(|text| !text.contains('\0')) {
        return bytes;
    }
    let (text, _) = charset.decode_without_bom_handling(&bytes);
    text.into_owned().into()
}

/// A form field, which serializes as a string, or as an array if it is repeated.
struct Field(Vec<String>);

impl Serialize for Field {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [only] => only.serialize(to),
            several => several.serialize(to),
        }
    }
}

/// Returns the JSON for a script's `event.data`, or `None` if that is the body as it came.
pub fn data_of(delivery: &Delivery) -> Option<Bytes> {
    let content = Content::of(delivery);
    if !content.is_form {
        return Some(content.bytes).filter(|bytes| *bytes != delivery.body);
    }
    let unwrapped = github::is_sender_of(delivery).then(|| content.payload());
    unwrapped
        .filter(|payload| looks_like_json(payload))
        .or_else(|| content.fields_as_json())
}
