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
        match request {
            RunRequest {
                event_id: Some(id),
                event_type: None,
                data: None,
                account: None,
            } => Ok(Self::Stored(id)),
            RunRequest {
                event_id: Some(_), ..
            } => Err(Problem::invalid("give eventId, or type and data, but not both").into()),
            RunRequest {
                event_type,
                data,
                account,
                ..
            } => {
                let event_type = event_type.unwrap_or_else(|| "api".to_owned());
                check_line("type", &event_type, "orders/create")?;
                if let Some(account) = &account {
                    check_line("account", account, "acme.myshopify.com")?;
                }
                Ok(Self::Typed(Box::new(compose(
                    catalog, hook, event_type, data, account, now,
                ))))
            }
        }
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
    let body = data.map_or(Bytes::from_static(b"{}"), |json| {
        Bytes::from(json.get().to_owned())
    });
    let account = account.map(|name| name.to_lowercase());
    let Some(source) = catalog.source_of(hook) else {
        return (
            Facts {
                event_type,
                account,
                ..Facts::default()
            },
            json_delivery(body),
        );
    };
    let account = account.or_else(|| source.config.only_account().map(str::to_owned));
    let delivery = source.provider().compose(
        &source.config,
        Draft {
            event_type: &event_type,
            account: account.as_deref(),
            body,
            now,
        },
    );
    let facts = source.provider().describe(&source.config, &delivery);
    (
        Facts {
            event_type,
            account,
            provider_id: None,
            carries: Carries::Occurrence,
            ..facts
        },
        delivery,
    )
}
