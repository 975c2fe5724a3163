//! What a reconciliation was asked to do, and the means to ask its provider.

use rehook_egress::Client;
use rehook_model::api::{JobState, ReconcileRequest, Reconciliation};
use rehook_model::{Problem, Time, stored_as_is};
use rehook_providers::scan::{self, Access, Records};
use rehook_store::jobs::{JobKind, JobRow};
use rehook_store::reconciliations;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::base::{Caller, Catalog, Result, Source, Transaction, audit};

/// All that a node needs to begin a reconciliation, or to begin it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    #[serde(with = "rehook_model::stored")]
    pub request: ReconcileRequest,
    pub to: Time,
    pub scheduled: bool,
}

stored_as_is!(Order);

pub(super) fn records_of(source: &Source) -> Result<&'static dyn Records> {
    let name = &source.row.name;
    let provider = source.config.provider;
    let why = || {
        let detail = format!(
            "{name} is a {provider} source; only Shopify, Stripe and GitHub keep records to compare with"
        );
        Problem::refused("not_reconcilable", detail).into()
    };
    scan::records(provider).ok_or_else(why)
}

/// Reaches providers' APIs.
#[derive(Clone)]
pub(crate) struct ProviderApis {
    pub guarded: Client,
    /// Where providers reach this server. Subscriptions are checked against it.
    pub public_url: Option<Url>,
}

impl ProviderApis {
    pub fn access(&self, catalog: &Catalog, source: &Source, account: &str) -> Access {
        let credentials = catalog.credentials(source, Some(account));
        let address = |(base, workspace): (&Url, _)| {
            let base = base.as_str().trim_end_matches('/');
            format!("{base}{}", source.path(workspace)).parse().ok()
        };
        let workspace = catalog.workspace(source.row.workspace).ok();
        Access {
            source: credentials.config,
            source_name: source.row.name.clone(),
            address: self.public_url.as_ref().zip(workspace).and_then(address),
            account: account.to_owned(),
            shops: credentials.shops,
            client: catalog.client_for_settings(source.row.workspace, &self.guarded),
        }
    }
}

/// Stores a reconciliation with its job.
pub(super) fn begin(
    tx: &mut Transaction<'_>,
    caller: &Caller,
    source: &Source,
    order: &Order,
) -> Result<Reconciliation> {
    let request = &order.request;
    let now = tx.now();
    let report = Reconciliation {
        id: tx.node.ids.next(now),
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
    reconciliations::insert(tx, source.row.id, &report)?;
    let job = JobRow {
        kind: JobKind::Reconcile,
        key: report.id.0,
        workspace: source.row.workspace,
        source: Some(source.row.id),
    };
    tx.enqueue(job, order)?;
    let details = json!({
        "id": report.id, "from": request.from, "to": order.to, "types": request.types,
        "account": request.account, "dryRun": request.dry_run, "backfill": request.backfill,
    });
    audit(tx, caller, "reconcile", &source.row.name, details)?;
    Ok(report)
}
