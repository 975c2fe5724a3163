//! The one way in: verify, store the event with its first runs, and only then answer.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rehook_model::api::{Received, Sampled};
use rehook_model::config::ProviderKind;
use rehook_model::event::Delivery;
use rehook_model::{Problem, SourceId};
use rehook_store::Group;
use serde_json::json;

use super::judge::{Accepted, Judged, judge, weight};
use super::quarantine::Quarantine;
use super::stubs::{FetchBody, receive_stub};
use crate::base::blocking::LARGEST_INLINE;
use crate::base::ingest::intake::Intake;
use crate::base::metrics::counters::Counters;
use crate::base::permits::{Permits, promptly};
use crate::base::{Caller, CallerDb, Db, JobRunner, Result, Source, audit, sized};

pub struct Receiver {
    db: Db,
    pub(crate) intake: Group<Intake>,
    counters: Arc<Counters>,
    /// Bounds the large deliveries that are being verified, each of which takes a thread and may unpack to 25 MiB.
    judging: Permits,
    quarantine: Arc<Quarantine>,
    fetches: Arc<JobRunner<FetchBody>>,
}

impl Receiver {
    pub(crate) fn new(
        db: Db,
        counters: Arc<Counters>,
        quarantine: Arc<Quarantine>,
        fetches: Arc<JobRunner<FetchBody>>,
    ) -> Self {
        let intake = Intake {
            node: db.node.clone(),
            counters: counters.clone(),
        };
        Self {
            intake: Group::new(db.store.clone(), intake),
            db,
            counters,
            judging: Permits::new(8),
            quarantine,
            fetches,
        }
    }

    fn receiving_source(&self, workspace: Option<&str>, name: &str) -> Result<Arc<Source>> {
        let catalog = self.db.catalog();
        let source = catalog.source_named(catalog.workspace_named(workspace)?.id, name)?;
        if source.config.provider == ProviderKind::Poller {
            let detail = format!("{name} is a poller, and takes no deliveries");
            return Err(Problem::new(404, "not_found", detail).into());
        }
        Ok(source.clone())
    }

    /// Fails as [`receive`](Self::receive) would for a source that does not exist.
    pub fn check_source(&self, workspace: Option<&str>, source: &str) -> Result<SourceId> {
        Ok(self.receiving_source(workspace, source)?.row.id)
    }

    /// Success means that the event is on disk. After a failure it may be too, and is then a duplicate when sent again.
    pub async fn receive(
        &self,
        workspace: Option<&str>,
        source: &str,
        delivery: Delivery,
    ) -> Result<Accepted> {
        let source = self.receiving_source(workspace, source)?;
        let now = self.db.now();
        // No work is spent on a delivery that there is no room for.
        if self.intake.is_full() {
            return Err(rehook_store::Error::Overloaded.into());
        }
        let judging = source.clone();
        let weight = weight(&delivery);
        let permit = match weight > LARGEST_INLINE {
            true => Some(Box::pin(promptly(self.judging.take())).await?),
            false => None,
        };
        let judged = sized(weight, move || {
            let _permit = permit;
            judge(&judging, delivery, now)
        });
        match judged.await? {
            Judged::Event(event) => {
                let bytes = event.payload.size();
                let (received, _) = promptly(self.intake.write(event, bytes)).await?;
                Ok(Accepted::Event(received))
            }
            Judged::Stub(event, stub) => {
                let received = Box::pin(receive_stub(&self.db, &self.fetches, event, stub));
                received.await.map(Accepted::Event)
            }
            Judged::Handshake(answer) => Ok(answer),
            Judged::Refused(why, delivery) => {
                let problem = Problem::new(401, "invalid_signature", why.to_string());
                Box::pin(self.quarantine.add(source, delivery, why, now)).await;
                Err(problem.into())
            }
        }
    }

    /// Delivers `data`, or the provider's sample, as the provider would. Only the server can sign it, as nobody can
    /// read a source's secrets back.
    pub async fn deliver_sample(
        &self,
        caller: &Caller,
        name: &str,
        event_type: String,
        data: Option<Bytes>,
    ) -> Result<Sampled> {
        let db = CallerDb::new(&self.db, caller.clone());
        let catalog = db.catalog().await?;
        let source = catalog.source_named(caller.workspace, name)?.clone();
        let now = self.db.now();
        let bytes = data.as_ref().map_or(0, Bytes::len);
        let made = sized(bytes, move || {
            let name = &source.row.name;
            let made = rehook_providers::trial(name, &source.config, &event_type, data, now);
            Ok(made.map_err(Problem::invalid)?)
        });
        let (delivery, event_type) = made.await?;

        // The entry comes first, so that no event that passes for the provider's lacks one.
        let target = name.to_owned();
        let details = json!({ "type": event_type });
        db.write(move |tx, caller| audit(tx, caller, "source.sample", target, details))
            .await?;
        let workspace = Some(caller.workspace_name.as_str());
        match self.receive(workspace, name, delivery).await? {
            Accepted::Event(Received { id, duplicate }) => Ok(Sampled {
                id,
                duplicate,
                event_type,
            }),
            Accepted::Handshake { .. } => {
                Err(Problem::invalid("the source changed meanwhile; send this again").into())
            }
        }
    }

    /// Counts the answer to a delivery, which has no `source` if its address names none.
    pub fn count_delivery(
        &self,
        source: Option<SourceId>,
        answer: Result<&Accepted, &Problem>,
        took: Duration,
    ) {
        let Some(source) = source else {
            self.counters.misaddressed.inc();
            return;
        };
        let (result, event) = match answer {
            Ok(Accepted::Event(received)) if received.duplicate => ("duplicate", Some(received.id)),
            Ok(Accepted::Event(received)) => ("stored", Some(received.id)),
            Ok(Accepted::Handshake { .. }) => ("handshake", None),
            Err(problem) if problem.status == 401 => ("invalid_signature", None),
            Err(problem) if problem.status < 500 => ("bad_request", None),
            Err(problem) if problem.code == "overloaded" => ("overloaded", None),
            Err(_) => ("unavailable", None),
        };
        self.counters.count_delivery(source, result, took);
        tracing::debug!(
            source = (self.db.catalog().source(Some(source))).map(|it| it.row.name.as_str()),
            event = event.map(tracing::field::display),
            result,
            ms = took.as_millis() as u64,
            "a delivery was answered"
        );
    }
}
