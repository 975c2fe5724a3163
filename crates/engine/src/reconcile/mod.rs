//! Compares a provider's records with the events received, and makes an event of each gap.
//!
//! A reconciliation is a row that says what was asked for. The `supervisor` of some node claims it, `plan`s
//! a window for each account and type, and the `job` reads those in turns. Nothing else is kept while it
//! runs: recovering a gap twice is impossible, so after a crash it simply begins again.

mod accounts;
mod gaps;
mod job;
mod outcome;
mod plan;
mod schedule;
mod supervisor;
mod turn;

use rehook_model::api::{JobState, Page, Paging, ReconcileRequest, Reconciliation};
use rehook_model::{Problem, ReconciliationId};
use rehook_providers::scan::{self, Access, Records};
use rehook_store::Tx;
use rehook_store::reconciliations::{self, Order};
use serde_json::json;
use url::Url;

use self::plan::Plan;
pub(crate) use self::schedule::{check_settings, complete_through, see_settings};
pub(crate) use self::supervisor::supervise;
use crate::catalog::{Catalog, Source};
use crate::engine::Core;
use crate::{Caller, Engine, Result};

fn records_of(source: &Source) -> Result<&'static dyn Records> {
    let (name, provider) = (&source.row.name, source.config.provider);
    let why = || {
        let detail = format!(
            "{name} is a {provider} source; only Shopify, Stripe and GitHub keep records to compare with"
        );
        Problem::refused("not_reconcilable", detail).into()
    };
    scan::records(provider).ok_or_else(why)
}

fn access(core: &Core, catalog: &Catalog, source: &Source, account: &str) -> Access {
    let credentials = catalog.credentials(source, Some(account));
    let address = |(base, workspace): (&Url, _)| {
        let base = base.as_str().trim_end_matches('/');
        format!("{base}{}", source.path(workspace)).parse().ok()
    };
    let workspace = catalog.workspace(source.row.workspace).ok();
    Access {
        source: credentials.config,
        source_name: source.row.name.clone(),
        address: core.public_url.as_ref().zip(workspace).and_then(address),
        account: account.to_owned(),
        shops: credentials.shops,
        client: core.client_for_settings(source.row.workspace),
    }
}

/// Stores a reconciliation for a supervisor to take up.
fn begin(
    core: &Core,
    tx: &mut Tx<'_>,
    caller: &Caller,
    source: &Source,
    order: &Order,
) -> Result<Reconciliation> {
    let (request, now) = (&order.request, core.clock.now());
    let report = Reconciliation {
        id: core.ids.next(now),
        source: source.row.name.clone(),
        state: JobState::Running,
        scheduled: order.scheduled,
        dry_run: request.dry_run,
        from: request.from,
        to: order.to,
        checked: 0,
        gaps: 0,
        recovered: 0,
        duration_ms: 0,
        errors: Vec::new(),
        subscriptions: Vec::new(),
        created_at: now,
    };
    reconciliations::insert(tx, source.row.id, order, &report)?;
    let details = json!({
        "id": report.id, "from": request.from, "to": order.to, "types": request.types,
        "account": request.account, "dryRun": request.dry_run, "backfill": request.backfill,
    });
    core.audit(tx, caller, "reconcile", &source.row.name, details)?;
    Ok(report)
}

impl Engine {
    /// Returns at once, with the reconciliation running.
    pub async fn reconcile(
        &self,
        caller: &Caller,
        source: &str,
        request: ReconcileRequest,
    ) -> Result<Reconciliation> {
        self.ask(caller, source, request, Plan::refuse_if_early)
            .await
    }

    /// Refuses no window for beginning too early, but reports the part left out as an error.
    pub(crate) async fn reconcile_clamped(
        &self,
        caller: &Caller,
        source: &str,
        request: ReconcileRequest,
    ) -> Result<Reconciliation> {
        self.ask(caller, source, request, |_| Ok(())).await
    }

    async fn ask(
        &self,
        caller: &Caller,
        source: &str,
        mut request: ReconcileRequest,
        check: fn(&Plan) -> Result<()>,
    ) -> Result<Reconciliation> {
        let (workspace, name) = (caller.workspace, source.to_owned());
        request.account = request.account.map(|name| name.to_lowercase());
        let checked = self.read(move |core, tx| {
            let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
            let source = catalog.source_named(workspace, &name)?;
            let order = plan::order(source, request, now)?;
            check(&Plan::of(core, tx, &catalog, source, &order, now)?)?;
            Ok((source.clone(), order))
        });
        let ((source, order), caller) = (checked.await?, caller.clone());
        let begun = self.write(move |core, tx, _| begin(core, tx, &caller, &source, &order));
        let report = begun.await?;
        self.core.reconciliation_asked.notify_one();
        Ok(report)
    }

    pub async fn reconciliation(&self, caller: &Caller, id: &str) -> Result<Reconciliation> {
        let workspace = caller.workspace;
        let id: ReconciliationId = id
            .parse()
            .map_err(|cause| Problem::new(404, "not_found", cause))?;
        self.read(move |core, tx| {
            let found = reconciliations::get(tx, workspace, id, core.clock.now())?;
            Ok(found.ok_or_else(|| Problem::not_found(format!("reconciliation {id}")))?)
        })
        .await
    }

    pub async fn reconciliations(
        &self,
        caller: &Caller,
        source: &str,
        page: Paging<ReconciliationId>,
    ) -> Result<Page<Reconciliation>> {
        let (workspace, name) = (caller.workspace, source.to_owned());
        self.read(move |core, tx| {
            let source = core
                .fresh_catalog(tx)?
                .source_named(workspace, &name)?
                .row
                .id;
            let found = reconciliations::list(tx, source, page, core.clock.now())?;
            Ok(Page::cut(found, page.limit, |it| it.id))
        })
        .await
    }
}
