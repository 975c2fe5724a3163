//! What a source's `auth` table means, and whether it can work.

use base64::Engine;
use rehook_model::config::{AuthConfig, AuthScheme, ConfigError, SourceConfig};
use sha2::{Digest, Sha256};

use crate::signature::{BASE64, Piece, Scheme, Stamp, is_same, pieces};
use crate::{Delivery, Rejection, headers};

const SIGNATURE: Scheme = Scheme::in_header("x-signature");

pub(super) enum Auth<'a> {
    Hmac(Scheme<'a>),
    Token(Token<'a>),
}

/// A header that holds the secret itself.
pub(super) struct Token<'a> {
    pub header: &'a str,
    prefix: &'a str,
    is_basic: bool,
}

impl<'a> Auth<'a> {
    pub fn of(source: &'a SourceConfig) -> Self {
        let Some(auth) = &source.auth else {
            return Self::Hmac(SIGNATURE);
        };
        let prefix = match auth.scheme {
            AuthScheme::Hmac => return Self::Hmac(scheme_of(auth)),
            AuthScheme::Bearer => "Bearer ",
            AuthScheme::Basic => "Basic ",
            AuthScheme::Token => auth.prefix.as_deref().unwrap_or_default(),
        };
        Self::Token(Token {
            header: auth.header.as_deref().unwrap_or("authorization"),
            prefix,
            is_basic: auth.scheme == AuthScheme::Basic,
        })
    }
}

fn scheme_of(auth: &AuthConfig) -> Scheme<'_> {
    let in_header = auth.timestamp_header.as_deref().map(Stamp::Header);
    let stamp = in_header.or(auth.timestamp_prefix.as_deref().map(Stamp::Item));
    let prefix = auth.prefix.as_deref().unwrap_or_default();
    let usual_text = stamp.map_or(SIGNATURE.signed, |_| "{timestamp}.{body}");
    let usual_separator = if prefix.contains(',') { " " } else { "," };
    Scheme {
        header: auth.header.as_deref().unwrap_or(SIGNATURE.header),
        separator: auth.separator.as_deref().unwrap_or(usual_separator),
        prefix,
        algorithm: auth.algorithm.unwrap_or_default(),
        encoding: auth.encoding.unwrap_or_default(),
        signed: auth.signed.as_deref().unwrap_or(usual_text),
        stamp,
        allows_future: false,
    }
}

impl Token<'_> {
    pub fn check_secret(&self, secret: &str) -> Result<(), &'static str> {
        if self.is_basic && !secret.contains(':') {
            return Err("for basic authentication, write the secret as user:password");
        }
        if secret.contains(char::is_control) || secret.trim() != secret {
            return Err(
                "a header cannot carry this secret; remove its line breaks and outer spaces",
            );
        }
        Ok(())
    }

    pub fn verify(&self, source: &SourceConfig, delivery: &Delivery) -> Result<(), Rejection> {
        if headers::first(delivery, self.header).is_none() {
            return Err(Rejection::Unsigned(self.header.to_owned()));
        }
        // Digests are compared, so that the time taken does not reveal a secret's length.
        let is_secret = |given: Vec<u8>| {
            let given = Sha256::digest(given);
            let mut secrets = source.secrets.iter();
            secrets.any(|secret| is_same(&given, &Sha256::digest(secret.expose())))
        };
        let values = headers::values(delivery, self.header);
        if values.filter_map(|value| self.read(value)).any(is_secret) {
            return Ok(());
        }
        Err(Rejection::WrongToken(self.header.to_owned()))
    }

    pub fn present(&self, delivery: &mut Delivery, secret: &str) {
        let encoded = self.is_basic.then(|| BASE64.encode(secret));
        let value = [self.prefix, encoded.as_deref().unwrap_or(secret)].concat();
        delivery.set_header(self.header, value);
    }

    fn read(&self, value: &str) -> Option<Vec<u8>> {
        let (prefix, token) = value.split_at_checked(self.prefix.len())?;
        let token = prefix
            .eq_ignore_ascii_case(self.prefix)
            .then_some(token.trim())?;
        if self.is_basic {
            return BASE64.decode(token).ok();
        }
        Some(token.into())
    }
}

pub(super) fn check(source: &SourceConfig) -> Result<(), ConfigError> {
    if let Some(auth) = &source.auth {
        check_table(auth).map_err(|error| error.within(&["auth"]))?;
    }
    let has_timestamp = matches!(Auth::of(source), Auth::Hmac(Scheme { stamp: Some(_), .. }));
    if source.tolerance.is_some() && !has_timestamp {
        let remedy = "no timestamp is signed; remove this key, or set auth.timestamp_header or auth.timestamp_prefix";
        return Err(ConfigError::at("tolerance", remedy));
    }
    Ok(())
}

fn check_table(auth: &AuthConfig) -> Result<(), ConfigError> {
    let names = [
        ("header", &auth.header),
        ("timestamp_header", &auth.timestamp_header),
    ];
    for (key, name) in names {
        if name.as_deref().is_some_and(|name| !headers::is_name(name)) {
            return Err(ConfigError::at(
                key,
                "this is not a header's name; write it like X-Signature",
            ));
        }
    }
    let texts = [
        ("prefix", &auth.prefix),
        ("separator", &auth.separator),
        ("timestamp_prefix", &auth.timestamp_prefix),
    ];
    for (key, text) in texts {
        let is_invalid = |text: &str| text.is_empty() || text.contains(char::is_control);
        if text.as_deref().is_some_and(is_invalid) {
            return Err(ConfigError::at(
                key,
                "this must be one line of text; set it, or remove the key",
            ));
        }
    }
    match auth.scheme {
        AuthScheme::Hmac => check_scheme(auth),
        AuthScheme::Token if auth.header.is_none() => Err(ConfigError::at(
            "scheme",
            "name the header that holds the token, as in header = \"X-Api-Key\"",
        )),
        _ => Ok(()),
    }
}

fn check_scheme(auth: &AuthConfig) -> Result<(), ConfigError> {
    let scheme = scheme_of(auth);
    let signs = |wanted| pieces(scheme.signed).any(|piece| piece == wanted);
    let is_unknown = |piece| match piece {
        Piece::Header(name) => !headers::is_name(name),
        _ => piece == Piece::Unknown,
    };
    let mut prefixes = auth.prefix.iter().chain(&auth.timestamp_prefix);
    let (key, remedy) = if auth.timestamp_header.is_some() && auth.timestamp_prefix.is_some() {
        (
            "timestamp_prefix",
            "the timestamp is in one place; remove this key or timestamp_header",
        )
    } else if prefixes.any(|prefix| prefix.contains(scheme.separator)) {
        (
            "separator",
            "a prefix has the separator in it; set the one that stands between the header's items",
        )
    } else if pieces(scheme.signed).any(is_unknown) {
        (
            "signed",
            "only {body}, {timestamp} and {header:NAME} can stand in braces; correct it",
        )
    } else if !signs(Piece::Body) {
        (
            "signed",
            "without {body} a signature would fit any body; add it",
        )
    } else if signs(Piece::Timestamp) && scheme.stamp.is_none() {
        (
            "signed",
            "say where {timestamp} is, with timestamp_header or timestamp_prefix",
        )
    } else if !signs(Piece::Timestamp) && scheme.stamp.is_some() {
        (
            "signed",
            "a timestamp that is not signed proves nothing; add {timestamp}",
        )
    } else {
        return Ok(());
    };
    Err(ConfigError::at(key, remedy))
}
