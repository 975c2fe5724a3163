//! Turns a filter into SQL, for the list, the count and the scan alike.

use rehook_model::{EventId, Filter, HookId, Origin, RunId, RunStatus, Time, WorkspaceId};

use super::just_after;
use crate::value::Param;
use crate::{Result, Tx, events, recoveries};

/// The parts of a `WHERE`, with their parameters.
#[derive(Default)]
pub(crate) struct Conditions<'a> {
    parts: Vec<String>,
    pub params: Vec<Param<'a>>,
}

impl<'a> Conditions<'a> {
    /// Gives the placeholder for `value`.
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

    pub fn sql(&self) -> String {
        self.parts.join(" AND ")
    }
}

fn numbers(codes: impl IntoIterator<Item = i64>) -> String {
    let list = codes
        .into_iter()
        .map(|code| code.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    // No id or code is negative, and PostgreSQL refuses an empty list.
    if list.is_empty() {
        "-1".to_owned()
    } else {
        list
    }
}

/// Which runs are meant.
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
    /// Gives the table expression for `runs r`, and the conditions on it.
    pub(super) fn to_sql(&self, tx: &mut Tx<'_>) -> Result<(String, Conditions<'_>)> {
        let filter = &self.filter;
        let mut all = Conditions::default();
        all.add(format!(
            "r.hook_id IN ({})",
            numbers(self.hooks.iter().map(|hook| hook.0))
        ));
        self.add_status(&mut all);
        if !filter.origin.is_empty() {
            all.add(format!(
                "r.origin IN ({})",
                numbers(filter.origin.iter().map(|origin| origin.code()))
            ));
            if !filter.origin.contains(&Origin::Webhook) {
                all.add("r.origin <> 0");
            }
        }
        if let Some(id) = &filter.event_id {
            let found: Vec<EventId> = events::find(tx, self.workspace, id)?
                .iter()
                .map(|it| it.event.id)
                .collect();
            all.add(format!(
                "r.event_id IN ({})",
                numbers(found.iter().map(|event| event.0))
            ));
        }
        if let Some(id) = &filter.resource_id {
            let id = all.bind(id);
            all.add(format!(
                "r.event_id IN (SELECT id FROM events WHERE resource_id = {id})"
            ));
        }
        all.compare("r.account =", filter.account.as_ref());
        all.compare("r.type =", filter.event_type.as_ref());
        all.compare("r.batch_id =", filter.batch);
        all.compare("r.id >=", filter.from.map(RunId::first_at));
        all.compare("r.id <", self.end());
        all.compare("r.id >=", filter.first_run);
        all.compare("r.id <=", filter.last_run);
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
            let (open, oldest) = (numbers(open.iter().map(|hook| hook.0)), all.bind(*oldest));
            let condition = format!(
                "r.hook_id IN ({open}) AND r.status >= 4 AND r.latest_run_id IS NULL AND r.erased = 0
                 AND r.parent_run_id IS NULL AND r.origin <> 6 AND r.updated_at >= {oldest}"
            );
            all.add_or_negate(wanted, &condition);
        }
        let table = if tx.0.is_postgres() {
            "runs r".to_owned()
        } else {
            format!("runs r INDEXED BY {}", self.index())
        };
        Ok((table, all))
    }

    /// The first id past `to`.
    fn end(&self) -> Option<RunId> {
        self.filter.to.map(|to| RunId::first_at(just_after(to)))
    }

    /// The stored statuses that can match. A claimed run is `running` whatever is stored.
    fn stored_statuses(&self) -> impl Iterator<Item = RunStatus> {
        let wanted = &self.filter.status;
        let may_match = move |status: &RunStatus| {
            wanted.is_empty()
                || wanted.contains(status)
                || (!status.is_finished() && wanted.contains(&RunStatus::Running))
        };
        RunStatus::ALL
            .iter()
            .copied()
            .filter(|status| *status != RunStatus::Running)
            .filter(may_match)
    }

    fn add_status(&self, all: &mut Conditions<'_>) {
        let wanted = &self.filter.status;
        // Naming every status lets the status index give each hook's runs in order.
        all.add(format!(
            "r.status IN ({})",
            numbers(self.stored_statuses().map(RunStatus::code))
        ));
        if wanted.contains(&RunStatus::Running) {
            all.add(format!(
                "({IS_CLAIMED} OR r.status IN ({}))",
                numbers(wanted.iter().map(|status| status.code()))
            ));
        } else if wanted.iter().any(|status| !status.is_finished()) {
            all.add(format!("NOT {IS_CLAIMED}"));
        }
    }

    fn add_unresolved<'a>(&'a self, all: &mut Conditions<'a>) {
        let group = self
            .filter
            .error_group
            .as_ref()
            .map(|group| (true, format!("error_group = {}", all.bind(group))));
        let unresolved = self
            .filter
            .unresolved
            .map(|wanted| (wanted, "error_group IS NOT NULL".to_owned()));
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

    /// SQLite keeps no statistics here, so the narrowest index is chosen by rule.
    fn index(&self) -> &'static str {
        let filter = &self.filter;
        let is_open_ended = filter.to.is_none();
        let choices = [
            (
                filter.event_id.is_some() || filter.resource_id.is_some(),
                "runs_by_event",
            ),
            (filter.batch.is_some(), "runs_by_batch"),
            (
                filter.error_group.is_some() && is_open_ended,
                "runs_by_error_group",
            ),
            (
                filter.unresolved == Some(true) && is_open_ended,
                "runs_unresolved",
            ),
            (
                filter.has_failed_actions == Some(true),
                "runs_with_failed_actions",
            ),
            (
                self.stored_statuses()
                    .all(|status| status != RunStatus::Succeeded),
                "runs_by_status",
            ),
            (
                !filter.origin.is_empty() && !filter.origin.contains(&Origin::Webhook),
                "runs_by_origin",
            ),
            (filter.account.is_some(), "runs_by_account"),
            (filter.event_type.is_some(), "runs_by_type"),
        ];
        choices
            .into_iter()
            .find(|(fits, _)| *fits)
            .map_or("runs_by_status", |(_, index)| index)
    }
}
