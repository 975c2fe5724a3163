//! GitHub, which sends its JSON bare or in a form's `payload` field.

use rehook_model::Time;
use rehook_model::config::{Algorithm, SourceConfig};
use rehook_model::event::Facts;
use serde_json::{Value, json};

use crate::body::{find, members, members_of, scalar, time};
use crate::content::Content;
use crate::draft::type_or_fallback;
use crate::signature::Scheme;
use crate::{Delivery, Draft, Provider, Rejection, headers, random_uuid};

pub(crate) const EVENT: &str = "x-github-event";
pub(crate) const DELIVERY_ID: &str = "x-github-delivery";
const HOOK_ID: &str = "x-github-hook-id";
const TARGET_TYPE: &str = "x-github-hook-installation-target-type";
const APP_HOOK: &str = "app/hook";

const SIGNATURE: Scheme = Scheme {
    prefix: "sha256=",
    ..Scheme::in_header("x-hub-signature-256")
};
/// Rehook never verifies this signature, but renews it because older apps still check it.
const OLD_SIGNATURE: Scheme = Scheme {
    prefix: "sha1=",
    algorithm: Algorithm::Sha1,
    ..Scheme::in_header("x-hub-signature")
};

pub(crate) struct Github;

pub(crate) fn is_sender_of(delivery: &Delivery) -> bool {
    headers::has(delivery, EVENT)
}

/// The key of the object that an event is about.
fn subject_of(event: &str) -> &str {
    match event {
        "issues" => "issue",
        "pull_request_review" => "review",
        "installation_repositories" => "installation",
        "fork" => "forkee",
        "ping" | "meta" => "hook",
        _ if event.ends_with("_comment") => "comment",
        _ => event,
    }
}

/// The path, in GitHub's API, of the hook that sent the delivery.
fn account(source: &SourceConfig, delivery: &Delivery, json: &[u8]) -> Option<String> {
    let (root, owner) = match headers::first(delivery, TARGET_TYPE)? {
        "integration" => return Some(APP_HOOK.to_owned()),
        "repository" => ("repos", "/repository/full_name"),
        "organization" => ("orgs", "/organization/login"),
        _ => return None,
    };
    let hook = format!("/hooks/{}", headers::first(delivery, HOOK_ID)?);
    // A hook keeps its id when its repository is renamed.
    let mut accounts = source.accounts.keys();
    let known = accounts.find(|name| name.starts_with(root) && name.ends_with(&hook));
    known
        .cloned()
        .or_else(|| Some(format!("{root}/{}{hook}", scalar(find(json, owner))?)))
}

impl Provider for Github {
    fn verify(
        &self,
        source: &SourceConfig,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection> {
        SIGNATURE.verify(source, delivery, now)
    }

    fn sign(&self, _: &SourceConfig, delivery: &mut Delivery, secret: &str, now: Time) {
        SIGNATURE.sign(delivery, secret, now);
        if headers::has(delivery, OLD_SIGNATURE.header) {
            OLD_SIGNATURE.sign(delivery, secret, now);
        }
    }

    fn describe(&self, source: &SourceConfig, delivery: &Delivery) -> Facts {
        let json = Content::of(delivery).payload();
        let event = type_or_fallback(headers::text(delivery, EVENT), delivery);
        let key = subject_of(&event);
        let [action, repository, subject] = members(&json, ["action", "repository", key]);
        let action = scalar(action);
        let [id, updated_at] = members_of(subject, ["id", "updated_at"]);
        let (kind, id) = match scalar(id) {
            // Each kind of comment has its own sequence of ids.
            Some(id) if key == "comment" => (event.as_str(), Some(id)),
            Some(id) => (key, Some(id)),
            None => ("repository", scalar(members_of(repository, ["id"])[0])),
        };
        Facts {
            provider_id: headers::text(delivery, DELIVERY_ID),
            account: account(source, delivery, &json),
            resource_kind: id.as_ref().map(|_| kind.to_owned()),
            resource_id: id,
            // GitHub sends no event time, so the subject's `updated_at` is used. A deletion does not change that.
            occurred_at: time(updated_at).filter(|_| action.as_deref() != Some("deleted")),
            event_type: match &action {
                Some(action) => format!("{event}.{action}"),
                None => event.clone(),
            },
            ..Facts::default()
        }
    }

    fn compose(&self, _: &SourceConfig, draft: Draft<'_>) -> Delivery {
        let event = draft.event_type.split('.').next().unwrap_or_default();
        let mut delivery = draft.with_headers(&[
            draft.content_type_header(),
            (EVENT, event),
            (DELIVERY_ID, &random_uuid()),
        ]);
        let account = draft.account.unwrap_or_default();
        if let Some((owner, hook)) = account.rsplit_once("/hooks/") {
            let is_org = owner.starts_with("orgs/");
            let target = if is_org { "organization" } else { "repository" };
            delivery.set_header(TARGET_TYPE, target);
            delivery.set_header(HOOK_ID, hook);
        } else if account == APP_HOOK {
            delivery.set_header(TARGET_TYPE, "integration");
        }
        delivery
    }

    fn sample_body(&self, _: &SourceConfig, event_type: &str, now: Time) -> Value {
        let (event, action) = event_type.split_once('.').unwrap_or((event_type, ""));
        let id = rand::random_range(1_000_000_000u64..2_000_000_000);
        let mut body = match event {
            "push" => json!({
                "ref": "refs/heads/main", "before": "1".repeat(40), "after": "2".repeat(40),
                "commits": [{ "id": "2".repeat(40), "message": "Fix the checkout", "timestamp": now }],
            }),
            "issues" | "pull_request" => json!({ subject_of(event): {
                "id": id, "number": 7, "title": "Fix the checkout", "state": "open",
                "created_at": now, "updated_at": now,
            } }),
            _ => json!({ subject_of(event): { "id": id, "created_at": now, "updated_at": now } }),
        };
        body["repository"] = json!({ "id": 1000, "name": "shop", "full_name": "example/shop" });
        body["sender"] = json!({ "id": 2000, "login": "example", "type": "User" });
        if !action.is_empty() {
            body["action"] = action.into();
        }
        body
    }
}
