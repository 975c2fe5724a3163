//! `rehook workspace`

use rehook_model::Period;
use rehook_model::api::{Page, Workspace, WorkspaceRequest};
use rehook_model::plan::{Plan, PlanConfig, Preset};
use reqwest::Method;

use super::deploy::Shortening;
use super::list::show_page;
use crate::client::Client;
use crate::context::Context;
use crate::failure::Result;
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::number;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List workspaces, with their plans
    List,
    /// Make a workspace
    Create {
        name: String,
        #[command(flatten)]
        plan: PlanArgs,
    },
    /// Show a workspace's plan, or replace it by giving --preset
    Plan {
        name: String,
        #[command(flatten)]
        plan: PlanArgs,
        #[command(flatten)]
        shortening: Shortening,
    },
}

/// A plan is replaced whole, so an override alone would drop the preset's limits.
#[derive(clap::Args)]
pub struct PlanArgs {
    /// default, starter, trial, pro or custom
    #[arg(long)]
    preset: Option<Preset>,
    /// Whether runs can be replayed
    #[arg(long, requires = "preset", value_name = "true|false")]
    #[arg(num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    replay: Option<bool>,
    /// Actions in a month; on trial, in all
    #[arg(long, requires = "preset", value_name = "COUNT", value_parser = count)]
    action_limit: Option<u64>,
    /// The most runs in one batch
    #[arg(long, requires = "preset", value_name = "COUNT", value_parser = count)]
    max_batch: Option<u64>,
    /// How long finished runs and their payloads are kept, such as 14d
    #[arg(long, requires = "preset", value_name = "PERIOD")]
    retention: Option<Period>,
    /// How long a finished run can be replayed [default: the retention]
    #[arg(long, requires = "preset", value_name = "PERIOD")]
    replay_window: Option<Period>,
}

/// Takes a count as the tables print it, too.
fn count(text: &str) -> std::result::Result<u64, &'static str> {
    let groups: Vec<_> = text.trim().split([',', '_']).collect();
    let is_grouped = groups.iter().skip(1).all(|group| group.len() == 3);
    let count = groups.concat().parse().ok().filter(|_| is_grouped);
    count.ok_or("give a whole number, such as 5000")
}

impl From<PlanArgs> for PlanConfig {
    fn from(args: PlanArgs) -> Self {
        Self {
            preset: args.preset,
            replay: args.replay,
            action_limit: args.action_limit,
            max_batch: args.max_batch,
            retention: args.retention,
            replay_window: args.replay_window,
        }
    }
}

pub async fn run(mut context: Context, command: Command) -> Result {
    // These commands name their workspace, and the one in REHOOK_WORKSPACE may not exist yet.
    context.workspace = None;
    let client = Client::connect(&context).await?;
    match command {
        Command::List => {
            let page = client.get::<Page<Workspace>>(&["workspaces"]).await?;
            show_page(&page, "There are no workspaces.", table);
        }
        Command::Create { name, plan } => {
            let plan = plan.into();
            let request = WorkspaceRequest { name, plan };
            let made = client.post::<Workspace>(&["workspaces"], &request).await?;
            made.show(|Workspace { name, plan }| {
                let deploy = context.command(["deploy", "--workspace", name]);
                say!("Made the workspace {name}, on the {} plan.", plan.preset);
                say!("Its sources receive at /in/{name}/<source>. Give it some: {deploy}");
            });
        }
        Command::Plan {
            name,
            plan,
            shortening,
        } => {
            let request = match plan.preset {
                None => client.request(Method::GET, &["workspaces", &name], &[]),
                Some(_) => {
                    let path = ["workspaces", &name, "plan"];
                    let request = client.request(Method::PUT, &path, &shortening.query());
                    request.json(&PlanConfig::from(plan))
                }
            };
            let workspace = client.call::<Workspace>(request).await?;
            workspace.show(|workspace| table(std::slice::from_ref(workspace)));
        }
    }
    Ok(())
}

fn table(workspaces: &[Workspace]) {
    let titles = [
        "WORKSPACE",
        "PLAN",
        "ACTION LIMIT",
        "MAX BATCH",
        "RETENTION",
        "REPLAY",
    ];
    let mut table = Table::with_header(&titles);
    for Workspace { name, plan } in workspaces {
        table.row([
            Cell::new(name),
            Cell::new(plan.preset),
            Cell::optional(limit(plan)),
            Cell::count(plan.max_batch),
            Cell::new(plan.retention),
            match plan.replay {
                true => Cell::new(format!("for {}", plan.replay_window)),
                false => Cell::new("no"),
            },
        ]);
    }
    table.print();
}

fn limit(plan: &Plan) -> Option<String> {
    let limit = number(plan.action_limit?);
    match plan.limit_is_monthly() {
        true => Some(format!("{limit} a month")),
        false => Some(format!("{limit} in all")),
    }
}
