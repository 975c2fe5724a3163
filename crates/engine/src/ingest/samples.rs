//! Samples that the server signs for its own sources, whose secrets nobody can read back.

use bytes::Bytes;
use rehook_model::Problem;
use rehook_model::api::{Received, Sampled};
use serde_json::json;

use super::{Accepted, sized};
use crate::{Caller, Engine, Result};

impl Engine {
    /// Delivers `data`, or the provider's sample, as the provider would.
    pub async fn deliver_sample(
        &self,
        caller: &Caller,
        name: &str,
        event_type: String,
        data: Option<Bytes>,
    ) -> Result<Sampled> {
        let catalog = self.fresh_catalog().await?;
        let source = catalog.source_named(caller.workspace, name)?.clone();
        let (now, bytes) = (self.core.clock.now(), data.as_ref().map_or(0, Bytes::len));
        let made = sized(bytes, move || {
            let (name, config) = (&source.row.name, &source.config);
            let made = rehook_providers::trial(name, config, &event_type, data, now);
            Ok(made.map_err(Problem::invalid)?)
        });
        let (delivery, event_type) = made.await?;

        // The entry comes first, so that no event that passes for the provider's lacks one.
        let (actor, target) = (caller.clone(), name.to_owned());
        let details = json!({ "type": event_type });
        self.write(move |core, tx, _| core.audit(tx, &actor, "source.sample", target, details))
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
}
