//! The indexes through which a filter's runs can be reached.

use rehook_model::{Origin, RunStatus};

use super::Selection;
use crate::Tx;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Index {
    Event,
    Batch,
    ErrorGroup,
    Unresolved,
    FailedActions,
    Status,
    Origin,
    Account,
    Type,
}

impl Index {
    /// Returns the table expression for `runs r`. PostgreSQL's planner makes its own choice.
    pub fn table(self, tx: &Tx<'_>) -> String {
        let name = match self {
            _ if tx.0.is_postgres() => return "runs r".to_owned(),
            Self::Event => "runs_by_event",
            Self::Batch => "runs_by_batch",
            Self::ErrorGroup => "runs_by_error_group",
            Self::Unresolved => "runs_unresolved",
            Self::FailedActions => "runs_with_failed_actions",
            Self::Status => "runs_by_status",
            Self::Origin => "runs_by_origin",
            Self::Account => "runs_by_account",
            Self::Type => "runs_by_type",
        };
        format!("runs r INDEXED BY {name}")
    }
}

impl Selection {
    /// Returns the indexes that hold every selected run, of which there is always one. SQLite keeps no statistics here,
    /// so they are in the order in which they tend to be narrow.
    pub(super) fn indexes(&self) -> Vec<Index> {
        let filter = &self.filter;
        let is_open_ended = filter.to.is_none();
        let names_event = filter.event_id.is_some() || filter.resource_id.is_some();
        let is_unsuccessful = self.stored_statuses().all(|it| it != RunStatus::Succeeded);
        let is_unusual = !filter.origin.is_empty() && !filter.origin.contains(&Origin::Webhook);
        let is_grouped = filter.error_group.is_some() && is_open_ended;
        let is_unresolved = filter.unresolved == Some(true) && is_open_ended;
        let has_failed_actions = filter.has_failed_actions == Some(true);
        let choices = [
            (names_event, Index::Event),
            (filter.batch.is_some(), Index::Batch),
            (is_grouped, Index::ErrorGroup),
            (is_unresolved, Index::Unresolved),
            (has_failed_actions, Index::FailedActions),
            (is_unsuccessful, Index::Status),
            (is_unusual, Index::Origin),
            (filter.account.is_some(), Index::Account),
            (filter.event_type.is_some(), Index::Type),
            (!is_unsuccessful, Index::Status),
        ];
        let fitting = choices.into_iter().filter(|(fits, _)| *fits);
        fitting.map(|(_, index)| index).collect()
    }

    /// Returns how many separate ranges of `index` must be read.
    pub(super) fn entrances(&self, index: Index) -> usize {
        let for_each_hook = match index {
            Index::Event | Index::Batch => return 1,
            Index::Status => self.stored_statuses().count(),
            Index::Origin => self.filter.origin.len(),
            _ => 1,
        };
        for_each_hook * self.hooks.len()
    }
}
