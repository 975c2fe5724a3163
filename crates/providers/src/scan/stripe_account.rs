//! How a Stripe account is reached, and which of its endpoints send to a source.

use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rehook_egress::public_form;
use rehook_model::journal::Failure;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::Access;
use super::rest::{Dialect, ReadError, Rest};

pub(super) const DIALECT: Dialect = Dialect {
    base_url: "https://api.stripe.com",
    headers: &[],
    permission: "read events and webhook endpoints",
    throttled_for: |_, _| None,
};

/// Maps Rehook's lowercase account names to Stripe's mixed-case ids. An id never changes, so no entry expires.
static ACCOUNT_IDS: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);

#[derive(Deserialize)]
pub(super) struct List<T> {
    pub data: Vec<T>,
    pub has_more: bool,
}

#[derive(Deserialize)]
pub(super) struct Item<T> {
    id: String,
    #[serde(flatten)]
    rest: T,
}

#[derive(Deserialize)]
pub(super) struct Endpoint {
    url: String,
    pub status: String,
    pub enabled_events: Vec<String>,
    /// This is set on an endpoint that receives the events of connected accounts.
    application: Option<String>,
}

/// Whether the account is a connected one, which is reached through the platform's key.
pub(super) fn is_connected(access: &Access) -> bool {
    let own = access.source.accounts.get(&access.account);
    access.account.starts_with("acct_") && own.is_none_or(|own| own.access_token.is_none())
}

async fn list_all<T: DeserializeOwned>(
    rest: &mut Rest,
    path: &str,
) -> Result<Vec<Item<T>>, ReadError> {
    let mut items: Vec<Item<T>> = Vec::new();
    loop {
        let after = items.last().map(|last| last.id.clone());
        let mut query = vec![("limit", "100".to_owned())];
        query.extend(after.clone().map(|id| ("starting_after", id)));
        let (page, _): (List<Item<T>>, _) = rest.get(rest.url(path, &query), None).await?;
        items.extend(page.data);
        if !page.has_more || items.last().map(|last| &last.id) == after.as_ref() {
            return Ok(items);
        }
    }
}

/// Lists everything at `path`, or returns `None` if the key may not. A restricted key may still be able to read events.
pub(super) async fn list_if_allowed<T: DeserializeOwned>(
    rest: &mut Rest,
    path: &str,
) -> Result<Option<Vec<Item<T>>>, Failure> {
    match list_all(rest, path).await {
        Ok(items) => Ok(Some(items)),
        Err(error) if matches!(error.status, Some(403 | 404)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn account_id(rest: &mut Rest, name: &str) -> Result<String, Failure> {
    if let Some(id) = ACCOUNT_IDS.lock().get(name) {
        return Ok(id.clone());
    }
    let accounts = list_if_allowed::<()>(rest, "v1/accounts").await?;
    let accounts = accounts.into_iter().flatten();
    let mut ids = ACCOUNT_IDS.lock();
    ids.extend(accounts.map(|it| (it.id.to_lowercase(), it.id)));
    Ok(ids.get(name).map_or(name, String::as_str).to_owned())
}

/// Returns the endpoints that send this account's events to the source. Without an `address`, any host matches.
pub(super) fn sending_here<'a>(
    all: &'a [Item<Endpoint>],
    access: &Access,
    address: Option<&Url>,
) -> Vec<&'a Endpoint> {
    let is_here = |url: Url| match address {
        Some(address) => public_form(&url).trim_end_matches('/') == public_form(address),
        None => {
            let path = url.path().trim_end_matches('/');
            path.contains("/in/") && path.rsplit('/').next() == Some(&access.source_name)
        }
    };
    let all = all.iter().map(|item| &item.rest);
    let here = all.filter(|it| Url::parse(&it.url).is_ok_and(is_here));
    let (fitting, others): (Vec<_>, Vec<_>) =
        here.partition(|it| it.application.is_some() == is_connected(access));
    if fitting.is_empty() { others } else { fitting }
}
