//! Decides which redirects are followed, and what of the request is sent to the new URL.

use bytes::Bytes;
use http::Method;
use rehook_model::mask::is_credential_header;

use crate::{Reply, Request};

/// Points `request` at the URL that `reply` redirects to. Returns false if there is no redirect to follow.
pub(crate) fn follow(
    request: &mut Request,
    reply: &Reply,
    is_secret: impl Fn(&str) -> bool,
) -> bool {
    let location = reply.header("location");
    let Some(next) = location.and_then(|to| request.url.join(to).ok()) else {
        return false;
    };
    let headers = &mut request.headers;
    let is_read = matches!(request.method, Method::GET | Method::HEAD);
    match reply.status {
        307 | 308 => {}
        301..=303 if is_read => {}
        // A write does not follow a 301, which says that it was not accepted: a GET would report a false success.
        302 | 303 => {
            request.method = Method::GET;
            request.body = Bytes::new();
            headers.retain(|(name, _)| !name.starts_with("content-"));
        }
        _ => return false,
    }
    if next.origin() != request.url.origin() {
        headers.retain(|(name, value)| !is_credential_header(name) && !is_secret(value));
    }
    request.url = next;
    true
}
