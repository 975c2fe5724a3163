//! Erasure at a person's request.

use std::sync::Arc;

use rehook_model::api::{Erased, Erasure, ErasureRequest};
use rehook_model::event::Facts;
use rehook_model::{ErasureId, Problem};

use super::job::{EraseJob, count_erasable};
use crate::base::erasures::scope::{Scope, Target, fingerprint};
use crate::base::erasures::state::NewErasure;
use crate::base::jobs::outcome;
use crate::base::{Caller, CallerDb, JobRunner, Result, Transaction};
use crate::features::queries::events::with_payload;

fn order_for_event(tx: &mut Transaction<'_>, caller: &Caller, id: &str) -> Result<NewErasure> {
    let (stored, delivery) = with_payload(tx, caller.workspace, id)?;
    let event = stored.event;
    let scope = Scope::Copies {
        provider_id: event.provider_id,
        size: event.size as usize,
        body: delivery.map(|it| fingerprint(&it.body)),
    };
    let target = Target {
        scope,
        account: None,
        cutoff: None,
    };
    let id = Some(event.id);
    Ok(NewErasure::new(tx, caller, stored.source, id, target))
}

fn order(tx: &mut Transaction<'_>, caller: &Caller, request: ErasureRequest) -> Result<NewErasure> {
    let is_narrowed = request.account.is_some() || request.resource_id.is_some();
    let name = match (request.event_id, request.source) {
        (Some(id), None) if !is_narrowed => return order_for_event(tx, caller, &id),
        (None, Some(name)) if is_narrowed => name,
        _ => {
            let remedy = "say what to erase: a source with an account, a resourceId or both, or else an eventId alone";
            return Err(Problem::invalid(remedy).into());
        }
    };
    let catalog = tx.catalog()?;
    // A source that has been removed still has its events.
    let source = catalog
        .sources_of(catalog.workspace(caller.workspace)?)
        .find(|source| source.row.name == name)
        .ok_or_else(|| Problem::not_found(format!("source named {name:?}")))?;
    let text = request.resource_id;
    let provider = source.provider();
    let typed = text.as_deref().and_then(|it| provider.resource_named(it));
    let (kind, id) = typed.map(|it| (it.kind, it.id)).unzip();
    // The names are put in the form in which events store them.
    let named = Facts {
        account: request.account.map(|name| name.to_lowercase()),
        resource_id: id.or(text),
        ..Facts::default()
    };
    let named = named.bounded();
    let scope = named.resource_id.map_or(Scope::Account, |id| {
        let kind = kind.unwrap_or_default();
        Scope::Resource { kind, id }
    });
    let target = Target {
        scope,
        account: named.account,
        cutoff: None,
    };
    let source = Some(source.row.id);
    Ok(NewErasure::new(tx, caller, source, None, target))
}

pub struct Erasures {
    pub(crate) db: CallerDb,
    pub(crate) runner: Arc<JobRunner<EraseJob>>,
}

impl Erasures {
    /// Success means that the bytes are gone. An erasure that has begun goes on without its caller.
    pub async fn erase(&self, request: ErasureRequest) -> Result<Erasure> {
        let dry_run = request.dry_run;
        let erasure = self.db.read(move |tx, caller| order(tx, caller, request));
        let erasure = erasure.await?;
        let id = (!dry_run).then_some(ErasureId(erasure.job.key));
        let erased = match dry_run {
            true => count_erasable(&self.db.db, erasure).await?,
            false => self.carry_out(erasure).await?,
        };
        Ok(Erasure {
            id,
            dry_run,
            erased,
        })
    }

    async fn carry_out(&self, erasure: NewErasure) -> Result<Erased> {
        let reservation = self.runner.reserve(erasure.job.key).await;
        let claim = self.db.write(move |tx, _| {
            let now = tx.now();
            erasure.begin(tx, now, None)?;
            JobRunner::<EraseJob>::claim_now(tx, erasure.job)
        });
        let claim = claim.await?.ok_or(rehook_store::Error::Fenced)?;
        outcome(self.runner.spawn(reservation, claim)).await
    }
}
