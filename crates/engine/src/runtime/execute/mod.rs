//! One attempt of one run, from its claim to its result.

pub(crate) mod attempt;
pub(crate) mod effects;
pub(crate) mod executor;
pub(crate) mod forward;
pub(crate) mod live;
pub(crate) mod recorder;
pub(crate) mod runner;
pub(crate) mod script;

use rehook_model::eligibility::Refusal;
use rehook_model::journal::Journal;
use rehook_model::{Origin, RunError, RunStatus};
use rehook_store::journal::Packed;
use rehook_store::packing::unpack_delivery;

use self::attempt::{Attempt, AttemptResult};
use self::executor::Sandboxed;
use crate::base::{Error, Result, refusal_error, sized};

/// Makes one attempt. A run keeps the code that it has written with, unless a person has asked for this attempt.
pub(crate) async fn execute(
    attempt: Attempt,
    payload: Option<Vec<u8>>,
    journal: Packed,
) -> AttemptResult {
    let result = AttemptResult::released(&attempt.run);
    let Some(payload) = payload else {
        let error = refusal_error(Refusal::EventUnavailable);
        return result.closed(RunStatus::Cancelled, error);
    };
    match run_hook(attempt, payload, journal).await {
        Ok(result) => result,
        Err(Error::Store(rehook_store::Error::Corrupt(why))) => {
            result.closed(RunStatus::Failed, RunError::new("internal_error", why))
        }
        Err(error) => {
            tracing::warn!(run = %result.lease.run, %error, "cannot start an attempt; it will be taken up again");
            result
        }
    }
}

async fn run_hook(attempt: Attempt, payload: Vec<u8>, journal: Packed) -> Result<AttemptResult> {
    let run = &attempt.run;
    let hook = &attempt.hook;
    let size = run.size + journal.size();
    let unpack = move || Ok((unpack_delivery(payload)?, Journal::fold(journal.unpack()?)));
    let (delivery, journal) = sized(size, unpack).await?;
    let id = run.entry.lease.run.0;
    // What a person asked for holds for the first pass of that attempt; after that, the code has written or it has not.
    let is_fresh_ask = run.entry.consent.manual && !journal.has_begun(id, run.next_attempt());
    let pinned = journal.pinned_version(id).filter(|_| !is_fresh_ask);
    let draft = (run.origin == Origin::Test).then_some(-id);
    let current = hook.forward.is_none().then_some(hook.row.version);
    let scripts = &attempt.services.scripts;
    for version in [draft, pinned, current].into_iter().flatten() {
        if let Some(script) = scripts.script(hook.id(), version).await? {
            let executor = Sandboxed(&scripts.sandbox, &script);
            return Box::pin(script::run(&attempt, &executor, version, delivery, journal)).await;
        }
    }
    forward::run(&attempt, delivery).await
}
