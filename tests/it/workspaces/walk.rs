//! Walks every route in the API's description, as each kind of caller.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cases::{self, Case, Needs};
use crate::harness::{
    Answer, Api, App, Database, Delivery, HOUR, Reply, id, on_both_databases, text, until,
};

/// It is in the payload, the hook's settings and a token's name.
const MARK: &str = "private-to-acme";

/// The workspace `acme`, with one of everything, all at rest.
struct Tenant {
    admin: Api,
    window: Value,
    /// The id that `{id}` stands for, by the segment before it.
    ids: BTreeMap<&'static str, String>,
}

impl Tenant {
    fn fill(app: &App) -> Self {
        let (admin, receiver) = (app.workspace("acme"), &app.receiver.url);
        let now = jiff::Timestamp::now();
        let window = json!({ "from": now - HOUR * 2, "to": now - HOUR });
        admin.put("/api/sources/shop", cases::source()).ok();
        let account = json!({ "accessToken": "shpat_x", "baseUrl": format!("{receiver}/shop") });
        app.receiver.answer("/shop", Reply::status(403));
        let path = "/api/sources/shop/accounts/acme.myshopify.com";
        admin.put(path, account).ok();
        let forward = format!("{receiver}/{MARK}");
        let hook = json!({ "source": "shop", "forward": forward });
        admin.put("/api/hooks/app", hook).ok();

        let body = json!({ "id": 1, "note": MARK }).to_string();
        let order = Delivery::new("orders/create", body).to("acme/shop");
        app.offer(&order.clone().signed_with("another secret"));
        let run = admin.wait_for(&admin.start(&order), "succeeded");
        let batch = admin.run_batch("app", json!({ "filter": {} }));
        let finished = |start: &str, body: Value, list: &str| {
            let job = id(&admin.post(start, body).ok()).to_owned();
            until(start, || {
                admin.get(&format!("{list}/{job}")).ok()["state"] != "running"
            });
            job
        };
        let recovery = finished("/api/recoveries", window.clone(), "/api/recoveries");
        let reconciliation = finished(
            "/api/sources/shop/reconciliations",
            cases::reconciliation(&window),
            "/api/reconciliations",
        );
        let token = admin.post("/api/tokens", json!({ "name": MARK, "role": "viewer" }));
        let ids = BTreeMap::from([
            ("runs", id(&run).to_owned()),
            ("executions", id(&run).to_owned()),
            ("events", text(&run["eventId"]).to_owned()),
            ("batches", id(&batch).to_owned()),
            ("recoveries", recovery),
            ("reconciliations", reconciliation),
            ("tokens", id(&token.ok()).to_owned()),
        ]);
        Self { admin, window, ids }
    }

    fn path(&self, case: &Case) -> String {
        let segments: Vec<_> = case.route.split('/').collect();
        let filled = segments.windows(2).map(|pair| match pair[1] {
            "{id}" => &self.ids[pair[0]],
            "{name}" => "acme",
            "{hook}" => "app",
            "{source}" => "shop",
            "{account}" => "acme.myshopify.com",
            "{version}" => "1",
            "{type}" => "themes%2Fpublish",
            plain => plain,
        });
        filled.map(|segment| format!("/{segment}")).collect()
    }

    fn call(&self, case: &Case, token: Option<&str>, workspace: Option<&str>) -> Answer {
        let mut request = self.admin.request(case.method, &self.path(case));
        if case.method != "GET" {
            request = request.json(&case.body);
        }
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(workspace) = workspace {
            request = request.header("rehook-workspace", workspace);
        }
        // The stream never ends, so it is asked for a hook that only this workspace has, and left unread.
        match case.route {
            "/api/runs/stream" => self.admin.open(request, "hook=app"),
            _ => self.admin.send(request),
        }
    }

    /// All that can be read of it, but for alerts, which come by themselves.
    fn state(&self, cases: &[Case]) -> Vec<(&'static str, String)> {
        let reads = cases
            .iter()
            .filter(|it| it.method == "GET" && !["/api/alerts", "/metrics"].contains(&it.route));
        let read = |case: &Case| {
            let answer = self.call(case, Some(&self.admin.token), None);
            assert_eq!(answer.status, 200, "{case:?}: {answer:?}");
            (
                case.route,
                String::from_utf8_lossy(&answer.body).into_owned(),
            )
        };
        reads.map(read).collect()
    }

    /// Another workspace's admin, whose own workspace is new and empty.
    fn check_stranger(&self, case: &Case, stranger: &Api) {
        let call = |workspace| self.call(case, Some(&stranger.token), workspace);
        let [real, unreal] = ["acme", "none"].map(|name| {
            let problem = call(Some(name)).problem(404, "not_found");
            problem.to_string().replace(name, "")
        });
        assert_eq!(real, unreal, "{case:?}");

        let answer = call(None);
        let names_something = case.route.contains('{') || case.route == "/api/runs/stream";
        let expected = match (case.method, case.route) {
            _ if case.needs == Needs::InstanceAdmin => 403,
            // These make one of its own.
            ("PUT", "/api/hooks/{hook}" | "/api/sources/{source}") => 200,
            ("POST", "/api/erasures") => 404,
            _ if names_something => 404,
            _ => 200,
        };
        assert_eq!(answer.status, expected, "{case:?}: {answer:?}");
        let (shown, asked) = (String::from_utf8_lossy(&answer.body), self.path(case));
        for private in self.ids.values().map(String::as_str).chain([MARK, "acme"]) {
            let is_leaked = shown.contains(private) && !asked.contains(private);
            assert!(!is_leaked, "{case:?} shows {private}: {shown}");
        }
        match case.route {
            "/api/runs/count" => assert_eq!(answer.ok()["count"], 0),
            "/api/usage" => assert_eq!(answer.ok()["months"], json!([])),
            "/api/hooks" | "/api/sources" | "/api/alerts" => {
                assert_eq!(answer.ok()["items"], json!([]));
            }
            _ => {}
        }
    }
}

fn described(app: &App) -> BTreeMap<String, String> {
    let description = app.get("/api/openapi.json").ok();
    let mut roles = BTreeMap::new();
    for (route, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            if !["/healthz", "/readyz", "/in/{source}"].contains(&route.as_str()) {
                let name = format!("{} {route}", method.to_uppercase());
                roles.insert(name, text(&operation["x-role"]).to_owned());
            }
        }
    }
    roles
}

fn no_route_reads_or_changes_what_its_caller_may_not(database: Database) {
    let app = App::serve(database, "", &[]);
    let tenant = Tenant::fill(&app);
    let cases = cases::all(&tenant.window);
    let mut uncovered = described(&app);
    for Case {
        method,
        route,
        needs,
        ..
    } in &cases
    {
        let role = uncovered.remove(&format!("{method} {route}"));
        assert_eq!(
            role.as_deref(),
            Some(needs.as_described()),
            "{method} {route}"
        );
    }
    assert!(uncovered.is_empty(), "add cases for {uncovered:#?}");

    let tokens = BTreeMap::from([
        (Needs::Viewer, tenant.admin.with_role("viewer").token),
        (Needs::Operator, tenant.admin.with_role("operator").token),
        (Needs::Admin, tenant.admin.token.clone()),
        (Needs::InstanceAdmin, app.token.clone()),
    ]);
    let (before, sent) = (tenant.state(&cases), app.receiver.requests("/").len());
    for (number, case) in cases.iter().enumerate() {
        tenant.call(case, None, None).problem(401, "unauthorized");
        for (_, token) in tokens.range(..case.needs) {
            tenant
                .call(case, Some(token), None)
                .problem(403, "forbidden");
        }
        if case.needs == Needs::Viewer {
            let answer = tenant.call(case, Some(&tokens[&Needs::Viewer]), None);
            assert_eq!(answer.status, 200, "{case:?}: {answer:?}");
        }
        tenant.check_stranger(case, &app.workspace(&format!("stranger-{number}")));
    }
    assert_eq!(tenant.state(&cases), before);
    assert_eq!(app.receiver.requests("/").len(), sent);

    // The refusals above mean something only if the same requests get through with the right token.
    for case in &cases {
        let answer = tenant.call(case, Some(&tokens[&case.needs]), Some("acme"));
        assert!([200, 409].contains(&answer.status), "{case:?}: {answer:?}");
    }
}

on_both_databases!(no_route_reads_or_changes_what_its_caller_may_not);
