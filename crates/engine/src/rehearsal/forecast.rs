//! What taking one run up again would do.

use std::time::Duration;

use rehook_model::Origin;
use rehook_model::api::{ActionStatus, Change, RehearsedRun, Run};

use super::stage::Stage;
use super::{abridged, tester};
use crate::{Caller, Engine, Result};

/// A person is waiting, and a script may take as long as its timeout.
const PATIENCE: Duration = Duration::from_secs(3);

impl Engine {
    /// Rehearses the current code on the run's event. If that is slow, it gives what the run itself did, and `false`,
    /// unless the caller `waits`.
    pub async fn forecast(
        &self,
        caller: &Caller,
        run: &Run,
        waits: bool,
    ) -> Result<(RehearsedRun, bool)> {
        let mut stage = Stage::set(self, caller, &run.hook, None, false, Origin::Replayed).await?;
        // With real replies the code may get further, so no completed write can go unmentioned.
        stage.lists_unreached = true;
        let play = stage.play_stored(run.event_id.to_string(), Some(run.id));
        let patience = if waits { Duration::MAX } else { PATIENCE };
        if let Ok(rehearsed) = tokio::time::timeout(patience, play).await {
            return Ok((abridged(rehearsed?), true));
        }
        let mut recorded = tester::report(run.clone());
        for each in &mut recorded.actions {
            if each.action.status == ActionStatus::Completed {
                each.change = Change::Same;
            }
        }
        Ok((abridged(recorded), false))
    }
}
