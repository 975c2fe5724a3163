//! Named tokens. Only their hashes are stored.

use rehook_model::api::{Paging, Role};
use rehook_model::{Time, TokenId, WorkspaceId};

use crate::tx::sql;
use crate::value::{Row, params};
use crate::{Error, Result, Tx};

#[derive(Debug, Clone)]
pub struct TokenRow {
    pub id: TokenId,
    pub workspace: WorkspaceId,
    pub name: String,
    pub role: Role,
    pub revoked_at: Option<Time>,
}

macro_rules! select {
    () => {
        "SELECT id, workspace_id, name, role, revoked_at FROM tokens "
    };
}

fn read(row: &mut Row<'_>) -> Result<TokenRow> {
    Ok(TokenRow {
        id: row.get()?,
        workspace: row.get()?,
        name: row.get()?,
        role: Role::from_code(row.get()?)
            .ok_or_else(|| Error::Corrupt("a token has an unknown role".into()))?,
        revoked_at: row.get()?,
    })
}

pub fn add(tx: &mut Tx<'_>, token: &TokenRow, hash: &[u8]) -> Result<()> {
    let role = token.role.code();
    let insert =
        sql!("INSERT INTO tokens (id, workspace_id, name, role, hash) VALUES (?1, ?2, ?3, ?4, ?5)");
    let values = params![token.id, token.workspace, &token.name, role, hash];
    tx.write(insert, &values)
}

/// Returns the token with this hash, unless it has been revoked.
pub fn valid(tx: &mut Tx<'_>, hash: &[u8]) -> Result<Option<TokenRow>> {
    let one = sql!(select!(), "WHERE hash = ?1 AND revoked_at IS NULL");
    tx.first(one, &params![hash], read)
}

/// Takes the token's lock until the transaction ends.
pub fn lock(tx: &mut Tx<'_>, id: TokenId) -> Result<Option<TokenRow>> {
    let one = sql!(select!(), "WHERE id = ?1 /*pg FOR UPDATE */");
    tx.first(one, &params![id], read)
}

pub fn revoke(tx: &mut Tx<'_>, id: TokenId, now: Time) -> Result<()> {
    let revoke = sql!("UPDATE tokens SET revoked_at = ?2 WHERE id = ?1");
    tx.write(revoke, &params![id, now])
}

/// Lists tokens newest first, with one more than the limit if there is one.
pub fn list(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    page: Paging<TokenId>,
) -> Result<Vec<TokenRow>> {
    let some = sql!(
        select!(),
        "WHERE workspace_id = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3"
    );
    let before = page.before.unwrap_or(TokenId(i64::MAX));
    tx.all(some, &params![workspace, before, page.limit + 1], read)
}
