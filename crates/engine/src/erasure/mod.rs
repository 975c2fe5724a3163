//! Removes personal data on request.
//!
//! | Module | Job |
//! |---|---|
//! | `scope`, `search` | What an erasure covers, and finding it |
//! | `removal` | Erasing a few events, with all that their runs left |
//! | `job` | The stored job, and its steps |
//! | `redaction` | Providers' requests, and keeping out what was erased |

mod job;
mod redaction;
mod removal;
mod scope;
mod search;

use rehook_model::Problem;
use rehook_model::api::{Erasure, ErasureRequest};
use rehook_model::event::Facts;
use rehook_store::packing::unpack_delivery;
use rehook_store::{Tx, events};

use self::job::{Order, UNATTENDED_AFTER};
pub(crate) use self::redaction::{note_uninstall, redact, was_erased};
pub(crate) use self::removal::{unquote_batch, unquote_recovery};
use self::scope::{Scope, Target, fingerprint};
use crate::engine::Core;
use crate::log::one_event;
use crate::{Caller, Engine, Result};

pub(crate) fn start(engine: &Engine) {
    engine.in_background(job::take_up_unattended(engine.clone()));
}

fn order_for_event(tx: &mut Tx<'_>, caller: &Caller, id: &str) -> Result<Order> {
    let stored = one_event(tx, caller.workspace, id)?;
    let event = stored.event;
    let packed = events::payloads(tx, [event.id])?.remove(&event.id);
    let delivery = packed.map(unpack_delivery).transpose()?;
    let scope = Scope::Copies {
        provider_id: event.provider_id,
        size: event.size as usize,
        body: delivery.map(|it| fingerprint(&it.body)),
    };
    Ok(Order {
        workspace: caller.workspace,
        source: stored.source,
        actor: caller.name.clone(),
        event: Some(event.id),
        target: Target {
            scope,
            account: None,
            cutoff: None,
        },
    })
}

fn order(core: &Core, tx: &mut Tx<'_>, caller: &Caller, request: ErasureRequest) -> Result<Order> {
    let is_narrowed = request.account.is_some() || request.resource_id.is_some();
    let name = match (request.event_id, request.source) {
        (Some(id), None) if !is_narrowed => return order_for_event(tx, caller, &id),
        (None, Some(name)) if is_narrowed => name,
        _ => {
            let remedy = "say what to erase: a source with an account, a resourceId or both, or else an eventId alone";
            return Err(Problem::invalid(remedy).into());
        }
    };
    let catalog = core.fresh_catalog(tx)?;
    // A source that has been removed still has its events.
    let source = catalog
        .sources_of(catalog.workspace(caller.workspace)?)
        .find(|source| source.row.name == name)
        .ok_or_else(|| Problem::not_found(format!("source named {name:?}")))?;
    let text = request.resource_id;
    let typed = text
        .as_deref()
        .and_then(|it| source.provider().resource_named(it));
    let (kind, id) = typed.map(|it| (it.kind, it.id)).unzip();
    // As they are stored.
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
    Ok(Order {
        workspace: caller.workspace,
        source: Some(source.row.id),
        actor: caller.name.clone(),
        event: None,
        target: Target {
            scope,
            account: named.account,
            cutoff: None,
        },
    })
}

impl Engine {
    /// Success means that the bytes are gone. An erasure that has begun goes on without its caller.
    pub async fn erase(&self, caller: &Caller, request: ErasureRequest) -> Result<Erasure> {
        let (caller, dry_run) = (caller.clone(), request.dry_run);
        let order = self.read(move |core, tx| order(core, tx, &caller, request));
        let (order, now) = (order.await?, self.core.clock.now());
        let job = order.into_job(&self.core, now + UNATTENDED_AFTER);
        let id = job.id;
        let erased = if dry_run {
            self.survey_erasure(job).await?
        } else {
            self.write(move |_, tx, _| Ok(job::begin(tx, &job, now)?))
                .await?;
            self.carry_out_erasure(id).await?
        };
        Ok(Erasure {
            id: (!dry_run).then_some(id),
            dry_run,
            erased,
        })
    }
}
