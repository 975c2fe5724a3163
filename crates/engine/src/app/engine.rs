//! The engine as `web` and the server's command see it.

use std::sync::Arc;

use rehook_model::api::{self, Alert, AlertState, Deployed, Page, Paging, Range, Stats};
use rehook_model::config::Project;
use rehook_model::script::Program;
use rehook_model::{AlertId, QuarantineId, Time};

use crate::app::parts::{Options, Parts};
use crate::base::{Caller, CallerDb, Result};
use crate::features::alerts::open::list_alerts;
use crate::features::auth::Auth;
use crate::features::batch::batches::Batches;
use crate::features::chains::Chains;
use crate::features::dry_run::dry_runs::DryRuns;
use crate::features::erasure::erasures::Erasures;
use crate::features::manage::accounts::Accounts;
use crate::features::manage::deploy::Deploys;
use crate::features::manage::hooks::Hooks;
use crate::features::manage::sources::Sources;
use crate::features::manage::versions::Versions;
use crate::features::monitoring::exposition::Metrics;
use crate::features::monitoring::readiness::Readiness;
use crate::features::monitoring::stats::stats;
use crate::features::poller::job::Pollers;
use crate::features::queries::events::Events;
use crate::features::queries::runs::Runs;
use crate::features::receive::receiver::Receiver;
use crate::features::reconcile::reconciliations::Reconciliations;
use crate::features::recovery::recoveries::Recoveries;
use crate::features::tokens::Tokens;
use crate::features::workspaces::Workspaces;

#[derive(Clone)]
pub struct Engine(Arc<Parts>);

/// Gives [`Engine`] a method for each handle that works on behalf of a caller, with the parts that the handle needs.
macro_rules! handles {
    ($parts:ident; $($method:ident: $handle:ident { $($field:ident: $part:expr),* },)+) => {$(
        pub fn $method(&self, caller: &Caller) -> $handle {
            let $parts = &self.0;
            $handle { db: CallerDb::new(&$parts.db, caller.clone()), $($field: $part.clone()),* }
        }
    )+};
}

impl Engine {
    /// Opens the database and joins it. Nothing runs until [`start`](Self::start).
    pub async fn open(options: Options) -> Result<Self> {
        Ok(Self(Arc::new(Parts::open(options).await?)))
    }

    /// Begins to run what is due, including what a crash left unfinished.
    pub fn start(&self) {
        self.0.start();
    }

    /// Resolves, with the reason, if this node can no longer use its database and must stop.
    pub async fn fatal_error(&self) -> &str {
        self.0.fatal.wait().await
    }

    /// Starts nothing more, lets attempts finish, and closes the database.
    pub async fn shutdown(&self) {
        self.0.shutdown().await;
    }

    /// A text that is random for each start of the server.
    pub fn instance(&self) -> &str {
        &self.0.instance
    }

    pub fn now(&self) -> Time {
        self.0.db.now()
    }

    /// Where providers reach this server, if it has been told.
    pub fn public_url(&self) -> Option<&url::Url> {
        self.0.apis.public_url.as_ref()
    }

    pub fn auth(&self) -> &Arc<Auth> {
        &self.0.auth
    }

    pub fn receiver(&self) -> &Receiver {
        &self.0.receiver
    }

    pub fn metrics(&self) -> &Arc<Metrics> {
        &self.0.metrics
    }

    pub fn readiness(&self) -> &Readiness {
        &self.0.readiness
    }

    handles! {
        parts;
        accounts: Accounts {},
        batches: Batches {},
        chains: Chains {},
        deploys: Deploys { scripts: parts.scripts },
        dry_runs: DryRuns { guarded: parts.apis.guarded, scripts: parts.scripts },
        erasures: Erasures { runner: parts.erasures },
        events: Events {},
        hooks: Hooks { scripts: parts.scripts },
        pollers: Pollers { runner: parts.polls },
        reconciliations: Reconciliations { apis: parts.apis },
        recoveries: Recoveries {},
        runs: Runs { stream: parts.dispatch.stream },
        sources: Sources {},
        tokens: Tokens {},
        versions: Versions { scripts: parts.scripts },
        workspaces: Workspaces {},
    }

    pub async fn deploy_at_start(
        &self,
        project: Project,
        compiled: Vec<Program>,
    ) -> Result<Option<Deployed>> {
        let deploys = self.deploys(&Caller::admin("serve"));
        deploys.at_start(project, compiled).await
    }

    pub async fn alerts(
        &self,
        caller: &Caller,
        state: Option<AlertState>,
        page: Paging<AlertId>,
    ) -> Result<Page<Alert>> {
        list_alerts(&CallerDb::new(&self.0.db, caller.clone()), state, page).await
    }

    pub async fn quarantine(
        &self,
        caller: &Caller,
        source: &str,
        page: Paging<QuarantineId>,
    ) -> Result<api::Quarantine> {
        let db = CallerDb::new(&self.0.db, caller.clone());
        self.0.quarantine.list(&db, source, page).await
    }

    pub async fn stats(&self, caller: &Caller, range: Range) -> Result<Stats> {
        let db = self.0.db.on_behalf_of(caller.workspace);
        stats(&db, caller.workspace, range).await
    }
}
