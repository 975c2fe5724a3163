//! Which redirects are followed, and what goes along.

use bytes::Bytes;
use http::Method;
use rehook_model::mask::is_credential_header;

use crate::{Reply, Request};

/// Points `request` at where `reply` redirects to, and gives whether it did.
pub(crate) fn follow(
    request: &mut Request,
    reply: &Reply,
    is_secret: impl Fn(&str) -> bool,
) -> bool {
    let Some(next) = reply
        .header("location")
        .and_then(|to| request.url.join(to).ok())
    else {
        return false;
    };
    let is_read = matches!(request.method, Method::GET | Method::HEAD);
    match reply.status {
        307 | 308 => {}
        301..=303 if is_read => {}
        // A 301 says that the write was not taken. Following it with a GET would report a false success.
        302 | 303 => {
            (request.method, request.body) = (Method::GET, Bytes::new());
            request
                .headers
                .retain(|(name, _)| !name.starts_with("content-"));
        }
        _ => return false,
    }
    if next.origin() != request.url.origin() {
        request
            .headers
            .retain(|(name, value)| !is_credential_header(name) && !is_secret(value));
    }
    request.url = next;
    true
}
