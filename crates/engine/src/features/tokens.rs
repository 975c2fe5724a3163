//! Making, listing and revoking named tokens.

use rehook_model::api::{NewToken, Page, Paging, Token, TokenRequest};
use rehook_model::{Problem, TokenId};
use rehook_store::tokens::{self, TokenRow};
use serde_json::json;

use crate::base::access::caller::TokenHash;
use crate::base::{CallerDb, Result, audit};

/// Lets people and secret scanners know a token when they see one.
const PREFIX: &str = "rhk_";
const LONGEST_NAME: usize = 100;

fn view(row: TokenRow, workspace: &str) -> Token {
    Token {
        id: row.id,
        name: row.name,
        workspace: workspace.to_owned(),
        role: row.role,
        created_at: row.id.created_at(),
        revoked_at: row.revoked_at,
    }
}

fn checked_name(name: &str) -> Result<String, Problem> {
    let name = name.trim();
    if !(1..=LONGEST_NAME).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(Problem::invalid(format!(
            "name: say who or what will use the token, in 1 to {LONGEST_NAME} characters on one line"
        )));
    }
    Ok(name.to_owned())
}

pub struct Tokens {
    pub(crate) db: CallerDb,
}

impl Tokens {
    pub async fn create(&self, request: TokenRequest) -> Result<NewToken> {
        let name = checked_name(&request.name)?;
        let token = format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()));
        let hash = TokenHash::of(&token);
        let about = self.db.write(move |tx, caller| {
            let catalog = tx.catalog()?;
            let workspace = caller.find(&catalog, request.workspace.as_deref())?;
            let row = TokenRow {
                id: tx.new_id(),
                workspace: workspace.id,
                name,
                role: request.role,
                revoked_at: None,
            };
            tokens::add(tx, &row, &hash.0)?;
            let details = json!({ "name": row.name, "role": row.role });
            let inside = caller.within(workspace);
            audit(tx, &inside, "token.create", row.id, details)?;
            Ok(view(row, &workspace.name))
        });
        let about = about.await?;
        Ok(NewToken { token, about })
    }

    pub async fn list(&self, page: Paging<TokenId>) -> Result<Page<Token>> {
        let read = self.db.read(move |tx, caller| {
            let rows = tokens::list(tx, caller.workspace, page)?.into_iter();
            let tokens = rows.map(|row| view(row, &caller.workspace_name));
            Ok(Page::cut(tokens.collect(), page.limit, |token| token.id))
        });
        read.await
    }

    /// Revoking a token again changes nothing.
    pub async fn revoke(&self, id: &str) -> Result<Token> {
        // What was given may be the token itself, so the error does not quote it.
        let missing = || {
            Problem::not_found("token with this id; `rehook token list` shows the ids, as tok_…")
        };
        let id = id.parse().map_err(|_| missing())?;
        let written = self.db.write(move |tx, caller| {
            let found = tokens::lock(tx, id)?.filter(|row| caller.reaches(row.workspace));
            let mut row = found.ok_or_else(missing)?;
            let catalog = tx.catalog()?;
            let workspace = catalog.workspace(row.workspace)?;
            if row.revoked_at.is_none() {
                let now = *row.revoked_at.insert(tx.now());
                tokens::revoke(tx, id, now)?;
                let details = json!({ "name": row.name });
                audit(tx, &caller.within(workspace), "token.revoke", id, details)?;
            }
            Ok(view(row, &workspace.name))
        });
        written.await
    }
}
