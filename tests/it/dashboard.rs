//! Who can see the dashboard's pages, and what its sessions can and cannot do.

use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder};
use serde_json::json;

use crate::harness::{
    Answer, Api, App, DAY, Database, Delivery, MINUTE, Running, id, on_both_databases, text,
};

on_both_databases!(
    every_page_needs_a_session_and_has_security_headers,
    neither_the_cookie_nor_the_pass_works_alone,
    a_session_has_its_tokens_role_and_ends_with_it,
    links_work_once_and_links_and_sessions_expire,
    signing_in_never_leads_to_another_site,
    the_cookie_is_secure_behind_tls,
    another_workspaces_pages_are_not_found,
    no_secret_of_a_session_is_stored,
);

/// The pages that every workspace has.
const PLACES: [&str; 13] = [
    "/",
    "/runs",
    "/batches",
    "/hooks",
    "/new/hook",
    "/sources",
    "/new/source",
    "/recover",
    "/alerts",
    "/audit",
    "/usage",
    "/tokens",
    "/reference",
];

/// Keeps one cookie, and follows no redirect.
struct Browser<'a> {
    api: &'a Api,
    http: Client,
    cookie: String,
}

impl<'a> Browser<'a> {
    fn new(api: &'a Api) -> Self {
        let builder = Client::builder().no_proxy().tls_certs_only([]);
        Self {
            api,
            http: builder.redirect(Policy::none()).build().unwrap(),
            cookie: String::new(),
        }
    }

    fn signed_in(api: &'a Api) -> Self {
        let browser = Self::new(api);
        let answer = api.send(browser.sign_in(""));
        browser.keeping(&answer)
    }

    fn keeping(self, answer: &Answer) -> Self {
        let cookie = header(answer, "set-cookie").split(';').next().unwrap();
        Self {
            cookie: cookie.to_owned(),
            ..self
        }
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.api.url);
        let request = self.http.request(method.parse().unwrap(), url);
        request.header("cookie", &self.cookie)
    }

    /// `next` is percent-encoded.
    fn sign_in(&self, next: &str) -> RequestBuilder {
        let form = format!("token={}&next={next}", self.api.token);
        self.request("POST", "/sign-in").body(form)
    }

    fn get(&self, path: &str) -> Answer {
        self.api.send(self.request("GET", path))
    }

    /// As a page's script does.
    fn call(&self, method: &str, path: &str, pass: &str) -> Answer {
        self.api.send(self.request(method, path).bearer_auth(pass))
    }

    fn pass(&self) -> String {
        let page = String::from_utf8(self.get("/audit").body.to_vec()).unwrap();
        let rest = page.split_once("data-pass=\"").unwrap().1;
        rest.split_once('"').unwrap().0.to_owned()
    }

    fn is_signed_in(&self) -> bool {
        let answer = self.get("/audit");
        if answer.status != 200 {
            assert_eq!(header(&answer, "location"), "/sign-in?next=%2Faudit");
        }
        answer.status == 200
    }
}

#[track_caller]
fn header<'a>(answer: &'a Answer, name: &str) -> &'a str {
    let found = answer.headers.get(name).and_then(|it| it.to_str().ok());
    found.unwrap_or_else(|| panic!("no {name} in {answer:?}"))
}

fn app(database: Database) -> App {
    App::with_clock(database, &App::forward("app", ""), &[])
}

fn link(api: &Api) -> String {
    text(&api.post("/api/sign-in-links", json!({})).ok()["path"]).to_owned()
}

/// Makes one of each kind of record, and gives the addresses of their pages.
fn pages_of_records(app: &App) -> Vec<String> {
    let run = app.wait_for(&app.start(&Delivery::order(1)), "succeeded");
    let batch = app.run_batch("app", json!({}));
    let window = json!({ "from": run["createdAt"], "to": batch["createdAt"] });
    let recovery = app.post("/api/recoveries", window).ok();
    let mut pages = vec![
        format!("/runs/{}", id(&run)),
        format!("/runs/{}/replay", id(&run)),
        format!("/events/{}", text(&run["eventId"])),
        format!("/batches/{}", id(&batch)),
        format!("/recover/{}", id(&recovery)),
        "/sources/shop".to_owned(),
    ];
    let tabs = ["", "/logs", "/settings", "/versions", "/tester"];
    pages.extend(tabs.map(|tab| format!("/hooks/app{tab}")));
    let tabs = [
        "events",
        "quarantine",
        "accounts?q=acme",
        "reconciliations",
        "settings",
    ];
    pages.extend(tabs.map(|tab| format!("/sources/shop/{tab}")));
    pages
}

fn every_page_needs_a_session_and_has_security_headers(database: Database) {
    let app = app(database);
    let records = pages_of_records(&app);
    let (stranger, member) = (Browser::new(&app), Browser::signed_in(&app));
    let mut answers = vec![stranger.get("/sign-in"), member.get("/nowhere")];
    for path in records.iter().map(String::as_str).chain(PLACES) {
        let (refused, shown) = (stranger.get(path), member.get(path));
        assert_eq!((refused.status, shown.status), (303, 200), "{path}");
        assert!(header(&refused, "location").starts_with("/sign-in"));
        assert!(refused.body.is_empty(), "{path}");
        answers.push(shown);
    }
    for answer in &answers {
        let policy = header(answer, "content-security-policy");
        assert!(policy.starts_with("default-src 'none'; script-src 'self';"));
        assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"));
        assert_eq!(header(answer, "x-content-type-options"), "nosniff");
        assert_eq!(header(answer, "referrer-policy"), "same-origin");
        assert_eq!(header(answer, "cache-control"), "no-store");
    }
}

fn neither_the_cookie_nor_the_pass_works_alone(database: Database) {
    let app = app(database);
    let (member, stranger) = (Browser::signed_in(&app), Browser::new(&app));
    let (pass, other_pass) = (member.pass(), Browser::signed_in(&app).pass());
    let description = app.get("/api/openapi.json").ok();
    let mut routes = vec![("POST".to_owned(), "/sign-out".to_owned())];
    for (path, methods) in description["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys();
        let path = path.replace("{hook}", "app").replace("{source}", "shop");
        let methods = methods.filter(|_| path.starts_with("/api/"));
        routes.extend(methods.map(|method| (method.to_uppercase(), path.clone())));
    }
    let before = app.list("/api/audit", "");
    for (method, path) in &routes {
        let statuses = [
            app.send(member.request(method, path)).status,
            stranger.call(method, path, &pass).status,
            member.call(method, path, &other_pass).status,
        ];
        assert_eq!(statuses, [401; 3], "{method} {path}");
    }
    assert_eq!(stranger.call("GET", "/audit", &pass).status, 401);
    assert_eq!(app.list("/api/audit", ""), before);

    member.call("GET", "/api/me", &pass).ok();
    assert_eq!(member.call("POST", "/sign-out", &pass).status, 200);
    assert!(!member.is_signed_in());
}

fn a_session_has_its_tokens_role_and_ends_with_it(database: Database) {
    let app = app(database);
    let viewer = app.with_role("viewer");
    let (browser, unused_link) = (Browser::signed_in(&viewer), link(&viewer));
    let pass = browser.pass();
    for path in ["/tokens", "/new/token", "/usage/plan", "/new/workspace"] {
        assert_eq!(browser.get(path).status, 403, "{path}");
    }
    assert_eq!(browser.call("DELETE", "/api/hooks/app", &pass).status, 403);

    let tokens = app.list("/api/tokens", "");
    app.delete(&format!("/api/tokens/{}", id(&tokens[0]))).ok();
    assert!(!browser.is_signed_in());
    assert_eq!(browser.call("GET", "/api/me", &pass).status, 401);
    assert_eq!(browser.get(&unused_link).status, 401);
    assert_eq!(app.send(browser.sign_in("")).status, 401);
}

fn links_work_once_and_links_and_sessions_expire(database: Database) {
    let app = app(database);
    let (first, second, stranger) = (link(&app), link(&app), Browser::new(&app));
    app.advance(10 * MINUTE);
    let member = Browser::new(&app).keeping(&stranger.get(&first));
    let pass = member.pass();
    assert_eq!(stranger.get(&first).status, 401);
    app.advance(6 * MINUTE);
    assert_eq!(stranger.get(&second).status, 401);

    app.advance(6 * DAY);
    assert!(member.is_signed_in());
    app.advance(DAY);
    assert!(!member.is_signed_in());
    assert_eq!(member.call("GET", "/api/me", &pass).status, 401);
}

fn signing_in_never_leads_to_another_site(database: Database) {
    let app = app(database);
    let browser = Browser::new(&app);
    for (next, expected) in [
        ("/runs%3Fstatus%3Dfailed", "/runs?status=failed"),
        ("https://other.example", "/"),
        ("//other.example", "/"),
        ("/%5Cother.example", "/"),
        ("/%09/other.example", "/"),
        ("/%0D%0Aset-cookie:a=b", "/"),
    ] {
        let by_link = browser.get(&format!("{}?next={next}", link(&app)));
        for answer in [app.send(browser.sign_in(next)), by_link] {
            assert_eq!(header(&answer, "location"), expected, "{next}");
        }
    }
    let switched = browser.get("//other.example/?workspace=default");
    assert_eq!(header(&switched, "location"), "/");

    let foreign = app.send(browser.sign_in("").header("sec-fetch-site", "cross-site"));
    assert_eq!(foreign.status, 403);
    assert!(!foreign.headers.contains_key("set-cookie"));
}

fn the_cookie_is_secure_behind_tls(database: Database) {
    let app = app(database);
    for (name, value, is_secure) in [
        ("x-forwarded-proto", "http", false),
        ("x-forwarded-proto", "https", true),
        ("origin", "https://proxy.example", true),
        ("host", "hooks.example.com", true),
    ] {
        let answer = app.send(Browser::new(&app).sign_in("").header(name, value));
        let cookie = header(&answer, "set-cookie");
        assert_eq!(cookie.contains("; Secure"), is_secure, "{name}: {value}");
        assert!(cookie.contains("; HttpOnly") && cookie.contains("; SameSite=Lax"));
    }
}

fn another_workspaces_pages_are_not_found(database: Database) {
    let app = app(database);
    let (records, tenant) = (pages_of_records(&app), app.workspace("acme"));
    let mut browser = Browser::signed_in(&tenant);
    let switched = browser.get("/?workspace=default");
    let choice = Browser::new(&tenant).keeping(&switched).cookie;
    browser.cookie = format!("{}; {choice}", browser.cookie);
    for path in &records {
        assert_eq!(browser.get(path).status, 404, "{path}");
    }
    let run = records[0].trim_start_matches("/runs/");
    for path in PLACES {
        let page = String::from_utf8(browser.get(path).body.to_vec()).unwrap();
        assert!(page.contains("data-workspace=\"acme\""), "{path}");
        assert!(
            !page.contains(run) && !page.contains("/hooks/app/"),
            "{path}"
        );
    }
}

fn no_secret_of_a_session_is_stored(database: Database) {
    let mut app = App::serve(database, "", &[]);
    let secrets = {
        let browser = Browser::signed_in(&app);
        let session = browser.cookie.split_once('=').unwrap().1.to_owned();
        let code = link(&app).trim_start_matches("/sign-in/").to_owned();
        [session, code, browser.pass().replace("pass_", "")]
    };
    let (printed, stored) = (app.output(), app.stored_bytes());
    let is_stored = |bytes: &[u8]| stored.windows(bytes.len()).any(|it| it == bytes);
    for secret in secrets.iter().chain([&app.token]) {
        assert!(!is_stored(secret.as_bytes()));
        assert!(!hex::decode(secret).is_ok_and(|raw| is_stored(&raw)));
        assert!(!printed.stdout.contains(secret) && !printed.stderr.contains(secret));
    }
}

#[test]
fn the_ingest_listener_serves_no_page() {
    let mut app = App::serve(Database::Sqlite, "", &[]);
    let sign_in_link = link(&app);
    app.stop();
    let words = "serve --listen 127.0.0.1:0 --ingest-listen 127.0.0.1:0";
    let mut server = Running::server(&mut app.folder.command(words));
    let printed = server.wait_for("/in/shop").stdout;
    let mut words = printed.split_whitespace();
    let url = words.find_map(|it| it.strip_suffix("/in/shop")).unwrap();
    let ingest = Api::new(url.to_owned(), app.token.clone());
    ingest.get("/healthz").ok();
    for path in ["/sign-in", &sign_in_link, "/assets/0/shell.js"]
        .into_iter()
        .chain(PLACES)
    {
        ingest.get(path).problem(404, "not_found");
    }
}
