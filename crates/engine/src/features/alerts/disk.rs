//! The room left on the disk that holds the SQLite file.

use std::path::Path;

use rehook_model::api::AlertKind;
use rehook_model::{Size, WorkspaceId};

use super::sign::{Level, Sign};
use crate::base::Catalog;

const AMPLE_MEGABYTES: u64 = 5_000;

pub(super) fn sign(file: &Path, catalog: &Catalog) -> Option<Sign> {
    let workspace = catalog.workspace(WorkspaceId::DEFAULT).ok()?;
    let disk = rustix::fs::statvfs(file).ok()?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let total = disk.f_blocks.saturating_mul(disk.f_frsize);
    let usual = Size::megabytes((total / 10 / 1_000_000).min(AMPLE_MEGABYTES));
    let least = workspace.settings.alerts.min_free_disk.unwrap_or(usual);
    let lingers = free < least.0.saturating_add(least.0 / 4);
    let level = Level::of(free < least.0, lingers, || {
        format!(
            "The disk that holds the database has less than {least} free. \
             Make room: once it is full, every delivery is answered with 503."
        )
    })?;
    Some(level.about(workspace.id, AlertKind::DiskLow, "database"))
}
