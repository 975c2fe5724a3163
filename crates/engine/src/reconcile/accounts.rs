//! Finding some of a source's accounts, of which there may be tens of thousands.

use rehook_model::api::{Account, Page};
use rehook_store::accounts;

use crate::{Caller, Engine, Error, Result};

impl Engine {
    /// Those whose names have `part` in them, in order, from the one that follows `after`.
    pub async fn find_accounts(
        &self,
        caller: &Caller,
        source: &str,
        part: &str,
        after: &str,
        limit: usize,
    ) -> Result<Page<Account>> {
        let (workspace, name) = (caller.workspace, source.to_owned());
        let (part, after) = (part.trim().to_lowercase(), after.to_owned());
        let names = self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            let source = catalog.source_named(workspace, &name)?.row.id;
            Ok(accounts::names(tx, source, &part, &after, limit + 1)?)
        });
        let names = Page::cut(names.await?, limit, String::clone);
        let mut items = Vec::new();
        for name in &names.items {
            match self.account(caller, source, name).await {
                // It has been forgotten meanwhile.
                Err(Error::Problem(problem)) if problem.status == 404 => {}
                found => items.push(found?),
            }
        }
        Ok(Page {
            items,
            next_cursor: names.next_cursor,
        })
    }
}
