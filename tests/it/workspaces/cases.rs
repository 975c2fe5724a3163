//! Every route of the API, with who may call it and a body that it accepts.

use serde_json::{Value, json};

use crate::harness::SECRET;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Viewer,
    Operator,
    Admin,
    InstanceAdmin,
}

impl Needs {
    pub fn as_described(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
            Self::InstanceAdmin => "instance_admin",
        }
    }
}

#[derive(Debug)]
pub struct Case {
    pub method: &'static str,
    pub route: &'static str,
    pub needs: Needs,
    pub body: Value,
}

const READS: &[&str] = &[
    "/metrics",
    "/api/me",
    "/api/usage",
    "/api/audit",
    "/api/alerts",
    "/api/stats",
    "/api/workspaces",
    "/api/workspaces/{name}",
    "/api/runs",
    "/api/runs/count",
    "/api/runs/stream",
    "/api/runs/{id}",
    "/api/events",
    "/api/events/{id}",
    "/api/events/{id}/body",
    "/api/batches",
    "/api/batches/{id}",
    "/api/recoveries",
    "/api/recoveries/{id}",
    "/api/reconciliations/{id}",
    "/api/hooks",
    "/api/hooks/{hook}",
    "/api/error-groups",
    "/api/hooks/{hook}/error-groups",
    "/api/hooks/{hook}/versions",
    "/api/hooks/{hook}/versions/{version}",
    "/api/sources/{source}/versions",
    "/api/sources/{source}/versions/{version}",
    "/api/sources",
    "/api/sources/{source}",
    "/api/sources/{source}/accounts",
    "/api/sources/{source}/accounts/{account}",
    "/api/sources/{source}/quarantine",
    "/api/sources/{source}/reconciliations",
];

pub fn source() -> Value {
    json!({ "provider": "shopify", "secrets": [SECRET] })
}

/// What removes something comes after all that need it.
pub fn all(window: &Value) -> Vec<Case> {
    use Needs::{Admin, InstanceAdmin, Operator, Viewer};
    let none = || json!({});
    let typed = || json!({ "type": "orders/create", "data": { "id": 2 } });
    let batch = json!({ "filter": {}, "asOf": window["to"], "count": 1 });
    let hook = json!({ "code": "export default () => 1;" });
    let account = json!({ "accessToken": "shpat_another" });
    let erasure = json!({ "source": "shop", "resourceId": "3" });
    let reads = READS.iter().map(|route| ("GET", *route, Viewer, none()));
    #[rustfmt::skip]
    let others = [
        ("GET", "/api/tokens", Admin, none()),
        ("POST", "/api/sign-in-links", Viewer, none()),
        ("POST", "/api/runs/{id}/replay", Operator, none()),
        ("POST", "/api/executions/{id}/replay", Operator, none()),
        ("POST", "/api/runs/{id}/retry", Operator, none()),
        ("POST", "/api/runs/{id}/cancel", Operator, none()),
        ("POST", "/api/events/{id}/sign", Operator, none()),
        ("POST", "/api/hooks/{hook}/runs", Operator, typed()),
        ("POST", "/api/hooks/{hook}/test", Operator, typed()),
        ("POST", "/api/hooks/{hook}/rehearsals", Operator, none()),
        ("POST", "/api/hooks/{hook}/batches/preview", Operator, json!({ "filter": {} })),
        ("POST", "/api/hooks/{hook}/batches", Operator, batch),
        ("POST", "/api/batches/{id}/pause", Operator, none()),
        ("POST", "/api/batches/{id}/resume", Operator, none()),
        ("POST", "/api/batches/{id}/cancel", Operator, none()),
        ("POST", "/api/batches/{id}/dismiss", Operator, none()),
        ("POST", "/api/sources/{source}/poll", Operator, none()),
        ("POST", "/api/sources/{source}/reconciliations", Operator, reconciliation(window)),
        ("POST", "/api/recoveries", Operator, window.clone()),
        ("POST", "/api/recoveries/{id}/cancel", Operator, none()),
        ("POST", "/api/sources/{source}/samples/{type}", Admin, none()),
        ("POST", "/api/tokens", Admin, json!({ "name": "more", "role": "admin" })),
        ("POST", "/api/workspaces", InstanceAdmin, json!({ "name": "more" })),
        ("PUT", "/api/workspaces/{name}/plan", InstanceAdmin, json!({ "preset": "custom" })),
        ("PATCH", "/api/hooks/{hook}", Admin, json!({ "enabled": false })),
        ("PATCH", "/api/sources/{source}", Admin, none()),
        ("PATCH", "/api/sources/{source}/accounts/{account}", Admin, none()),
        ("PUT", "/api/hooks/{hook}", Admin, hook),
        ("PUT", "/api/sources/{source}", Admin, source()),
        ("PUT", "/api/sources/{source}/accounts/{account}", Admin, account),
        ("POST", "/api/erasures", Admin, erasure),
        ("DELETE", "/api/events/{id}", Admin, none()),
        ("DELETE", "/api/sources/{source}/accounts/{account}", Admin, none()),
        ("DELETE", "/api/hooks/{hook}", Admin, none()),
        ("DELETE", "/api/sources/{source}", Admin, none()),
        ("DELETE", "/api/tokens/{id}", Admin, none()),
        ("POST", "/api/deploy", Admin, none()),
    ];
    let case = |(method, route, needs, body)| Case {
        method,
        route,
        needs,
        body,
    };
    reads.chain(others).map(case).collect()
}

pub fn reconciliation(window: &Value) -> Value {
    let (from, to) = (&window["from"], &window["to"]);
    json!({ "from": from, "to": to, "types": ["orders/create"], "backfill": true })
}
