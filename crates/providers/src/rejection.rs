//! Why a delivery is not taken as genuine.

use rehook_model::Period;

/// A rejection never quotes a signature, a secret, or anything else that the sender wrote.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error(
        "the delivery has no {0} header; give the sender the secret, and check the source's provider"
    )]
    Unsigned(String),
    #[error(
        "the signature matches none of the source's secrets; check them, that nothing alters the body after signing (of compressions, only gzip is undone), and a generic source's auth prefix and encoding"
    )]
    Mismatch,
    #[error(
        "the credentials in the {0} header match none of the source's secrets; give the sender one of them"
    )]
    WrongToken(String),
    #[error(
        "the {0} header, which the signature covers, is missing; check that no proxy removes it"
    )]
    Incomplete(String),
    #[error("the {0} header has no timestamp in Unix seconds; check the source's provider")]
    NoTimestamp(String),
    #[error(
        "the signature is right, but its timestamp is {off_by} from the time of arrival, and the tolerance is {tolerance}; check this server's clock, or raise the source's tolerance"
    )]
    OutOfRange { off_by: Period, tolerance: Period },
    #[error(
        "the signature does not match the body as sent, which is marked as gzip but is not; check the sender's Content-Encoding, and the source's secrets"
    )]
    NotGzip,
    #[error(
        "the signature does not match the body as sent, which is over 25 MiB once decompressed; send less, and check the source's secrets"
    )]
    TooLarge,
    #[error("the source is a poller, which takes no deliveries; send this to another source")]
    Poller,
}

impl Rejection {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Unsigned(_) => "signature_missing",
            Self::Mismatch | Self::WrongToken(_) => "signature_mismatch",
            Self::Incomplete(_) | Self::NoTimestamp(_) => "signature_incomplete",
            Self::OutOfRange { .. } => "timestamp_out_of_range",
            Self::NotGzip => "body_undecodable",
            Self::TooLarge => "body_too_large",
            Self::Poller => "source_is_poller",
        }
    }
}
