//! What one look finds.

use std::time::Duration;

use rehook_model::WorkspaceId;
use rehook_model::api::AlertKind;

pub(super) const HOUR: Duration = Duration::from_secs(3_600);
pub(super) const DAY: Duration = Duration::from_secs(86_400);

/// Trouble with one subject. An alert with no sign is on its way to clearing.
#[derive(Clone)]
pub(super) struct Sign {
    pub workspace: WorkspaceId,
    pub kind: AlertKind,
    pub subject: String,
    pub level: Level,
}

#[derive(Clone)]
pub(super) enum Level {
    /// The text holds nothing that changes with time alone, as each change is a write.
    Opens(String),
    /// Too little to open an alert, and too much to clear one.
    Lingers,
}

impl Level {
    pub fn of(opens: bool, lingers: bool, text: impl FnOnce() -> String) -> Option<Self> {
        match opens {
            true => Some(Self::Opens(text())),
            false => lingers.then_some(Self::Lingers),
        }
    }

    pub fn about(self, workspace: WorkspaceId, kind: AlertKind, subject: &str) -> Sign {
        Sign {
            workspace,
            kind,
            subject: subject.to_owned(),
            level: self,
        }
    }
}
