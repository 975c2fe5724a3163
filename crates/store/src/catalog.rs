//! What is deployed: workspaces, sources, accounts and hooks. Settings arrive here encrypted.

pub(crate) mod changes;
pub mod history;

use rehook_model::pace::Pace;
use rehook_model::plan::PlanConfig;
use rehook_model::script::Program;
use rehook_model::stored::to_json;
use rehook_model::{HookId, SourceId, Time, WorkspaceId};

pub use self::changes::{Part, changed_since};
use crate::locks::HookLock;
use crate::packing::{pack, unpack};
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Error, Result, Tx};

/// Returns the catalog's version, which changes whenever what is deployed does.
pub fn version(tx: &mut Tx<'_>) -> Result<i64> {
    tx.value(sql!("SELECT value FROM meta WHERE name = 'catalog'"), &[])
}

/// Serializes changes to the catalog, and returns its version.
pub fn lock(tx: &mut Tx<'_>) -> Result<i64> {
    let lock = sql!(
        "INSERT INTO meta (name, value) VALUES ('catalog', 0)
         ON CONFLICT (name) DO UPDATE SET value = meta.value RETURNING value"
    );
    tx.value(lock, &[])
}

pub fn set_version(tx: &mut Tx<'_>, version: i64) -> Result<()> {
    changes::close(tx)?;
    let set = sql!("UPDATE meta SET value = ?1 WHERE name = 'catalog'");
    tx.write(set, &params![version])
}

#[derive(Debug, Clone)]
pub struct WorkspaceRow {
    pub id: WorkspaceId,
    pub name: String,
    pub plan: PlanConfig,
    /// `None` until the first deploy.
    pub settings: Option<Vec<u8>>,
}

from_row!(WorkspaceRow: id, name, plan, settings);

/// Returns the bounds of one id, or of all.
fn span(only: Option<i64>) -> (i64, i64) {
    only.map_or((0, i64::MAX), |id| (id, id))
}

fn workspace_rows(tx: &mut Tx<'_>, only: Option<WorkspaceId>) -> Result<Vec<WorkspaceRow>> {
    let (first, last) = span(only.map(|id| id.0));
    let select = sql!(
        "SELECT id, name, plan, settings FROM workspaces WHERE id BETWEEN ?1 AND ?2 ORDER BY id"
    );
    tx.rows(select, &params![first, last])
}

pub fn workspaces(tx: &mut Tx<'_>) -> Result<Vec<WorkspaceRow>> {
    workspace_rows(tx, None)
}

pub fn workspace(tx: &mut Tx<'_>, id: WorkspaceId) -> Result<WorkspaceRow> {
    let row = workspace_rows(tx, Some(id))?.pop();
    row.ok_or_else(|| Error::Corrupt("a workspace is missing".into()))
}

pub fn save_workspace(tx: &mut Tx<'_>, workspace: &WorkspaceRow) -> Result<()> {
    changes::note(tx, &Part::Workspace(workspace.id))?;
    let plan = to_json(&workspace.plan)?;
    let settings = workspace.settings.as_deref();
    let insert = sql!(
        "INSERT INTO workspaces (id, name, plan, settings) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (id) DO UPDATE SET plan = excluded.plan, settings = excluded.settings"
    );
    let values = params![workspace.id, &workspace.name, &plan, settings];
    tx.write(insert, &values)
}

#[derive(Debug, Clone, PartialEq)]
pub struct SourceRow {
    pub id: SourceId,
    pub workspace: WorkspaceId,
    pub name: String,
    /// Rises with each change of its settings.
    pub version: i64,
    pub config: Vec<u8>,
    pub from_files: bool,
    pub deleted: bool,
    pub enabled: bool,
}

from_row!(SourceRow: id, workspace, name, version, config, from_files, deleted, enabled);

pub fn sources(tx: &mut Tx<'_>, only: Option<SourceId>) -> Result<Vec<SourceRow>> {
    let (first, last) = span(only.map(|id| id.0));
    let all = sql!(
        "SELECT id, workspace_id, name, version, config, from_files, deleted, enabled FROM sources
         WHERE id BETWEEN ?1 AND ?2 ORDER BY id"
    );
    tx.rows(all, &params![first, last])
}

pub fn save_source(tx: &mut Tx<'_>, source: &SourceRow) -> Result<()> {
    changes::note(tx, &Part::Source(source.id))?;
    tx.write(
        sql!("INSERT INTO sources (id, workspace_id, name, version, config, from_files, deleted, enabled)
              VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
              ON CONFLICT (id) DO UPDATE
              SET version = excluded.version, config = excluded.config, from_files = excluded.from_files,
                  deleted = excluded.deleted, enabled = excluded.enabled"),
        &params![
            source.id, source.workspace, &source.name, source.version, &source.config, source.from_files,
            source.deleted, source.enabled,
        ],
    )
}

#[derive(Debug, Clone, PartialEq)]
pub struct HookRow {
    pub id: HookId,
    pub workspace: WorkspaceId,
    pub name: String,
    pub version: i64,
    pub config: Vec<u8>,
    /// On or off by a person, which overrides the config.
    pub switched: Option<bool>,
    /// Off since a restore, until a person switches it on.
    pub held: bool,
    pub from_files: bool,
    pub deleted: bool,
}

from_row!(HookRow: id, workspace, name, version, config, switched, held, from_files, deleted);

pub fn hooks(tx: &mut Tx<'_>, only: Option<HookId>) -> Result<Vec<HookRow>> {
    let (first, last) = span(only.map(|id| id.0));
    let all = sql!(
        "SELECT id, workspace_id, name, version, config, enabled_override, held, from_files, deleted FROM hooks
         WHERE id BETWEEN ?1 AND ?2 ORDER BY id"
    );
    tx.rows(all, &params![first, last])
}

pub fn save_hook(tx: &mut Tx<'_>, hook: &HookRow) -> Result<()> {
    changes::note(tx, &Part::Hook(hook.id))?;
    let pace = to_json(&Pace::default())?;
    tx.write(
        sql!("INSERT INTO hooks (id, workspace_id, name, version, config, enabled_override, held, from_files, deleted, pace)
              VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
              ON CONFLICT (id) DO UPDATE
              SET version = excluded.version, config = excluded.config, enabled_override = excluded.enabled_override,
                  held = excluded.held, from_files = excluded.from_files, deleted = excluded.deleted"),
        &params![
            hook.id, hook.workspace, &hook.name, hook.version, &hook.config, hook.switched, hook.held,
            hook.from_files, hook.deleted, &pace,
        ],
    )
}

pub fn add_version(
    tx: &mut Tx<'_>,
    hook: HookId,
    version: i64,
    program: Option<&Program>,
    now: Time,
) -> Result<()> {
    let add = sql!(
        "INSERT INTO hook_versions (hook_id, version, created_at, program) VALUES (?1, ?2, ?3, ?4)"
    );
    let packed = program.map(pack).transpose()?;
    tx.write(add, &params![hook, version, now, packed.as_deref()])
}

/// Returns the program of one version. A forward has none.
pub fn program(tx: &mut Tx<'_>, hook: HookId, version: i64) -> Result<Option<Program>> {
    let one = sql!("SELECT program FROM hook_versions WHERE hook_id = ?1 AND version = ?2");
    let packed: Option<Vec<u8>> = tx.value(one, &params![hook, version])?;
    packed.map(unpack).transpose()
}

pub fn save_pace(tx: &mut Tx<'_>, lock: HookLock<'_>, pace: &Pace) -> Result<()> {
    let pace = to_json(pace)?;
    let update = sql!("UPDATE hooks SET pace = ?2 WHERE id = ?1");
    tx.write(update, &params![lock.hook(), &pace])
}
