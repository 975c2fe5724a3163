//! What a batch would do.

use std::collections::{BTreeMap, HashMap, HashSet};

use rehook_model::api::{BatchRequest, Preview, Repeat, Skipped};
use rehook_model::eligibility::{Asker, Gate, Refusal};
use rehook_model::{Mode, Problem, WorkspaceId};
use rehook_store::Tx;
use rehook_store::runs::{self, Matched, Selection};

use crate::base::runs::lookup::selection;
use crate::base::{Result, Transaction};

pub(crate) fn check_include(include: &[Refusal]) -> Result<()> {
    let Some(reason) = include.iter().find(|reason| !reason.can_be_included()) else {
        return Ok(());
    };
    Err(Problem::invalid(format!("{reason} cannot be overridden; include takes already_replayed, superseded and outcome_unknown")).into())
}

#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub matched: u64,
    pub count: u64,
    pub skipped: Skipped,
}

/// Counts the matching runs, and visits one for each chain that would run.
pub(crate) fn survey(
    tx: &mut Tx<'_>,
    selection: &Selection,
    mode: Mode,
    include: &[Refusal],
    gate: &Gate,
    mut visit: impl FnMut(Matched<'_>),
) -> Result<Survey> {
    let mut found = Survey::default();
    let mut chains = HashSet::new();
    let as_of = gate.now;
    let asker = Asker::Batch { include, as_of };
    runs::scan(tx, selection, None, |run| {
        found.matched += 1;
        let is_first_of_chain = !run.has_siblings || chains.insert(run.latest.id);
        let verdict = match is_first_of_chain {
            true => run.latest.check(mode, asker, gate),
            false => Err(Refusal::AlreadyReplayed),
        };
        match verdict {
            Ok(()) => {
                found.count += 1;
                visit(run);
            }
            Err(reason) => *found.skipped.entry(reason).or_default() += 1,
        }
    })?;
    Ok(found)
}

/// Adds up the chains' completed writes, given how many chains have each list of them.
fn repeats(chains_by_writes: HashMap<String, u64>) -> Vec<Repeat> {
    let mut totals = BTreeMap::<_, u64>::new();
    for (writes, chains) in chains_by_writes {
        for write in rehook_model::stored::from_json::<Vec<Repeat>>(&writes).unwrap_or_default() {
            *totals.entry((write.kind, write.target)).or_default() += write.count * chains;
        }
    }
    let repeat = |((kind, target), count)| Repeat {
        kind,
        target,
        count,
    };
    totals.into_iter().map(repeat).collect()
}

pub(crate) fn preview(
    tx: &mut Transaction<'_>,
    workspace: WorkspaceId,
    name: &str,
    request: BatchRequest,
) -> Result<Preview> {
    check_include(&request.include)?;
    let as_of = tx.now();
    let catalog = tx.catalog()?;
    let hook = catalog.any_hook_named(workspace, name)?;
    let gate = catalog.gate(tx, hook, as_of)?;
    let selection = selection(tx, &catalog, workspace, Some(name), request.filter, as_of)?;
    let does_all_again = request.mode == Mode::Replay && !request.skip_completed;
    let mut chains_by_writes = HashMap::new();
    let note_writes = |run: Matched<'_>| {
        if let Some(writes) = run.writes.filter(|_| does_all_again) {
            match chains_by_writes.get_mut(writes) {
                Some(chains) => *chains += 1,
                None => drop(chains_by_writes.insert(writes.to_owned(), 1)),
            }
        }
    };
    let BatchRequest { mode, include, .. } = request;
    let found = survey(tx, &selection, mode, &include, &gate, note_writes)?;
    Ok(Preview {
        matched: found.matched,
        count: found.count,
        skipped: found.skipped,
        repeats: repeats(chains_by_writes),
        safe_to_rerun: hook.config.safe_to_rerun,
        max_batch: gate.plan.max_batch,
        as_of,
    })
}
