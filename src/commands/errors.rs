//! `rehook errors`

use console::style;
use rehook_model::RunError;
use rehook_model::api::{ErrorGroup, HookErrorGroup, Page};
use rehook_model::eligibility::Refusal;

use crate::client::{Client, query};
use crate::context::Context;
use crate::failure::Result;
use crate::output::text::{count, excerpt, one_line, time};
use crate::output::{note, say};

#[derive(clap::Args)]
pub struct Args {
    /// Only this hook's runs
    #[arg(long)]
    hook: Option<String>,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let client = Client::connect(context).await?;
    let query = query([("hook", args.hook)]);
    let answer = client.list::<Page<HookErrorGroup>>(&["error-groups"], &query);
    answer.await?.show(|page| {
        for (index, it) in page.items.iter().enumerate() {
            if index > 0 {
                say!();
            }
            show(context, &it.hook, &it.group);
        }
        match page.items.len() {
            0 => say!("No unresolved runs."),
            ErrorGroup::MOST => note!("These are the largest groups; there may be more."),
            _ => {}
        }
    });
    Ok(())
}

fn show(context: &Context, hook: &str, group: &ErrorGroup) {
    let runs = style(count(group.count, "run")).bold();
    let name = style(one_line(hook)).bold();
    let code = style(one_line(&group.code)).red();
    let id = style(one_line(&group.id)).dim();
    say!("{runs} of {name}  {code}  {id}");
    say!("  {}", excerpt(&group.message, 300));
    let first = time(group.first_at);
    let times = format!("first {first}, last {}", time(group.last_at));
    say!("  {}", style(times).dim());

    let latest = group.latest_run_id.to_string();
    say!("  latest: {}", context.command(["inspect", &latest]));
    let mut which = vec!["--hook", hook, "--error-group", &group.id];
    // A batch would otherwise skip every run of this group.
    if group.code == RunError::OUTCOME_UNKNOWN {
        which.extend(["--include", Refusal::OutcomeUnknown.as_str()]);
    }
    let suggest = |words: &[&[&str]]| style(context.command(words.concat())).cyan();
    // A refusal leaves runs that never began, and those have nothing to retry.
    let is_refusal =
        group.code != RunError::OUTCOME_UNKNOWN && group.code.parse::<Refusal>().is_ok();
    if !is_refusal {
        say!("  retry:  {}", suggest(&[&["retry"], &which]));
    }
    let replay = suggest(&[&["replay"], &which, &["--skip-completed"]]);
    say!("  replay: {replay}");
}
