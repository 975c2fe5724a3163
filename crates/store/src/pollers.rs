//! Where each poller has got to, and which node is polling.

use rehook_model::{NodeId, SourceId};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

#[derive(Debug, Clone, Default)]
pub struct PollerRow<State> {
    /// The node that is polling, if it is alive.
    pub node: Option<NodeId>,
    pub epoch: i64,
    pub state: State,
}

pub fn get<State: DeserializeOwned + Default>(
    tx: &mut Tx<'_>,
    source: SourceId,
) -> Result<PollerRow<State>> {
    let one = sql!(
        "SELECT (SELECT id FROM nodes WHERE id = node_id), epoch, state FROM pollers WHERE source_id = ?1"
    );
    let found = tx.first(one, &params![source], |row| {
        Ok(PollerRow {
            node: row.get()?,
            epoch: row.get()?,
            state: row.json()?,
        })
    })?;
    Ok(found.unwrap_or_default())
}

/// Stores `row` if the stored epoch is still `expected`, and gives whether it was.
pub fn save_if_epoch<State: Serialize>(
    tx: &mut Tx<'_>,
    source: SourceId,
    expected: i64,
    row: &PollerRow<State>,
) -> Result<bool> {
    let state = serde_json::to_string(&row.state)?;
    let saved = tx.execute(
        sql!(
            "INSERT INTO pollers (source_id, node_id, epoch, state) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (source_id) DO UPDATE
             SET node_id = excluded.node_id, epoch = excluded.epoch, state = excluded.state
             WHERE pollers.epoch = ?5"
        ),
        &params![source, row.node, row.epoch, &state, expected],
    )?;
    Ok(saved > 0)
}
