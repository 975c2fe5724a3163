//! Sources as the API shows, makes, changes and removes them.

use rehook_model::SourceId;
use rehook_model::api::{self, Page};
use rehook_model::config::{Edit, Keys, ProviderKind, Verb, check_name, in_body};
use rehook_store::catalog::{self, SourceRow};
use rehook_store::{Tx, accounts, quarantine};
use serde_json::json;

use super::change::{Change, change_catalog, check_owner};
use super::checks::check_source;
use super::edit::{audit_entry, changed_keys, existing, switch_action};
use super::trust;
use crate::base::{Caller, CallerDb, Catalog, Result, Source, Transaction, audit};
use crate::features::poller::state::poller_status;
use crate::features::reconcile::schedule;

fn source_view(tx: &mut Tx<'_>, catalog: &Catalog, source: &Source) -> Result<api::Source> {
    let workspace = catalog.workspace(source.row.workspace)?;
    let is_poller = source.config.provider == ProviderKind::Poller;
    let mut settings = source.config.shown();
    settings.retain(|key, _| key != "provider" && key != "unsigned");
    Ok(api::Source {
        settings,
        version: source.row.version,
        enabled: source.row.enabled,
        path: (!is_poller).then(|| source.path(workspace)),
        name: source.row.name.clone(),
        provider: source.config.provider,
        from_files: source.row.from_files,
        unsigned: source.config.unsigned,
        quarantined: quarantine::totals(tx, source.row.id)?.count,
        poller: is_poller.then(|| poller_status(tx, source)).transpose()?,
        complete_through: schedule::complete_through(tx, catalog, source)?,
    })
}

fn save_source(
    tx: &mut Transaction<'_>,
    old: &Catalog,
    caller: &Caller,
    name: &str,
    edit: Edit,
) -> Result<SourceId> {
    let before = old.any_source_named(caller.workspace, name).ok();
    let live = before.filter(|it| !it.row.deleted);
    if let Some(live) = live {
        check_owner("source", name, live.row.from_files, false)?;
    }
    let stored = live.map(|it| &*it.config);
    let config = edit.source(stored)?;
    check_source(&config).map_err(in_body)?;
    let mut change = Change::new(tx.now(), old, caller, false)?;
    let saved = change.save_source(tx, name, &config)?;
    trust::note(tx, old, caller, (stored, &config))?;
    let version = before.map(|it| it.row.version);
    if let Some((verb, details)) = audit_entry(saved, version, changed_keys(stored, &config)) {
        audit(tx, caller, &format!("source.{verb}"), name, details)?;
    }
    Ok(before.map_or(SourceId(change.last_source), |it| it.row.id))
}

/// Reads the row afresh, as the source may have been saved earlier in this transaction.
fn switch(tx: &mut Transaction<'_>, caller: &Caller, id: SourceId, enabled: bool) -> Result<()> {
    let row = catalog::sources(tx, Some(id))?.pop();
    let Some(row) = row.filter(|row| row.enabled != enabled) else {
        return Ok(());
    };
    let action = switch_action("source", enabled);
    audit(tx, caller, &action, &row.name, json!({}))?;
    Ok(catalog::save_source(tx, &SourceRow { enabled, ..row })?)
}

pub struct Sources {
    pub(crate) db: CallerDb,
}

impl Sources {
    /// Unlike [`list`](Self::list), it reads nothing about their accounts.
    pub async fn names(&self) -> Result<Vec<String>> {
        let catalog = self.db.catalog().await?;
        let all = catalog.sources_of(catalog.workspace(self.db.workspace())?);
        let live = all.filter(|source| !source.row.deleted);
        Ok(live.map(|source| source.row.name.clone()).collect())
    }

    pub async fn list(&self) -> Result<Page<api::Source>> {
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let workspace = catalog.workspace(caller.workspace)?;
            let sources = catalog.sources_of(workspace).filter(|it| !it.row.deleted);
            let views = sources.map(|source| source_view(tx, &catalog, source));
            Ok(Page::whole(views.collect::<Result<_>>()?))
        });
        read.await
    }

    pub async fn get(&self, name: &str) -> Result<api::Source> {
        let name = name.to_owned();
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            source_view(tx, &catalog, catalog.source_named(caller.workspace, &name)?)
        });
        read.await
    }

    pub async fn edit(&self, name: &str, verb: Verb, body: Keys) -> Result<api::Source> {
        let mut edit = Edit::new(verb, name, body)?;
        let enabled = edit.take("enabled")?;
        let source = name.to_owned();
        change_catalog(&self.db, move |tx, caller, old| {
            let live = existing(old.source_named(caller.workspace, &source), verb)?;
            check_name(&source)?;
            edit.check_version(live.map(|it| it.row.version))?;
            let id = match live.filter(|_| edit.changes_nothing()) {
                Some(live) => live.row.id,
                None => save_source(tx, old, caller, &source, edit)?,
            };
            enabled.map_or(Ok(()), |enabled| switch(tx, caller, id, enabled))
        })
        .await?;
        self.get(name).await
    }

    /// Gives the source as it was. Its events stay, and its accounts lose their credentials.
    pub async fn delete(&self, name: &str) -> Result<api::Source> {
        let before = self.get(name).await?;
        let name = name.to_owned();
        change_catalog(&self.db, move |tx, caller, old| {
            let source = old.source_named(caller.workspace, &name)?;
            Change::new(tx.now(), old, caller, false)?.remove_source(tx, source)?;
            for account in old.added.names(source) {
                accounts::set_config(tx, source.row.id, account, None)?;
            }
            audit(tx, caller, "source.delete", name, json!({}))
        })
        .await?;
        Ok(before)
    }
}
