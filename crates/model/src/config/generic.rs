//! How the sender of a `generic` source proves who it is.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::named::named_enum;

named_enum! {
    #[derive(Default)]
    AuthScheme, "a scheme" {
        /// A signature over the body.
        #[default]
        Hmac = 0 "hmac",
        /// `Authorization: Bearer <secret>`
        Bearer = 1 "bearer",
        /// `Authorization: Basic …`, where a secret is `user:password`.
        Basic = 2 "basic",
        /// The secret itself, in a header of the sender's choice.
        Token = 3 "token",
    }
}

named_enum! {
    #[derive(Default)]
    Algorithm, "an algorithm" {
        Sha1 = 0 "sha1",
        #[default]
        Sha256 = 1 "sha256",
        Sha512 = 2 "sha512",
    }
}

named_enum! {
    #[derive(Default)]
    Encoding, "an encoding" {
        #[default]
        Hex = 0 "hex",
        Base64 = 1 "base64",
        Base64Url = 2 "base64url",
    }
}

/// By default, `X-Signature` holds the body's HMAC-SHA256 in hex.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AuthConfig {
    pub scheme: AuthScheme,
    /// The header that holds the signature or the token.
    pub header: Option<String>,
    /// What stands before the signature or the token, such as `sha256=`.
    pub prefix: Option<String>,
    pub algorithm: Option<Algorithm>,
    pub encoding: Option<Encoding>,
    /// The text that is signed, made with `{body}`, `{timestamp}` and `{header:NAME}`.
    pub signed: Option<String>,
    /// What stands between the items of the signature's header; by default a comma.
    pub separator: Option<String>,
    /// The header that holds the timestamp, in Unix seconds.
    #[serde(alias = "timestamp_header")]
    pub timestamp_header: Option<String>,
    /// What stands before the timestamp, such as `t=`, where it is an item of the signature's header.
    #[serde(alias = "timestamp_prefix")]
    pub timestamp_prefix: Option<String>,
}

impl AuthConfig {
    /// Returns the first key that is set although the scheme does not use it.
    pub(super) fn unused_key(&self) -> Option<&'static str> {
        let is_hmac = self.scheme == AuthScheme::Hmac;
        let has_header = is_hmac || self.scheme == AuthScheme::Token;
        let keys = [
            ("header", self.header.is_some(), has_header),
            ("prefix", self.prefix.is_some(), has_header),
            ("algorithm", self.algorithm.is_some(), is_hmac),
            ("encoding", self.encoding.is_some(), is_hmac),
            ("signed", self.signed.is_some(), is_hmac),
            ("separator", self.separator.is_some(), is_hmac),
            ("timestamp_header", self.timestamp_header.is_some(), is_hmac),
            ("timestamp_prefix", self.timestamp_prefix.is_some(), is_hmac),
        ];
        let unused = keys.iter().find(|(_, is_set, is_used)| *is_set && !is_used);
        unused.map(|(key, ..)| *key)
    }
}
