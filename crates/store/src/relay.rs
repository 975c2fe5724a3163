//! Relays the end of an attempt to the other nodes, if someone is following the run log there.

use rehook_model::{HookId, NodeId, RunId, WorkspaceId};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

pub type Ended = (WorkspaceId, HookId, RunId);

pub fn followers(tx: &mut Tx<'_>) -> Result<Vec<NodeId>> {
    let all = sql!("SELECT id FROM nodes WHERE follows = 1");
    tx.rows(all, &[])
}

pub fn set_following(tx: &mut Tx<'_>, node: NodeId, follows: bool) -> Result<()> {
    let set = sql!("UPDATE nodes SET follows = ?2 WHERE id = ?1 AND follows <> ?2");
    tx.write(set, &params![node, follows])?;
    let unwanted = sql!(
        "DELETE FROM relayed_runs WHERE node_id NOT IN (SELECT id FROM nodes WHERE follows = 1)"
    );
    tx.write(unwanted, &[])
}

pub fn tell(tx: &mut Tx<'_>, node: NodeId, ended: &[Ended]) -> Result<()> {
    let insert = sql!(
        "INSERT INTO relayed_runs (node_id, workspace_id, hook_id, run_id) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO NOTHING"
    );
    let rows = ended.iter().map(|it| params![node, it.0, it.1, it.2]);
    tx.write_each(insert, rows)
}

pub fn take(tx: &mut Tx<'_>, node: NodeId) -> Result<Vec<Ended>> {
    let delete =
        sql!("DELETE FROM relayed_runs WHERE node_id = ?1 RETURNING workspace_id, hook_id, run_id");
    tx.rows(delete, &params![node])
}
