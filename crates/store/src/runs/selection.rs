//! Turns a filter into SQL, for the list, the count and the scan alike.

use std::fmt;
use std::ops::Range;

use rehook_model::{Filter, HookId, Origin, RunId, RunStatus, Time, WorkspaceId};

use super::index::Index;
use super::just_after;
use crate::codes::{FINISHED, TEST, WEBHOOK};
use crate::value::Param;
use crate::{Result, Tx, events, recoveries};

/// The parts of a `WHERE`, with their parameters.
#[derive(Default)]
pub(crate) struct Conditions<'a> {
    parts: Vec<String>,
    pub params: Vec<Param<'a>>,
}

impl<'a> Conditions<'a> {
    /// Returns the placeholder for `value`.
    pub fn bind(&mut self, value: impl Into<Param<'a>>) -> String {
        self.params.push(value.into());
        format!("?{}", self.params.len())
    }

    /// Adds `left` and the value, if there is one.
    pub fn compare(&mut self, left: &str, value: Option<impl Into<Param<'a>>>) {
        if let Some(value) = value {
            let placeholder = self.bind(value);
            self.parts.push(format!("{left} {placeholder}"));
        }
    }

    pub fn add(&mut self, condition: impl Into<String>) {
        self.parts.push(condition.into());
    }

    fn add_or_negate(&mut self, wanted: bool, condition: &str) {
        self.add(format!("{}({condition})", if wanted { "" } else { "NOT " }));
    }

    /// Starts another `WHERE`, for the same statement.
    pub fn take_sql(&mut self) -> String {
        std::mem::take(&mut self.parts).join(" AND ")
    }
}

impl fmt::Display for Conditions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.join(" AND "))
    }
}

pub(super) fn numbers(codes: impl IntoIterator<Item = i64>) -> String {
    let list: Vec<_> = codes.into_iter().map(|code| code.to_string()).collect();
    // No id or code is negative, and PostgreSQL refuses an empty list.
    match list.is_empty() {
        true => "-1".to_owned(),
        false => list.join(", "),
    }
}

/// The runs that a query is about.
#[derive(Debug, Clone)]
pub struct Selection {
    pub workspace: WorkspaceId,
    /// One hook, or all of the workspace's.
    pub hooks: Vec<HookId>,
    pub filter: Filter,
    /// The hooks whose gate is open to replays, and the finish time before which runs are too old.
    pub replayable: (Vec<HookId>, Time),
}

const IS_CLAIMED: &str = "r.id IN (SELECT run_id FROM queue WHERE node_id IS NOT NULL)";

impl Selection {
    /// Returns the table expression for `runs r`, and the conditions on it.
    pub(super) fn to_sql(&self, tx: &mut Tx<'_>) -> Result<(String, Conditions<'_>)> {
        Ok((self.indexes()[0].table(tx), self.conditions(tx)?))
    }

    pub(super) fn conditions(&self, tx: &mut Tx<'_>) -> Result<Conditions<'_>> {
        let filter = &self.filter;
        let mut all = Conditions::default();
        self.add_hooks(&mut all);
        self.add_status(&mut all);
        self.add_origin(&mut all);
        self.add_event(tx, &mut all)?;
        all.compare("r.account =", filter.account.as_ref());
        all.compare("r.type =", filter.event_type.as_ref());
        all.compare("r.batch_id =", filter.batch);
        let Range { start, end } = self.ids();
        all.compare("r.id >=", Some(start).filter(|id| *id > 0));
        all.compare("r.id <", Some(end).filter(|id| *id < i64::MAX));
        if let Some(id) = filter.recovery {
            let id = all.bind(id);
            all.add(recoveries::covers_run(&id));
        }
        if let Some(wanted) = filter.has_failed_actions {
            all.add(format!("r.has_failed_actions = {}", i64::from(wanted)));
        }
        self.add_unresolved(&mut all);
        if let Some(wanted) = filter.replayable {
            let (open, oldest) = &self.replayable;
            let open = numbers(open.iter().map(|hook| hook.0));
            let oldest = all.bind(*oldest);
            let condition = format!(
                "r.hook_id IN ({open}) AND r.status >= {FINISHED} AND r.latest_run_id IS NULL AND r.erased = 0
                 AND r.parent_run_id IS NULL AND r.origin <> {TEST} AND r.updated_at >= {oldest}"
            );
            all.add_or_negate(wanted, &condition);
        }
        Ok(all)
    }

    /// Adds the part of the filter that `index` answers without reading a run.
    pub(super) fn add_entries_of<'a>(
        &'a self,
        tx: &mut Tx<'_>,
        index: Index,
        all: &mut Conditions<'a>,
    ) -> Result<()> {
        let filter = &self.filter;
        if !matches!(index, Index::Event | Index::Batch) {
            self.add_hooks(all);
        }
        match index {
            Index::Event => self.add_event(tx, all)?,
            Index::Batch => all.compare("r.batch_id =", filter.batch),
            Index::ErrorGroup => all.compare("r.error_group =", filter.error_group.as_ref()),
            Index::Unresolved => all.add("r.error_group IS NOT NULL"),
            Index::FailedActions => all.add("r.has_failed_actions = 1"),
            Index::Status => self.add_stored_status(all),
            Index::Origin => self.add_origin(all),
            Index::Account => all.compare("r.account =", filter.account.as_ref()),
            Index::Type => all.compare("r.type =", filter.event_type.as_ref()),
        }
        Ok(())
    }

    /// Returns the ids that the filter's times and runs leave.
    pub(super) fn ids(&self) -> Range<i64> {
        let filter = &self.filter;
        let first = filter.from.map(RunId::first_at).max(filter.first_run);
        let past_last = filter.last_run.map(|id| id.0.saturating_add(1));
        let ends = self.end().map(|id| id.0).into_iter().chain(past_last);
        first.map_or(0, |id| id.0)..ends.min().unwrap_or(i64::MAX)
    }

    fn add_hooks(&self, all: &mut Conditions<'_>) {
        let hooks = numbers(self.hooks.iter().map(|hook| hook.0));
        all.add(format!("r.hook_id IN ({hooks})"));
    }

    fn add_origin(&self, all: &mut Conditions<'_>) {
        let wanted = &self.filter.origin;
        if !wanted.is_empty() {
            let codes = numbers(wanted.iter().map(|origin| origin.code()));
            all.add(format!("r.origin IN ({codes})"));
            if !wanted.contains(&Origin::Webhook) {
                all.add(format!("r.origin <> {WEBHOOK}"));
            }
        }
    }

    fn add_event<'a>(&'a self, tx: &mut Tx<'_>, all: &mut Conditions<'a>) -> Result<()> {
        if let Some(id) = &self.filter.event_id {
            let found = events::find(tx, self.workspace, id)?;
            let ids = numbers(found.iter().map(|it| it.event.id.0));
            all.add(format!("r.event_id IN ({ids})"));
        }
        if let Some(id) = &self.filter.resource_id {
            let id = all.bind(id);
            let events = format!("SELECT id FROM events WHERE resource_id = {id}");
            all.add(format!("r.event_id IN ({events})"));
        }
        Ok(())
    }

    /// Returns the first id past `to`.
    fn end(&self) -> Option<RunId> {
        self.filter.to.map(|to| RunId::first_at(just_after(to)))
    }

    /// Returns the stored statuses that can match. A claimed run is `running` whatever is stored.
    pub(super) fn stored_statuses(&self) -> impl Iterator<Item = RunStatus> {
        let wanted = &self.filter.status;
        let may_match = move |status: &RunStatus| {
            wanted.is_empty()
                || wanted.contains(status)
                || (!status.is_finished() && wanted.contains(&RunStatus::Running))
        };
        let all = RunStatus::ALL.iter().copied();
        all.filter(|it| *it != RunStatus::Running).filter(may_match)
    }

    /// Naming every status lets the status index give each hook's runs in order.
    fn add_stored_status(&self, all: &mut Conditions<'_>) {
        let codes = numbers(self.stored_statuses().map(RunStatus::code));
        all.add(format!("r.status IN ({codes})"));
    }

    fn add_status(&self, all: &mut Conditions<'_>) {
        let wanted = &self.filter.status;
        self.add_stored_status(all);
        if wanted.contains(&RunStatus::Running) {
            let codes = numbers(wanted.iter().map(|status| status.code()));
            all.add(format!("({IS_CLAIMED} OR r.status IN ({codes}))"));
        } else if wanted.iter().any(|status| !status.is_finished()) {
            all.add(format!("NOT {IS_CLAIMED}"));
        }
    }

    fn add_unresolved<'a>(&'a self, all: &mut Conditions<'a>) {
        let group = self.filter.error_group.as_ref();
        let group = group.map(|group| (true, format!("error_group = {}", all.bind(group))));
        let unresolved = self.filter.unresolved;
        let unresolved = unresolved.map(|wanted| (wanted, "error_group IS NOT NULL".to_owned()));
        for (wanted, test) in group.into_iter().chain(unresolved) {
            let condition = match self.end() {
                None => format!("r.{test}"),
                // A chain whose later runs are past the range is still found, by its last run within it.
                Some(RunId(end)) => format!(
                    "COALESCE(r.next_run_id, {end}) >= {end}
                     AND EXISTS (SELECT 1 FROM runs l WHERE l.id = COALESCE(r.latest_run_id, r.id) AND l.{test})"
                ),
            };
            all.add_or_negate(wanted, &condition);
        }
    }
}
