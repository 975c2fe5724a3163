//! The list of commands.

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    alerts, audit, backup, batch, demo, deploy, dev, erase, errors, hooks, init, inspect, list,
    open, reconcile, recover, rehearse, replay, retry, send, serve, sources, tail, test, token,
    trigger, usage, workspace,
};
use crate::context::{Context, GlobalArgs};
use crate::failure::{Failure, Result};
use crate::folder::settings::ServerOptions;
use crate::output;

/// Receives webhooks, keeps every one, runs hooks on them, and gets you out of an outage.
#[derive(Parser)]
#[command(name = "rehook", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// See Rehook get a simulated shop out of an outage, in a temporary folder
    Demo(demo::Args),
    #[command(flatten)]
    InContext(Box<InContext>),
}

/// The commands that act on the user's folder or server.
#[derive(Subcommand)]
pub enum InContext {
    /// Write a working project folder
    Init,
    /// Check the folder's settings and scripts, and change nothing
    Check,
    /// Run the server
    Serve(ServerOptions),
    /// Run the server, deploy on every save, and follow the runs
    Dev(ServerOptions),
    /// Apply the folder to the running server
    Deploy(deploy::Shortening),
    /// Open the dashboard, with a link that signs you in once
    Open(open::Args),
    /// Send a signed sample delivery to a source
    Trigger(trigger::Args),
    /// List runs, newest first
    Runs(list::RunsArgs),
    /// List events, newest first
    Events(list::EventsArgs),
    /// Show each run as one of its attempts ends
    Tail(tail::Args),
    /// Show an event or a run, with its chain and all that it did
    Inspect(inspect::Args),
    /// Group the unresolved runs by cause
    Errors(errors::Args),
    /// Start a new run on the same event, for one run or for all that match
    Replay(replay::Args),
    /// Continue a failed run where it stopped, for one run or for all that match
    Retry(retry::Args),
    /// Cancel a run that has not finished
    Cancel(retry::CancelArgs),
    /// Post a stored event, signed afresh, to any URL
    Send(send::Args),
    /// Try a hook on one payload, with nothing sent
    Test(test::Args),
    /// See what replaying the matching runs would do, with nothing sent
    Rehearse(rehearse::Args),
    /// Show and control bulk replays and retries
    #[command(subcommand)]
    Batch(batch::Command),
    /// Ask a provider what it should have delivered, and recover what never arrived
    Reconcile(reconcile::Args),
    /// Get out of an outage: release the quarantine, reconcile, replay and retry
    Recover(recover::Args),
    /// List recoveries, or show one's receipt
    Recoveries(recover::ListArgs),
    /// List hooks, or turn one on or off
    Hooks(hooks::Args),
    /// List sources, with what each has refused or last polled
    Sources,
    /// List the deliveries that a source has refused and kept, and why
    Quarantine(sources::QuarantineArgs),
    /// Have a poller look for new items now
    Poll { source: String },
    /// Remove an event, or all that concerns a resource or an account, from the disk
    Erase(erase::Args),
    /// List the alerts that are open
    Alerts(alerts::Args),
    /// Show who replayed, retried and deployed what
    Audit(list::PageArgs),
    /// Show how many actions have been sent, by month and hook
    Usage,
    /// Make, list and revoke API tokens
    #[command(subcommand)]
    Token(token::Command),
    /// List and make workspaces, and set their plans
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Write one snapshot of the database to a file, while the server runs or not
    Backup(backup::take::Args),
    /// Fill an empty database from a backup
    Restore(backup::restore::Args),
    /// Move a stopped server's SQLite database to an empty PostgreSQL one
    Move(backup::relocate::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub fn is_server(&self) -> bool {
        match &self.command {
            Command::Demo(_) => true,
            Command::InContext(command) => command.is_server(),
        }
    }

    pub async fn run(self) -> Result {
        if self.global.json {
            output::use_json();
        }
        match self.command {
            // The demo gets no context, so it cannot reach the user's folder or server.
            Command::Demo(args) => demo::run(args).await,
            Command::InContext(command) => command.run(Context::new(self.global)?).await,
        }
    }
}

impl InContext {
    fn is_server(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Dev(_))
    }

    async fn run(self, context: Context) -> Result {
        if self.is_server() && context.other_workspace().is_some() {
            return Err(Failure::usage(
                "a server serves every workspace, and its folder is the default one's; leave out \
                 --workspace and REHOOK_WORKSPACE here, and give them to `rehook deploy`",
            ));
        }
        match self {
            Self::Init => init::run(&context),
            Self::Check => deploy::check(&context).await,
            Self::Serve(options) => serve::run(&context, options).await,
            Self::Dev(options) => dev::run(&context, options).await,
            Self::Deploy(shortening) => deploy::run(&context, shortening).await,
            Self::Open(args) => open::run(&context, args).await,
            Self::Trigger(args) => trigger::run(&context, args).await,
            Self::Runs(args) => list::runs(&context, args).await,
            Self::Events(args) => list::events(&context, args).await,
            Self::Tail(args) => tail::run(&context, args).await,
            Self::Inspect(args) => inspect::run(&context, args).await,
            Self::Errors(args) => errors::run(&context, args).await,
            Self::Replay(args) => replay::run(context, args).await,
            Self::Retry(args) => retry::run(&context, args).await,
            Self::Cancel(args) => retry::cancel(&context, args).await,
            Self::Send(args) => send::run(&context, args).await,
            Self::Test(args) => test::run(&context, args).await,
            Self::Rehearse(args) => rehearse::run(&context, args).await,
            Self::Batch(command) => batch::run(&context, command).await,
            Self::Reconcile(args) => reconcile::run(&context, args).await,
            Self::Recover(args) => recover::run(&context, args).await,
            Self::Recoveries(args) => recover::list(&context, args).await,
            Self::Hooks(args) => hooks::run(&context, args).await,
            Self::Sources => sources::list(&context).await,
            Self::Quarantine(args) => sources::quarantine(&context, args).await,
            Self::Poll { source } => sources::poll(&context, &source).await,
            Self::Erase(args) => erase::run(&context, args).await,
            Self::Alerts(args) => alerts::run(&context, args).await,
            Self::Audit(page) => audit::log(&context, page).await,
            Self::Usage => usage::run(&context).await,
            Self::Token(command) => token::run(&context, command).await,
            Self::Workspace(command) => workspace::run(context, command).await,
            Self::Backup(args) => backup::take::run(&context, args).await,
            Self::Restore(args) => backup::restore::run(&context, args).await,
            Self::Move(args) => backup::relocate::run(&context, args).await,
            Self::Completions { shell } => {
                // The generator panics when its writer fails, as a closed pipe does.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "rehook", &mut script);
                output::write(&script);
                Ok(())
            }
        }
    }
}
