//! What an erasure covers.

use rehook_model::event::{Delivery, Mention};
use rehook_model::{EventId, Time, digest};
use rehook_providers::Provider;
use rehook_store::erasure::search::Candidate;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;

/// Stands for an account, or for something in it, where the thing itself must not be kept. An empty part is "any".
pub(crate) fn subject_hash(account: &str, kind: &str, id: &str) -> i64 {
    digest(&[account, kind, id].map(str::as_bytes)) as i64
}

pub(crate) fn fingerprint(body: &[u8]) -> i64 {
    digest(&[body]) as i64
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Scope {
    /// The quarantined copies of one event: the job begins with the event itself.
    Copies {
        provider_id: Option<String>,
        size: usize,
        body: Option<i64>,
    },
    Account,
    Resource {
        /// Empty for any.
        kind: String,
        id: String,
    },
    /// Whatever mentions one of these sorted [`subject_hash`]s.
    Person(Vec<i64>),
    /// The search is over.
    Nothing,
}

/// A provider's request covers only what came before it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cutoff {
    pub request: EventId,
    pub through: Time,
}

impl Cutoff {
    fn covers(self, it: &Candidate) -> bool {
        let stored_at = EventId(it.id).created_at();
        let times = [it.occurred_at, it.arrived_at].into_iter().flatten();
        let came_at = times.fold(stored_at, Time::min);
        let is_earlier =
            came_at < self.through || (came_at == self.through && it.id < self.request.0);
        // A request has yet to reach its hooks, whatever other requests cover.
        is_earlier && it.id != self.request.0 && !it.is_awaited
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Target {
    pub scope: Scope,
    pub account: Option<String>,
    pub cutoff: Option<Cutoff>,
}

impl Target {
    /// What its tombstones stand for, sorted.
    pub fn subjects(&self) -> Vec<i64> {
        let account = self.account.as_deref().unwrap_or_default();
        match &self.scope {
            Scope::Account => vec![subject_hash(account, "", "")],
            Scope::Resource { kind, id } => vec![subject_hash(account, kind, id)],
            Scope::Person(subjects) => subjects.clone(),
            Scope::Copies { .. } | Scope::Nothing => Vec::new(),
        }
    }

    /// `load` is called only if the payload has to decide.
    pub fn covers(
        &self,
        provider: &dyn Provider,
        it: &Candidate,
        load: impl FnOnce() -> Result<Option<Delivery>>,
    ) -> Result<bool> {
        let is_elsewhere = self.account.is_some() && self.account != it.account;
        if is_elsewhere || self.cutoff.is_some_and(|cutoff| !cutoff.covers(it)) {
            return Ok(false);
        }
        let own_kind = || provider.kind_of(&it.event_type).unwrap_or_default();
        Ok(match &self.scope {
            Scope::Nothing => false,
            Scope::Account => true,
            Scope::Resource { kind, id } => {
                it.resource_id.as_ref() == Some(id) && (kind.is_empty() || *kind == own_kind())
            }
            Scope::Copies {
                provider_id,
                size,
                body,
            } => {
                (provider_id.is_some() && *provider_id == it.provider_id)
                    || (*size == it.size
                        && load()?.is_some_and(|copy| Some(fingerprint(&copy.body)) == *body))
            }
            Scope::Person(subjects) => {
                let account = it.account.as_deref().unwrap_or_default();
                let is_named = |kind: &str, id: &str| {
                    subjects
                        .binary_search(&subject_hash(account, kind, id))
                        .is_ok()
                };
                let is_owned = |delivery: Delivery| {
                    let mut owners = provider.owners(&delivery).into_iter();
                    owners.any(|Mention { kind, id }| is_named(&kind, &id))
                };
                let own_id = it.resource_id.as_deref();
                own_id.is_some_and(|id| is_named(&own_kind(), id))
                    || (provider.may_have_owners(&it.event_type) && load()?.is_some_and(is_owned))
            }
        })
    }
}
