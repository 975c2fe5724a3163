//! One reconciliation under way. Its accounts take short turns, so that none waits for a large one to end.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rehook_model::api::AccountError;
use rehook_model::{Problem, SourceId};
use rehook_providers::scan::Records;
use rehook_store::reconciliations::{Claim, Order};

use super::outcome::Outcome;
use super::plan::Plan;
use super::records_of;
use super::turn::Account;
use crate::catalog::Source;
use crate::{Engine, Error, Result};

const TURNS_AT_ONCE: usize = 16;
/// Each of these holds a page between its turns.
const MOST_BEGUN: usize = 128;

pub(super) struct Job {
    pub engine: Engine,
    pub source: Arc<Source>,
    pub records: &'static dyn Records,
    pub claim: Claim,
    pub is_dry_run: bool,
    pub known_ids: HashSet<String>,
}

/// Why a job cannot go on.
pub(super) enum Halt {
    /// Another node has taken it over.
    Fenced,
    Store(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Store(error.into())
    }
}

/// If the store fails it, the reconciliation stays `running`, and a supervisor takes it up again.
pub(super) async fn run(engine: Engine, source: SourceId, claim: Claim, order: Order) {
    match carry_out(&engine, source, claim, order).await {
        Ok(()) => engine.core.reconciliation_asked.notify_one(),
        Err(Halt::Fenced) => {}
        Err(Halt::Store(error)) => {
            tracing::warn!(id = %claim.id, %error, "cannot store a reconciliation; it will begin again");
        }
    }
}

async fn carry_out(
    engine: &Engine,
    source: SourceId,
    claim: Claim,
    mut order: Order,
) -> Result<(), Halt> {
    let catalog = engine.fresh_catalog().await?;
    let source = catalog.source(Some(source)).cloned();
    let source = source.ok_or_else(|| Problem::not_found("source for this reconciliation"))?;
    let engine = &engine.on_behalf_of(source.row.workspace);
    let known_ids = std::mem::take(&mut order.request.known_ids);
    let (planned, asked) = (source.clone(), order.clone());
    let plan = engine.read(move |core, tx| {
        let catalog = core.fresh_catalog(tx)?;
        let source = catalog.source_named(planned.row.workspace, &planned.row.name)?;
        Plan::of(core, tx, &catalog, source, &asked, claim.id.created_at())
    });
    let mut outcome = Outcome::default();
    match plan.await {
        Ok(plan) => {
            let job = Job {
                engine: engine.clone(),
                records: records_of(&source)?,
                source: source.clone(),
                claim,
                is_dry_run: order.request.dry_run,
                known_ids: known_ids.into_iter().collect(),
            };
            job.take_turns(plan, &mut outcome).await?;
        }
        // The source has changed since this was asked for.
        Err(Error::Problem(problem)) => outcome.failures.push(AccountError {
            account: order.request.account.clone().unwrap_or_default(),
            event_type: None,
            code: problem.code,
            message: problem.detail,
        }),
        Err(error) => return Err(error.into()),
    }
    let finished =
        engine.write(move |core, tx, _| outcome.finish(core, tx, &source, claim, &order));
    Ok(finished.await?)
}

impl Job {
    async fn take_turns(&self, plan: Plan, outcome: &mut Outcome) -> Result<(), Halt> {
        outcome.omissions = plan.omissions;
        let accounts = plan.accounts.into_iter();
        let mut unbegun = accounts.map(|(name, legs)| Account::new(name, legs));
        let mut waiting: VecDeque<_> = unbegun.by_ref().take(MOST_BEGUN).collect();
        let mut turns = FuturesUnordered::new();
        loop {
            while turns.len() < TURNS_AT_ONCE
                && let Some(account) = waiting.pop_front()
            {
                turns.push(async {
                    let _share = self.engine.share.reconciling.acquire().await;
                    account.take_turn(self).await
                });
            }
            match turns.next().await.transpose()? {
                None => return Ok(()),
                Some(account) if account.is_done() => {
                    outcome.absorb(account.into_outcome());
                    waiting.extend(unbegun.next());
                }
                Some(account) => waiting.push_back(account),
            }
        }
    }
}
