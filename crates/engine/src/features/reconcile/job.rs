//! A reconciliation's job. Its accounts are read a page at a time, in rotation, so that none waits for a large one.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rehook_model::api::AccountError;
use rehook_model::{Problem, ReconciliationId};
use rehook_store::jobs::{JobKind, JobRow, Lease};
use rehook_store::reconciliations;

use super::account::Account;
use super::gaps::Gaps;
use super::order::{Order, ProviderApis, records_of};
use super::outcome::Outcome;
use super::plan::Plan;
use crate::base::{Db, Error, Job, Result, Source, Transaction};

const PAGES_AT_ONCE: usize = 16;
/// Each account that has begun holds a page while it waits.
const MOST_BEGUN: usize = 128;
/// This bounds the reconciliations that people ask for. A scheduled one may always start.
const AT_ONCE_PER_SOURCE: usize = 2;

pub(crate) struct ReconcileJob(pub ProviderApis);

impl Job for ReconcileJob {
    const KIND: JobKind = JobKind::Reconcile;
    type State = Order;
    type Output = ();

    /// One node at a time reconciles a source, since each paces itself as if it were alone.
    fn may_start(tx: &mut Transaction<'_>, job: JobRow) -> Result<bool> {
        let Some(source) = job.source else {
            return Ok(true);
        };
        reconciliations::lock(tx, source)?;
        let mut others = reconciliations::running(tx)?;
        let is_scheduled = others.iter().any(|it| it.id.0 == job.key && it.scheduled);
        others.retain(|it| it.source == source && it.id.0 != job.key && it.node.is_some());
        let asked_for = others.iter().filter(|it| !it.scheduled).count();
        let is_all_here = others.iter().all(|it| it.node == Some(tx.node.id));
        Ok(is_all_here && (is_scheduled || asked_for < AT_ONCE_PER_SOURCE))
    }

    async fn run(&self, db: &Db, lease: Lease, mut order: Order) -> Result<()> {
        let restarted = db.write(move |tx| {
            reconciliations::restart_counts(tx, lease)?;
            tx.catalog()
        });
        let source = restarted.await?.source(lease.job.source).cloned();
        let source = source.ok_or_else(|| Problem::not_found("source for this reconciliation"))?;
        let known_ids = std::mem::take(&mut order.request.known_ids);
        let mut outcome = Outcome::default();
        match self.plan(db, source.clone(), order.clone(), lease).await {
            Ok(plan) => {
                let gaps = Gaps {
                    db: db.clone(),
                    apis: self.0.clone(),
                    records: records_of(&source)?,
                    source: source.clone(),
                    lease,
                    is_dry_run: order.request.dry_run,
                    known_ids: known_ids.into_iter().collect(),
                };
                read_accounts(&gaps, plan, &mut outcome).await?;
            }
            // The source has changed since this was asked for.
            Err(Error::Problem(problem)) => outcome.failures.push(AccountError {
                account: order.request.account.clone().unwrap_or_default(),
                event_type: None,
                code: problem.code,
                message: problem.detail,
            }),
            Err(error) => return Err(error),
        }
        db.write(move |tx| outcome.finish(tx, &source, lease, &order))
            .await
    }
}

impl ReconcileJob {
    async fn plan(&self, db: &Db, source: Arc<Source>, order: Order, lease: Lease) -> Result<Plan> {
        let apis = self.0.clone();
        let asked_at = ReconciliationId(lease.job.key).created_at();
        let planned = db.read(move |tx| {
            let catalog = tx.catalog()?;
            let source = catalog.source_named(source.row.workspace, &source.row.name)?;
            Plan::of(tx, &apis, &catalog, source, &order, asked_at)
        });
        planned.await
    }
}

async fn read_accounts(gaps: &Gaps, plan: Plan, outcome: &mut Outcome) -> Result<()> {
    outcome.omissions = plan.omissions;
    let accounts = plan.accounts.into_iter();
    let mut unbegun = accounts.map(|(name, scans)| Account::new(name, scans));
    let mut waiting: VecDeque<_> = unbegun.by_ref().take(MOST_BEGUN).collect();
    let mut reading = FuturesUnordered::new();
    loop {
        while reading.len() < PAGES_AT_ONCE
            && let Some(account) = waiting.pop_front()
        {
            reading.push(async {
                let _permit = gaps.db.permits.reconciling.acquire().await;
                account.read_page(gaps).await
            });
        }
        match reading.next().await.transpose()? {
            None => return Ok(()),
            Some(account) if account.is_done() => {
                outcome.absorb(account.into_outcome());
                waiting.extend(unbegun.next());
            }
            Some(account) => waiting.push_back(account),
        }
    }
}
