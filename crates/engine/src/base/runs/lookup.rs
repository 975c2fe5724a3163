//! Finds the events and runs that a caller names.

use rehook_model::api::Event;
use rehook_model::eligibility::Refusal;
use rehook_model::{Filter, Mode, Problem, RunId, Time, WorkspaceId};
use rehook_store::Tx;
use rehook_store::events::{self, Stored};
use rehook_store::runs::Selection;
use rehook_wording::prelude::*;

use crate::base::catalog::Catalog;
use crate::base::error::Result;

pub(crate) fn no_such_run(id: RunId) -> Problem {
    Problem::not_found(format!("run {id}; it may have expired"))
}

pub(crate) fn run_id(text: &str) -> Result<RunId> {
    Ok(text
        .parse()
        .map_err(|cause| Problem::new(404, "not_found", cause))?)
}

/// The event that goes by `id`, which may be its provider's.
pub(crate) fn one_event(tx: &mut Tx<'_>, workspace: WorkspaceId, id: &str) -> Result<Stored> {
    let mut found = events::find(tx, workspace, id)?;
    if found.len() > 1 {
        let ids = found
            .iter()
            .map(|it| it.event.id.to_string())
            .collect::<Vec<_>>()
            .join(", ");
        return Err(Problem::refused(
            "ambiguous_event",
            format!("several sources received {id:?}; use one of: {ids}"),
        )
        .into());
    }
    Ok(found.pop().ok_or_else(|| {
        Problem::not_found(format!(
            "event {id:?}; it may have expired. The events of an order or other resource are \
             listed by `rehook events --resource-id`"
        ))
    })?)
}

pub(crate) fn no_payload(event: &Event) -> Problem {
    if event.expired {
        let detail = format!(
            "{} is past the plan's retention, and its payload has been removed",
            event.id
        );
        Problem::refused(Refusal::EventExpired.as_str(), detail)
    } else {
        Refusal::EventUnavailable.problem()
    }
}

/// The runs that `filter` means, of one hook or of all.
pub(crate) fn selection(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    workspace: WorkspaceId,
    hook: Option<&str>,
    filter: Filter,
    now: Time,
) -> Result<Selection> {
    let hooks: Vec<_> = match hook {
        Some(name) => vec![catalog.any_hook_named(workspace, name)?],
        None => catalog.hooks_of(catalog.workspace(workspace)?).collect(),
    };
    let mut replayable = (Vec::new(), now);
    for hook in hooks.iter().filter(|_| filter.replayable.is_some()) {
        let gate = catalog.gate(tx, hook, now)?;
        replayable
            .0
            .extend(gate.check(Mode::Replay).ok().map(|()| hook.id()));
        replayable.1 = gate.oldest(Mode::Replay);
    }
    Ok(Selection {
        workspace,
        hooks: hooks.iter().map(|hook| hook.id()).collect(),
        filter,
        replayable,
    })
}
