//! The dashboard's cookies.

use cookie::{Cookie, CookieBuilder, SameSite};
use http::header::{COOKIE, HOST, ORIGIN, SET_COOKIE};
use http::uri::Authority;
use http::{HeaderMap, HeaderName};
use rehook_engine::{Engine, SESSION_LIFE};

type SetCookie = [(HeaderName, String); 1];

pub(crate) fn get(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(COOKIE).into_iter();
    let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut all = lines.flat_map(Cookie::split_parse_encoded).flatten();
    all.find(|it| it.name() == name)
        .map(|it| it.value().to_owned())
}

fn host(headers: &HeaderMap) -> Option<Authority> {
    headers.get(HOST)?.to_str().ok()?.parse().ok()
}

/// Browsers share cookies among a host's ports, and two servers on one machine must not sign each other out.
fn cookie_name(headers: &HeaderMap, name: &str) -> String {
    match host(headers).and_then(|host| host.port_u16()) {
        Some(port) => format!("rehook_{name}_{port}"),
        None => format!("rehook_{name}"),
    }
}

pub(crate) fn session(headers: &HeaderMap) -> Option<String> {
    get(headers, &cookie_name(headers, "session"))
}

pub(crate) fn workspace(headers: &HeaderMap) -> Option<String> {
    get(headers, &cookie_name(headers, "workspace"))
}

/// Returns the chosen theme, or an empty string to follow the system's.
pub(crate) fn theme(headers: &HeaderMap) -> &'static str {
    let chosen = get(headers, "rehook_theme").unwrap_or_default();
    let known = ["light", "dark"].into_iter().find(|it| *it == chosen);
    known.unwrap_or_default()
}

fn private(headers: &HeaderMap, name: &str, value: &str) -> CookieBuilder<'static> {
    Cookie::build((cookie_name(headers, name), value.to_owned()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
}

/// Whether the browser reached the proxy in front over TLS. On plain HTTP it would refuse a `Secure` cookie.
fn is_over_tls(engine: &Engine, headers: &HeaderMap) -> bool {
    let says_so = |name| (headers.get(name)).is_some_and(|it| it.as_bytes().starts_with(b"https"));
    let public = engine.public_url().filter(|url| url.scheme() == "https");
    let is_public = (public.zip(host(headers))).is_some_and(|(url, host)| host == url.authority());
    says_so("x-forwarded-proto") || says_so(ORIGIN.as_str()) || is_public
}

/// Sets the session cookie, or removes it if `secret` is `None`.
pub(crate) fn set_session(engine: &Engine, headers: &HeaderMap, secret: Option<&str>) -> SetCookie {
    let life = secret.map_or(0, |_| SESSION_LIFE.as_secs() as i64);
    let cookie = private(headers, "session", secret.unwrap_or_default())
        .secure(is_over_tls(engine, headers))
        .max_age(cookie::time::Duration::seconds(life));
    [(SET_COOKIE, cookie.to_string())]
}

pub(crate) fn set_workspace(headers: &HeaderMap, name: &str) -> SetCookie {
    let cookie = private(headers, "workspace", name).build();
    [(SET_COOKIE, cookie.encoded().to_string())]
}
