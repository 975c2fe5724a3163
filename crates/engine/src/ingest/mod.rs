//! The one way in: verify, store the event with its first runs, and only then answer.

mod intake;
mod quarantine;
mod release;
mod samples;
mod sightings;
mod stubs;

use std::sync::Arc;

use rehook_model::api::Received;
use rehook_model::config::ProviderKind;
use rehook_model::event::{Carries, Delivery, Facts};
use rehook_model::{EventId, HookId, Origin, Problem, SourceId, WorkspaceId};
use rehook_providers::{Arrival, Rejection, admit};
use rehook_store::events::NewEvent;
use rehook_store::packing::Payload;
use rehook_store::runs::Subject;

pub(crate) use self::intake::{Intake, store_events};
pub(crate) use self::quarantine::Quarantine;
use crate::catalog::Source;
use crate::fairness::promptly;
use crate::{Engine, Result};

/// 25 MiB.
pub const LARGEST_BODY: usize = 25 << 20;
/// Hashing and compressing more than this would hold up other requests on the same thread.
const LARGEST_INLINE: usize = 256 << 10;

/// What a sender is told.
pub enum Accepted {
    Event(Received),
    /// The provider was only checking the address, and wants this back.
    Handshake {
        content_type: &'static str,
        body: String,
    },
}

/// Runs work whose cost grows with `bytes`.
pub(crate) async fn sized<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes <= LARGEST_INLINE {
        return work();
    }
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or(Err(rehook_store::Error::Closed.into()))
}

pub(crate) fn new_event(
    workspace: WorkspaceId,
    source: Option<SourceId>,
    origin: Origin,
    facts: Facts,
    delivery: &Delivery,
) -> Result<NewEvent> {
    let (size, payload) = (delivery.body.len(), Payload::of(delivery)?);
    Ok(NewEvent {
        workspace,
        source,
        origin,
        facts: facts.bounded(),
        size,
        parent: None,
        reconciliation: None,
        arrived_at: None,
        redaction: None,
        payload,
    })
}

pub(crate) fn subject(hook: HookId, id: EventId, facts: &Facts) -> Subject {
    Subject {
        hook,
        event: id,
        event_type: facts.event_type.clone(),
        account: facts.account.clone(),
        resource: facts.resource(),
        whole_state: facts.carries == Carries::WholeState,
        parent: None,
        depth: 0,
        key_seed: None,
    }
}

impl Source {
    pub fn new_event(&self, origin: Origin, facts: Facts, delivery: &Delivery) -> Result<NewEvent> {
        new_event(
            self.row.workspace,
            Some(self.row.id),
            origin,
            facts,
            delivery,
        )
    }
}

/// A delivery once its source has looked at it.
enum Judged {
    Event(NewEvent),
    Stub(NewEvent, rehook_providers::Stub),
    Handshake(Accepted),
    Refused(Rejection, Delivery),
}

fn judge(
    source: &Source,
    mut delivery: Delivery,
    arrived_at: rehook_model::Time,
) -> Result<Judged> {
    Ok(match admit(&source.config, &mut delivery, arrived_at) {
        Ok(Arrival::Event(facts)) => {
            let redaction = source.provider().redaction(&delivery, &facts);
            Judged::Event(NewEvent {
                redaction: redaction.filter(|_| !source.config.unsigned),
                ..source.new_event(Origin::Webhook, facts, &delivery)?
            })
        }
        Ok(Arrival::Stub(facts, stub)) => {
            Judged::Stub(source.new_event(Origin::Webhook, facts, &delivery)?, stub)
        }
        Ok(Arrival::Handshake { content_type, body }) => {
            Judged::Handshake(Accepted::Handshake { content_type, body })
        }
        Err(why) => Judged::Refused(why, delivery),
    })
}

/// The most bytes that judging a delivery can go over.
fn weight(delivery: &Delivery) -> usize {
    if delivery.header("content-encoding").is_some() {
        LARGEST_BODY
    } else {
        delivery.body.len()
    }
}

pub(crate) fn start(engine: &Engine) {
    engine.in_background(release::watch(engine.clone()));
    engine.in_background(quarantine::keep_count(engine.clone()));
    engine.in_background(stubs::watch(engine.clone()));
}

impl Engine {
    fn receiving_source(&self, workspace: Option<&str>, name: &str) -> Result<Arc<Source>> {
        let catalog = self.core.catalog();
        let source = catalog.source_named(catalog.workspace_named(workspace)?.id, name)?;
        if source.config.provider == ProviderKind::Poller {
            return Err(Problem::new(
                404,
                "not_found",
                format!("{name} is a poller, and takes no deliveries"),
            )
            .into());
        }
        Ok(source.clone())
    }

    /// Fails as [`receive`](Self::receive) would for a source that does not exist.
    pub fn check_source(&self, workspace: Option<&str>, source: &str) -> Result<SourceId> {
        Ok(self.receiving_source(workspace, source)?.row.id)
    }

    /// Refuses before any work is spent on a delivery that there is no room for.
    fn check_room(&self) -> Result<()> {
        match self.intake.is_full() {
            true => Err(rehook_store::Error::Overloaded.into()),
            false => Ok(()),
        }
    }

    /// Success means that the event is on disk. After a failure it may be too, and is then a duplicate when sent again.
    pub async fn receive(
        &self,
        workspace: Option<&str>,
        source: &str,
        delivery: Delivery,
    ) -> Result<Accepted> {
        let (source, now) = (
            self.receiving_source(workspace, source)?,
            self.core.clock.now(),
        );
        self.check_room()?;
        let (judging, weight) = (source.clone(), weight(&delivery));
        let place = match weight > LARGEST_INLINE {
            true => Some(Box::pin(promptly(self.core.judging.take())).await?),
            false => None,
        };
        let judged = sized(weight, move || {
            let _place = place;
            judge(&judging, delivery, now)
        });
        match judged.await? {
            Judged::Event(event) => {
                let bytes = event.payload.size();
                let ((received, _), _) = promptly(self.intake.write(event, bytes)).await?;
                Ok(Accepted::Event(received))
            }
            Judged::Stub(event, stub) => Box::pin(self.receive_stub(event, stub))
                .await
                .map(Accepted::Event),
            Judged::Handshake(answer) => Ok(answer),
            Judged::Refused(why, delivery) => {
                let problem = Problem::new(401, "invalid_signature", why.to_string());
                Box::pin(self.quarantine_delivery(source, delivery, why, now)).await;
                Err(problem.into())
            }
        }
    }
}
