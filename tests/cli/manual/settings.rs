//! The keys of `rehook.toml`, and every example of it.

use heck::ToSnakeCase;
use rehook_model::config::{HookConfig, ProviderKind};
use serde_json::Value;

use super::page::Page;
use super::{Names, assert_none, assert_same, found, routes};
use crate::harness::Project;

/// For each type that a table is read into, the sections under `docs/` that list its keys.
const PLACES: [(&str, &[&str]); 8] = [
    ("AccountConfig", &["configuration#credentials"]),
    ("AlertsConfig", &["configuration#alerts"]),
    ("AuthConfig", &["providers/generic#keys-of-auth"]),
    ("EmailConfig", &["configuration#email"]),
    ("HookConfig", &["configuration#hooksname"]),
    ("PlanConfig", &["workspaces#keys-of-a-plan"]),
    ("ReconcileConfig", &["reconciliation#settings"]),
    (
        "SourceConfig",
        &[
            "configuration#sourcesname",
            "providers/generic#where-things-are",
            "providers/poller#poller",
        ],
    ),
];

fn keys_at(place: &str) -> Names {
    let (page, anchor) = place.split_once('#').unwrap();
    let page = Page::read(format!("docs/{page}.md"));
    let subjects = Vec::from_iter(page.section(anchor).subjects());
    found(r"(?m)^([a-z_]+)", &subjects.join("\n"))
}

/// Adds `name` and the schemas that it refers to, if they have keys.
fn add_tables(schemas: &Value, name: &str, tables: &mut Names) {
    if schemas[name]["properties"].is_object() && tables.insert(name.to_owned()) {
        for inner in found(r"/schemas/(\w+)", &schemas[name].to_string()) {
            add_tables(schemas, &inner, tables);
        }
    }
}

#[test]
fn the_reference_has_every_key_that_is_deployed_and_no_other() {
    let schemas = &routes::description()["components"]["schemas"];
    let mut tables = Names::new();
    add_tables(schemas, "Project", &mut tables);
    tables.remove("Project");
    let placed = PLACES.map(|(name, _)| name.to_owned());
    assert_same("PLACES", &placed.into(), &tables);

    for (name, places) in PLACES {
        let keys = schemas[name]["properties"].as_object().unwrap().keys();
        let keys = keys.map(|key| key.replace("itemVersion", "version").to_snake_case());
        let documented = places.iter().flat_map(|it| keys_at(it)).collect();
        assert_same(&places.join(", "), &documented, &keys.collect());
    }
}

/// One type is both the table and the flags of `serve`.
#[test]
fn the_reference_has_every_key_of_the_server_and_no_other() {
    let help = Project::empty().run("serve --help").succeeds().stdout;
    let variables = found(r"\[env:\s+REHOOK_(\w+)", &help);
    let keys = variables.iter().map(|it| it.to_lowercase()).collect();
    let place = "configuration#server";
    assert_same(place, &keys_at(place), &keys);
}

#[test]
fn the_defaults_shown_for_a_hook_are_its_defaults() {
    let page = Page::read("docs/configuration.md");
    let rows = page.section("hooksname").rows.iter();
    let lines =
        rows.filter_map(|row| Some(format!("{} = {}\n", row[0].spans[0], row[1].spans.first()?)));
    let text: String = lines.collect();
    assert!(text.contains("timeout = "), "{text}");
    let shown: HookConfig = toml::from_str(&text).unwrap();
    assert_eq!(format!("{shown:?}"), format!("{:?}", HookConfig::default()));
}

#[test]
fn every_provider_has_a_page() {
    let real = ProviderKind::ALL.iter().map(ToString::to_string).collect();
    let place = "providers/README#providers";
    assert_same(place, &keys_at(place), &real);
}

/// An example may lean on the source that `init` writes, and on scripts and variables of its own.
fn project_around(example: &str) -> Project {
    let project = Project::empty();
    let mut text = example.to_owned();
    if !text.contains("[sources.shop]") {
        text += "\n[sources.shop]\nprovider = \"shopify\"\nsecrets = [\"hush\"]\n";
    }
    project.write("rehook.toml", text);
    for script in found(r#"(?m)^script = "(.+)""#, example) {
        project.write(&script, "export default () => {};");
    }
    let variables = found(r"\$\{(\w+)\}", example).into_iter();
    let lines = variables.map(|name| match name.as_str() {
        "SMTP_URL" => "SMTP_URL=smtp://mail.test\n".to_owned(),
        _ if name.ends_with("_URL") => format!("{name}=https://app.test\n"),
        _ => format!("{name}=whsec_aHVzaC1odXNoLWh1c2gtaHVzaC1odXNo\n"),
    });
    project.write(".env", lines.collect::<String>());
    project
}

#[test]
fn every_example_of_settings_passes_the_check() {
    let (mut checked, mut faults) = (0, Vec::new());
    for page in Page::all() {
        for example in page.blocks().filter(|it| it.language == "toml") {
            let outcome = project_around(&example.text).run("check");
            checked += 1;
            if outcome.status != Some(0) {
                faults.push(format!("{}:\n{}", page.name(), outcome.stderr));
            }
        }
    }
    assert!(checked > 10, "only {checked} examples were found");
    assert_none("refused examples", faults);
}
