//! What the result of a request means for a run.

use jiff::fmt::rfc2822::DateTimeParser;
use rehook_model::Time;
use rehook_model::journal::{Failure, FailureKind};
use url::{Position, Url};

use crate::{Error, Reply};

/// Returns the scheme, host and port of `url`.
pub fn destination(url: &Url) -> String {
    let authority = &url[Position::BeforeHost..Position::AfterPort];
    format!("{}://{authority}", url.scheme())
}

/// Returns `url` without its credentials and query, which may be secret.
pub fn public_form(url: &Url) -> String {
    let host_and_path = &url[Position::BeforeHost..Position::AfterPath];
    format!("{}://{host_and_path}", url.scheme())
}

/// Classifies a result, and returns `None` for a success. A write with a 2xx status succeeds even
/// if its reply is cut short.
pub fn judge(
    method: &str,
    url: &Url,
    is_write: bool,
    result: &Result<Reply, Error>,
    now: Time,
) -> Option<Failure> {
    let sent = if is_write {
        FailureKind::Unknown
    } else {
        FailureKind::Unavailable
    };
    let of_error = |error: &Error| {
        let (kind, code) = match error {
            Error::Invalid(_) => (FailureKind::Refused, "invalid_request"),
            Error::Blocked(_) => (FailureKind::Refused, "egress_blocked"),
            Error::TooLarge(_) => (FailureKind::Refused, "reply_too_large"),
            Error::Connect(_) => (FailureKind::Unavailable, "connect_failed"),
            Error::Timeout => (sent, "timeout"),
            Error::Broken(_) => (sent, "connection_lost"),
        };
        (kind, code, error.to_string())
    };
    let (kind, code, what) = match result {
        Err(error) => of_error(error),
        Ok(reply) if (200..300).contains(&reply.status) => {
            of_error(reply.cut.as_ref().filter(|_| !is_write)?)
        }
        Ok(reply) => {
            let (kind, code) = match reply.status {
                _ if is_write && reply.is_redirected_to_get => (FailureKind::Unknown, "http_error"),
                302 | 303 if is_write => (FailureKind::Unknown, "http_error"),
                429 => (FailureKind::RateLimited, "rate_limited"),
                // A gateway gave up waiting; 524 is Cloudflare's word for it.
                504 | 524 => (sent, "http_error"),
                408 | 500.. => (FailureKind::Unavailable, "http_error"),
                _ => (FailureKind::Refused, "http_error"),
            };
            (kind, code, format!("answered {}", reply.status))
        }
    };
    let reply = result.as_ref().ok();
    let asked = reply.and_then(|reply| reply.header("retry-after"));
    Some(Failure {
        retry_after_ms: asked.and_then(|text| retry_after_ms(text, now)),
        down: matches!(kind, FailureKind::Unavailable | FailureKind::Unknown)
            .then(|| destination(url)),
        ..Failure::new(kind, code, format!("{method} {} {what}", public_form(url)))
    })
}

/// Reads seconds, perhaps with a fraction, or an HTTP date.
fn retry_after_ms(text: &str, now: Time) -> Option<u64> {
    match text.trim().parse::<f64>() {
        Ok(seconds) => {
            (seconds.is_finite() && seconds >= 0.0).then(|| (seconds * 1_000.0).ceil() as u64)
        }
        Err(_) => {
            let date = DateTimeParser::new()
                .relaxed_weekday(true)
                .parse_timestamp(text.trim())
                .ok()?;
            Some(Time::from(date).since(now).as_millis() as u64)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-10-18T09:00:00Z".parse().unwrap();
        for (text, ms) in [
            ("2", Some(2_000)),
            (" 0.5", Some(500)),
            ("Sun, 18 Oct 2026 09:01:00 GMT", Some(60_000)),
            ("-1", None),
            ("NaN", None),
            ("soon", None),
        ] {
            assert_eq!(retry_after_ms(text, now), ms, "{text}");
        }
    }

    #[test]
    fn a_message_holds_neither_credentials_nor_query() {
        let url = "https://user:pw@wms.example:8443/ship?key=1"
            .parse()
            .unwrap();
        let failure = judge("POST", &url, true, &Err(Error::Timeout), Time::default()).unwrap();
        assert_eq!(
            failure.message,
            "POST https://wms.example:8443/ship got no reply in time"
        );
        assert_eq!(
            (failure.kind, failure.down.as_deref()),
            (FailureKind::Unknown, Some("https://wms.example:8443"))
        );
    }
}
