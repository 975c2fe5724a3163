//! `rehook hooks`

use console::Style;
use rehook_model::api::{Hook, Page, Switch};
use reqwest::Method;

use super::list::show_page;
use crate::client::Client;
use crate::context::Context;
use crate::failure::Result;
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the deployed hooks (the default)
    List,
    /// Run the hook on new events again
    Enable { hook: String },
    /// Keep the hook's new events as unprocessed runs, to replay later
    Disable { hook: String },
}

pub async fn run(context: &Context, args: Args) -> Result {
    let client = Client::connect(context).await?;
    let (name, enabled) = match args.command.unwrap_or(Command::List) {
        Command::List => {
            let page = client.get::<Page<Hook>>(&["hooks"]).await?;
            show_page(&page, "No hooks are deployed.", list);
            return Ok(());
        }
        Command::Enable { hook } => (hook, true),
        Command::Disable { hook } => (hook, false),
    };
    let request = client.request(Method::PATCH, &["hooks", &name], &[]);
    let request = request.json(&Switch { enabled });
    client.call::<Hook>(request).await?.show(|hook| {
        let name = one_line(&hook.name);
        if hook.enabled {
            let replay = context.command(["replay", "--hook", &name, "--status", "unprocessed"]);
            say!("{name} is enabled. To run what arrived meanwhile: {replay}");
        } else {
            say!("{name} is disabled. Its new events are kept as unprocessed runs.");
        }
    });
    Ok(())
}

fn list(hooks: &[Hook]) {
    let mut table = Table::with_header(&["HOOK", "STATE", "VERSION", "SOURCE", "TOPICS", "RUNS"]);
    for hook in hooks {
        table.row([
            Cell::new(&hook.name),
            match hook.enabled {
                true => Cell::styled("enabled", Style::new().green()),
                false => Cell::styled("disabled", Style::new().yellow()),
            },
            Cell::new(hook.version),
            Cell::optional(hook.source.as_ref()),
            Cell::new(hook.topics.join(", ")),
            Cell::optional(hook.script.as_ref().or(hook.forward.as_ref())),
        ]);
    }
    table.print();
}
