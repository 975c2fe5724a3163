//! HMAC signatures. Providers differ only in what a [`Scheme`] says.

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hmac::{Hmac, KeyInit, Mac};
use rehook_model::config::{Algorithm, Encoding, SourceConfig};
use rehook_model::{Period, Time};
use subtle::ConstantTimeEq;

use crate::{Delivery, Rejection, headers};

const TOLERANCE: Period = Period::seconds(300);
const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
pub(crate) const BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, ANY_PADDING);
const BASE64_URL: GeneralPurpose =
    GeneralPurpose::new(&URL_SAFE, ANY_PADDING.with_encode_padding(false));

#[derive(Debug, Clone, Copy)]
pub(crate) struct Scheme<'a> {
    /// This header holds one or more items. Those that begin with `prefix` are signatures.
    pub header: &'a str,
    pub separator: &'a str,
    pub prefix: &'a str,
    pub algorithm: Algorithm,
    pub encoding: Encoding,
    /// The template of the signed text, as [`pieces`] reads it.
    pub signed: &'a str,
    pub stamp: Option<Stamp<'a>>,
    /// Whether the tolerance limits only a timestamp's age.
    pub allows_future: bool,
}

/// Where the time of signing is, in Unix seconds.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Stamp<'a> {
    Header(&'a str),
    /// An item of the signature's header, after this prefix.
    Item(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Body,
    Timestamp,
    Header(&'a str),
    /// A placeholder that is not recognized. A source whose settings have one is refused.
    Unknown,
}

/// Reads a template such as `{header:id}.{timestamp}.{body}`.
pub(crate) fn pieces(template: &str) -> impl Iterator<Item = Piece<'_>> {
    template.split_inclusive('}').flat_map(|part| {
        let Some((text, name)) = part.split_once('{') else {
            return [Piece::Text(part), Piece::Text("")];
        };
        let named = match name.strip_suffix('}') {
            Some("body") => Some(Piece::Body),
            Some("timestamp") => Some(Piece::Timestamp),
            other => other.and_then(|it| it.strip_prefix("header:").map(Piece::Header)),
        };
        [Piece::Text(text), named.unwrap_or(Piece::Unknown)]
    })
}

impl<'a> Scheme<'a> {
    /// Returns the default scheme: `header` holds the body's HMAC-SHA256 in hex.
    pub const fn in_header(header: &'a str) -> Self {
        Self {
            header,
            separator: ",",
            prefix: "",
            algorithm: Algorithm::Sha256,
            encoding: Encoding::Hex,
            signed: "{body}",
            stamp: None,
            allows_future: false,
        }
    }

    /// Verifies a delivery under a scheme whose keys are the secrets' own bytes.
    pub fn verify(
        &self,
        source: &SourceConfig,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection> {
        let keys = source.secrets.iter().map(|secret| secret.expose());
        self.verify_with(keys, source.tolerance, delivery, now)
    }

    /// The timestamp's age is checked last, so that only a genuine delivery is ever rejected for it.
    pub fn verify_with(
        &self,
        mut keys: impl Iterator<Item = impl AsRef<[u8]>>,
        tolerance: Option<Period>,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection> {
        if headers::first(delivery, self.header).is_none() {
            return Err(Rejection::Unsigned(self.header.to_owned()));
        }
        let stamp = self.timestamp(delivery)?;
        if let Some(name) = self.missing_headers(delivery).next() {
            return Err(Rejection::Incomplete(name.to_owned()));
        }
        let items = self.items(delivery, self.prefix);
        let given: Vec<_> = items.filter_map(|item| self.decode(item)).collect();
        let is_genuine = keys.any(|key| {
            let expected = self.digest(key.as_ref(), delivery, stamp.map_or("", |it| it.0));
            given.iter().any(|given| is_same(given, &expected))
        });
        if !is_genuine {
            return Err(Rejection::Mismatch);
        }
        let Some((_, signed_at)) = stamp else {
            return Ok(());
        };
        let off_by = Period::seconds(unix_seconds(now).abs_diff(signed_at));
        let tolerance = tolerance.unwrap_or(TOLERANCE);
        if off_by <= tolerance || (self.allows_future && signed_at > unix_seconds(now)) {
            return Ok(());
        }
        Err(Rejection::OutOfRange { off_by, tolerance })
    }

    pub fn sign(&self, delivery: &mut Delivery, key: impl AsRef<[u8]>, now: Time) {
        let seconds = unix_seconds(now).to_string();
        let mut value = String::new();
        match self.stamp {
            Some(Stamp::Header(name)) => delivery.set_header(name, &seconds),
            Some(Stamp::Item(prefix)) => value.extend([prefix, &seconds, self.separator]),
            None => {}
        }
        let signature = self.encode(&self.digest(key.as_ref(), delivery, &seconds));
        value.extend([self.prefix, &signature]);
        delivery.set_header(self.header, value);
    }

    /// Returns the headers that the signed text includes and the delivery lacks.
    pub fn missing_headers(&self, delivery: &Delivery) -> impl Iterator<Item = &'a str> {
        pieces(self.signed).filter_map(|piece| match piece {
            Piece::Header(name) if headers::first(delivery, name).is_none() => Some(name),
            _ => None,
        })
    }

    /// A proxy may have joined repeated headers with a comma and a space.
    fn items<'d>(&self, delivery: &'d Delivery, prefix: &str) -> impl Iterator<Item = &'d str> {
        headers::values(delivery, self.header)
            .flat_map(|value| value.split(", "))
            .flat_map(|value| value.split(self.separator))
            .filter_map(move |item| item.trim().strip_prefix(prefix))
    }

    /// Returns the timestamp as text and as a number. Only the first counts, as each would cost a pass over the body.
    fn timestamp<'d>(&self, delivery: &'d Delivery) -> Result<Option<(&'d str, u64)>, Rejection> {
        let (header, text) = match self.stamp {
            None => return Ok(None),
            Some(Stamp::Header(name)) => (name, headers::first(delivery, name)),
            Some(Stamp::Item(prefix)) => (self.header, self.items(delivery, prefix).next()),
        };
        let stamp = text.and_then(|text| Some((text, text.parse().ok()?)));
        let missing = || Rejection::NoTimestamp(header.to_owned());
        stamp.map(Some).ok_or_else(missing)
    }

    fn digest(&self, key: &[u8], delivery: &Delivery, timestamp: &str) -> Vec<u8> {
        let parts = pieces(self.signed).map(|piece| match piece {
            Piece::Text(text) => text.as_bytes(),
            Piece::Body => &delivery.body[..],
            Piece::Timestamp => timestamp.as_bytes(),
            Piece::Header(name) => headers::first(delivery, name).unwrap_or("").as_bytes(),
            Piece::Unknown => &[],
        });
        match self.algorithm {
            Algorithm::Sha1 => authenticate::<Hmac<sha1::Sha1>>(key, parts),
            Algorithm::Sha256 => authenticate::<Hmac<sha2::Sha256>>(key, parts),
            Algorithm::Sha512 => authenticate::<Hmac<sha2::Sha512>>(key, parts),
        }
    }

    fn encode(&self, digest: &[u8]) -> String {
        match self.encoding {
            Encoding::Hex => hex::encode(digest),
            Encoding::Base64 => BASE64.encode(digest),
            Encoding::Base64Url => BASE64_URL.encode(digest),
        }
    }

    fn decode(&self, text: &str) -> Option<Vec<u8>> {
        match self.encoding {
            Encoding::Hex => hex::decode(text).ok(),
            Encoding::Base64 => BASE64.decode(text).ok(),
            Encoding::Base64Url => BASE64_URL.decode(text).ok(),
        }
    }
}

fn authenticate<'a, M: Mac + KeyInit>(
    key: &[u8],
    parts: impl Iterator<Item = &'a [u8]>,
) -> Vec<u8> {
    // HMAC takes a key of any length.
    let Ok(mut mac) = M::new_from_slice(key) else {
        return Vec::new();
    };
    parts.for_each(|part| mac.update(part));
    mac.finalize().into_bytes().to_vec()
}

/// Compares in constant time. An empty value matches nothing.
pub(crate) fn is_same(given: &[u8], expected: &[u8]) -> bool {
    !given.is_empty() && bool::from(given.ct_eq(expected))
}

pub(crate) fn unix_seconds(time: Time) -> u64 {
    time.since(Time::default()).as_secs()
}
