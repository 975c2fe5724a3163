//! Usage and the plan, and the instance admin's dialogs for plans and workspaces.

use askama::Template;
use rehook_model::api::Usage;
use rehook_model::plan::{Plan, PlanConfig, Preset};

use crate::dashboard::{Screen, View, render, words};

const MONTHS_SHOWN: usize = 24;
const HOOKS_SHOWN: usize = 50;

#[derive(Template)]
#[template(path = "workspace/usage.html")]
struct UsagePage {
    view: View,
    usage: Usage,
}

impl UsagePage {
    fn tone(&self) -> &'static str {
        match self.usage.action_limit {
            Some(limit) if self.usage.actions >= limit => "bad",
            Some(limit) if self.usage.actions >= limit - limit / 5 => "warn",
            _ => "busy",
        }
    }
}

fn plan_of(preset: Preset) -> Plan {
    Plan::from(&PlanConfig {
        preset: Some(preset),
        ..PlanConfig::default()
    })
}

/// `2026-10` reads `October 2026`.
fn month_name(month: &str) -> String {
    let first = format!("{month}-01").parse::<jiff::civil::Date>();
    first.map_or_else(|_| month.to_owned(), |it| it.strftime("%B %Y").to_string())
}

pub(super) async fn show(view: View) -> Screen {
    let usage = view.engine.workspaces(&view.caller).usage().await?;
    render(UsagePage { view, usage })
}

#[derive(Template)]
#[template(path = "workspace/plan.html")]
struct PlanDialog {
    view: View,
    /// The form holds only what differs from this, so that another preset brings its own values.
    preset: Plan,
}

pub(super) async fn plan_dialog(view: View) -> Screen {
    view.require("PUT", "/api/workspaces/{name}/plan")?;
    let preset = plan_of(view.plan.preset);
    render(PlanDialog { view, preset })
}

#[derive(Template)]
#[template(path = "workspace/new_workspace.html")]
struct WorkspaceDialog;

pub(super) async fn workspace_dialog(view: View) -> Screen {
    view.require("POST", "/api/workspaces")?;
    render(WorkspaceDialog)
}
