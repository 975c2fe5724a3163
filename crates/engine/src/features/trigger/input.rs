//! The event for a run that the API or the Tester starts.

use bytes::Bytes;
use rehook_model::api::{Json, RunRequest};
use rehook_model::event::{Carries, Delivery, Facts};
use rehook_model::{Problem, Time};
use rehook_providers::Draft;

use crate::base::ingest::event::json_delivery;
use crate::base::{Catalog, Hook, Result};

/// The event that a request names, or describes.
pub(crate) enum Input {
    Stored(String),
    Typed(Box<(Facts, Delivery)>),
}

impl Input {
    pub fn of(catalog: &Catalog, hook: &Hook, request: RunRequest, now: Time) -> Result<Self> {
        if let Some(id) = request.event_id {
            if request.event_type.is_some() || request.data.is_some() || request.account.is_some() {
                return Err(
                    Problem::invalid("give eventId, or type and data, but not both").into(),
                );
            }
            return Ok(Self::Stored(id));
        }
        let event_type = request.event_type.unwrap_or_else(|| "api".to_owned());
        check_line("type", &event_type, "orders/create")?;
        if let Some(account) = &request.account {
            check_line("account", account, "acme.myshopify.com")?;
        }
        let typed = compose(
            catalog,
            hook,
            event_type,
            request.data,
            request.account,
            now,
        );
        Ok(Self::Typed(Box::new(typed)))
    }
}

/// The value becomes a header, which a forward could never send with a control character in it.
fn check_line(field: &str, value: &str, example: &str) -> Result<()> {
    if value.is_empty() || value.contains(char::is_control) {
        let remedy = format!("{field} must be a line of text, such as {example}");
        return Err(Problem::invalid(remedy).into());
    }
    Ok(())
}

/// Dresses data as the hook's source would deliver it, so that the hook, or the app behind it, can tell no difference.
fn compose(
    catalog: &Catalog,
    hook: &Hook,
    event_type: String,
    data: Option<Json>,
    account: Option<String>,
    now: Time,
) -> (Facts, Delivery) {
    let body = Bytes::from(data.as_ref().map_or("{}", |json| json.get()).to_owned());
    let account = account.map(|name| name.to_lowercase());
    let Some(source) = catalog.source_of(hook) else {
        let facts = Facts {
            event_type,
            account,
            ..Facts::default()
        };
        return (facts, json_delivery(body));
    };
    let account = account.or_else(|| source.config.only_account().map(str::to_owned));
    let draft = Draft {
        event_type: &event_type,
        account: account.as_deref(),
        body,
        now,
    };
    let delivery = source.provider().compose(&source.config, draft);
    let facts = Facts {
        event_type,
        account,
        provider_id: None,
        carries: Carries::Occurrence,
        ..source.provider().describe(&source.config, &delivery)
    };
    (facts, delivery)
}
