//! `init`, `check`, `deploy`, and the files that they read.

use crate::harness::{Outcome, Project, Running};

fn check_with(old: &str, new: &str) -> Outcome {
    let project = Project::with_hook("");
    project.edit("rehook.toml", old, new);
    project.run("check").exits(1).never_says("hush-hush")
}

#[test]
fn a_new_folder_works_with_no_editing() {
    let project = Project::empty();
    project
        .run("init")
        .succeeds()
        .says("rehook trigger shop orders/create");
    project.run("check").succeeds().says("1 source, 1 hook");
    assert_eq!(project.json("check")["hooks"], 1);
    let _server = project.serve();
    project.run("trigger shop orders/create").succeeds();
    project.settle();
    assert_eq!(project.runs("--status succeeded").len(), 1);
    project
        .run("test orders")
        .succeeds()
        .says("The hook passes");
}

#[test]
fn init_overwrites_nothing_and_says_what_kept_files_lack() {
    let project = Project::empty();
    project.write(".env", "MINE=1\n");
    project.write(".gitignore", "target\n");
    let outcome = project.run("init").succeeds();
    outcome
        .says("add a line SHOPIFY_SECRET")
        .says("add .env to it");
    assert_eq!(project.read(".env"), "MINE=1\n");
    assert_eq!(project.read(".gitignore"), "target\n");

    project.write("rehook.toml", "# mine\n");
    project.run("init").succeeds().never_says("created");
    assert_eq!(project.read("rehook.toml"), "# mine\n");
}

#[test]
fn each_new_folder_gets_its_own_secret() {
    let (one, other) = (Project::empty(), Project::empty());
    one.run("init --dir new/folder").succeeds();
    other.run("init").succeeds();
    assert_ne!(one.read("new/folder/.env"), other.read(".env"));
}

#[test]
fn a_folder_with_no_settings_points_to_init() {
    Project::empty().run("serve").exits(1).says("rehook init");
}

#[test]
fn an_emptied_file_is_not_taken_for_a_project_with_no_hooks() {
    let project = Project::with_hook("");
    project.write("rehook.toml", "");
    project.run("check").exits(1).says("the file is empty");
}

#[test]
fn an_unknown_key_gets_its_line_and_the_nearest_key() {
    check_with("retry =", "rerty =")
        .says("rehook.toml:11:1")
        .says("did you mean retry?");
    check_with("egress_allow", "egress")
        .says("rehook.toml:2:1")
        .says("egress_allow?");
    check_with("[server]", "[files]")
        .says("no such key")
        .says("server, ");
}

#[test]
fn only_snake_case_keys_are_accepted_or_offered() {
    check_with("retry = []", "safeToRerun = true").says("did you mean safe_to_rerun?");
    check_with("retry = []", "zzz = 1")
        .says("safe_to_rerun")
        .never_says("safeToRerun");

    let project = Project::with_hook("");
    project.edit(
        "rehook.toml",
        "retry = []",
        "env = { camelCase = \"is my own name\" }",
    );
    project.run("check").succeeds();
}

#[test]
fn an_unset_variable_is_named_with_its_line() {
    check_with("SHOP_SECRET", "NOT_SET")
        .says("rehook.toml:6:")
        .says("NOT_SET is not set");
}

#[test]
fn no_mistake_prints_a_secret() {
    let reference = r#"["${SHOP_SECRET}"]"#;
    check_with(reference, r#""${SHOP_SECRET}""#).says("write a list");
    check_with(reference, r#""hush-hush""#).says("rehook.toml:6:");
    check_with(reference, r#"["hush-hush" "two"]"#).says("rehook.toml:6:");
    check_with("[]", r#"["1s", "${SHOP_SECRET}"]"#).says(r#""${SHOP_SECRET}" is not"#);
    check_with("[server]", "[server]\ndatabase = 'mysql://u:hush-hush@db'").says("postgres://");

    let project = Project::with_hook("");
    project.write(".env", "A=1\nSHOP_SECRET=hush hush-hush\n");
    let outcome = project.run("check").exits(1).never_says("hush");
    outcome.says(".env:2:").says("single quotes");
}

#[test]
fn a_refused_setting_is_traced_to_its_line() {
    check_with(r#"source = "shop""#, r#"source = "shp""#)
        .says("rehook.toml:9:1: hooks.ship.source");
    check_with("retry = []", "concurrency = 0").says("rehook.toml:11:1");
    check_with("127.0.0.0/8", "home")
        .says("rehook.toml:2:1")
        .says("10.0.0.0/8");
    check_with("hooks/ship.ts", "hooks/gone.ts")
        .says("rehook.toml:10:1")
        .says("does not exist");
    check_with("hooks/ship.ts", r"hooks\new.ts").says("single quotes");
}

#[test]
fn a_script_that_does_not_compile_is_quoted_and_deploys_nothing() {
    let project = Project::with_hook("return 1;");
    let _server = project.serve();
    let before = project.json("hooks list");
    project.set_hook("const total = ;");
    project
        .run("deploy")
        .exits(1)
        .says("hooks/ship.ts:4:")
        .says("const total = ;");
    assert_eq!(project.json("hooks list"), before);
}

#[test]
fn deploy_tells_what_changed() {
    let project = Project::with_hook("return 1;");
    let _server = project.serve();
    project.run("deploy").succeeds().says("nothing has changed");
    project.set_hook("return 2;");
    project.run("deploy").succeeds().says("changed hook ship");
    assert_eq!(project.json("deploy")["hooks"]["unchanged"][0], "ship");
}

#[test]
fn files_saved_on_windows_deploy_the_same_project() {
    let project = Project::with_hook("return 1;");
    let _server = project.serve();
    project.edit("rehook.toml", r#""hooks/ship.ts""#, r"'./hooks\ship.ts'");
    for file in ["rehook.toml", ".env", "hooks/ship.ts"] {
        project.write(
            file,
            format!("\u{feff}{}", project.read(file).replace('\n', "\r\n")),
        );
    }
    project.run("deploy").succeeds().says("nothing has changed");
}

#[test]
fn variables_reach_a_hook_unmangled_and_the_environment_wins() {
    let project = Project::with_hook("return ctx.env.ALL;");
    project.write(".env", "SHOP_SECRET=s\nONE=pa$$w#rd$HOME\nTWO=from-file\n");
    project.edit(
        "rehook.toml",
        "retry = []",
        r#"env = { ALL = "${ONE} ${TWO} $${THREE}" }"#,
    );
    let mut serve = project.command("serve --listen 127.0.0.1:0");
    let _server = Running::server(serve.env("TWO", "from-environment"));
    let tested = project.json("test ship --type orders/create");
    assert_eq!(tested["output"], "pa$$w#rd$HOME from-environment ${THREE}");
}
