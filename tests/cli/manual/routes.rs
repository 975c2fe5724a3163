//! Routes, filters and metrics, against what a running server says of itself.

use serde_json::Value;

use super::page::Page;
use super::{Names, assert_none, assert_same, found, tree};
use crate::harness::{Project, eventually};

fn get(project: &Project, path: &str) -> String {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap().block_on(async {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = client.get(project.server_url() + path);
        let request = request.bearer_auth(project.read(".rehook/admin-token").trim());
        let answer = request.send().await.unwrap().error_for_status().unwrap();
        answer.text().await.unwrap()
    })
}

/// The OpenAPI description.
pub fn description() -> Value {
    let project = Project::empty();
    project.write("rehook.toml", "[server]\n");
    let _server = project.serve();
    serde_json::from_str(&get(&project, "/api/openapi.json")).unwrap()
}

/// `GET, PUT /a` names `GET /a` and `PUT /a`.
fn operations_in(span: &str) -> Vec<String> {
    let Some((methods, path)) = span.split_once(" /") else {
        return Vec::new();
    };
    let path = path.split('?').next().unwrap();
    let is_method = |it: &&str| ["GET", "POST", "PUT", "PATCH", "DELETE"].contains(it);
    let methods = methods.split(", ").filter(is_method);
    methods.map(|method| format!("{method} /{path}")).collect()
}

#[test]
fn the_reference_has_every_route_and_filter_and_no_page_has_another() {
    let description = description();
    let mut real = Names::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys();
        real.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let listed = Page::read("docs/api.md").section("routes").subjects();
    let listed = listed.iter().flat_map(|it| operations_in(it)).collect();
    assert_same("docs/api.md", &listed, &real);

    // The description leaves these out.
    real.extend(["GET /api/openapi.json", "POST /in/{workspace}/{source}"].map(String::from));
    let pages = Page::all();
    let named = pages.iter().flat_map(Page::spans);
    let named = named.flat_map(|it| operations_in(it));
    let is_unknown = |it: &String| !real.contains(&it.replace("/acme/", "/{name}/"));
    assert_none("routes that do not exist", named.filter(is_unknown));

    let parameters = &description["paths"]["/api/runs/count"]["get"]["parameters"];
    let parameters = parameters.as_array().unwrap().iter();
    let filters = parameters.filter(|it| it["in"] == "query" && it["name"] != "hook");
    let filters = filters.map(|it| it["name"].as_str().unwrap().to_owned());
    let listed = Page::read("docs/replay.md").section("filters").subjects();
    assert_same("docs/replay.md#filters", &listed, &filters.collect());
}

#[test]
fn the_page_of_metrics_has_every_one_and_no_other() {
    let project = Project::with_hook("");
    let _server = project.serve();
    project.deliver_orders(1);
    let scrape = eventually("the run to be counted", || {
        Some(get(&project, "/metrics")).filter(|it| it.contains("runs_finished"))
    });
    let mut real = found(r"# TYPE rehook_(\w+)", &scrape);
    // A scrape leaves out a family that has no member yet, such as a batch's.
    let code = tree::code_in(&["crates/engine/src/features/monitoring"]);
    real.extend(found(r#"gauges\(\s*"(\w+)""#, &code));
    let page = Page::read("docs/metrics.md");
    let listed = &page.section("a-workspaces").subjects() | &page.section("the-nodes").subjects();
    assert_same("docs/metrics.md", &listed, &real);

    let rules = &page.section("alert-rules").blocks[0].text;
    let in_rules = found(r"rehook_(\w+?)(?:_bucket)?\b", rules);
    assert_none("unknown metrics in the rules", &in_rules - &real);
}
