//! `rehook errors`

use console::style;
use rehook_model::RunError;
use rehook_model::api::{ErrorGroup, Hook, Page};
use rehook_model::eligibility::Refusal;

use crate::client::Client;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::text::{count, excerpt, one_line, time};
use crate::output::{self, say};

#[derive(clap::Args)]
pub struct Args {
    /// Only this hook's runs
    #[arg(long)]
    hook: Option<String>,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let client = Client::connect(context).await?;
    let hooks = match args.hook {
        Some(hook) => vec![hook],
        None => {
            let hooks = client.get::<Page<Hook>>(&["hooks"]).await?.value.items;
            hooks.into_iter().map(|hook| hook.name).collect()
        }
    };
    if output::is_json() && hooks.len() != 1 {
        return Err(Failure::usage(
            "the API answers for one hook; name it with --hook",
        ));
    }
    let mut shown = 0;
    for hook in &hooks {
        let path = ["hooks", hook, "error-groups"];
        client.get::<Page<ErrorGroup>>(&path).await?.show(|page| {
            for group in &page.items {
                if shown > 0 {
                    say!();
                }
                show(context, hook, group);
                shown += 1;
            }
        });
    }
    if shown == 0 && !output::is_json() {
        say!("No unresolved runs.");
    }
    Ok(())
}

fn show(context: &Context, hook: &str, group: &ErrorGroup) {
    say!(
        "{} of {}  {}  {}",
        style(count(group.count, "run")).bold(),
        style(one_line(hook)).bold(),
        style(one_line(&group.code)).red(),
        style(one_line(&group.id)).dim(),
    );
    say!("  {}", excerpt(&group.message, 300));
    let (first, last) = (time(group.first_at), time(group.last_at));
    say!("  {}", style(format!("first {first}, last {last}")).dim());

    let latest = group.latest_run_id.to_string();
    say!("  latest: {}", context.command(["inspect", &latest]));
    let mut replay = vec!["replay", "--hook", hook, "--error-group", &group.id];
    // A batch would otherwise skip every run of this group.
    if group.code == RunError::OUTCOME_UNKNOWN {
        replay.extend(["--include", Refusal::OutcomeUnknown.as_str()]);
    }
    say!("  replay: {}", style(context.command(replay)).cyan());
}
