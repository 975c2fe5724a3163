//! Hooks and sources as the API shows them.

use std::sync::Arc;

use rehook_model::api::{self, Page};
use rehook_model::config::ProviderKind;
use rehook_store::{Tx, quarantine};

use super::{Catalog, Hook, Source};
use crate::{Caller, Engine, Result, poller, reconcile};

fn hook_view(hook: &Hook) -> api::Hook {
    let (config, shown) = (hook.config.clone(), hook.config.shown());
    let hidden = |key| Some(shown.get(key)?.as_str()?.to_owned());
    api::Hook {
        name: hook.row.name.clone(),
        version: hook.row.version,
        enabled: hook.is_enabled(),
        from_files: hook.row.from_files,
        removed: hook.row.deleted,
        source: config.source,
        topics: config.topics,
        script: config.script,
        code: None,
        forward: hidden("forward"),
        signing_secret: hidden("signingSecret"),
        env: config.env,
        secrets: config.secrets.into_keys().collect(),
        concurrency: config.concurrency,
        timeout: config.timeout,
        memory: config.memory,
        ordered: config.ordered,
        safe_to_rerun: config.safe_to_rerun,
        rate_limit_handling: config.rate_limit_handling,
        skip_superseded: config.skip_superseded,
        retry: config.retry,
        rate: config.rate,
    }
}

fn source_view(tx: &mut Tx<'_>, catalog: &Catalog, source: &Source) -> Result<api::Source> {
    let workspace = catalog.workspace(source.row.workspace)?;
    let (name, is_poller) = (
        source.row.name.clone(),
        source.config.provider == ProviderKind::Poller,
    );
    let mut settings = source.config.shown();
    settings.retain(|key, _| key != "provider" && key != "unsigned");
    Ok(api::Source {
        settings,
        version: source.row.version,
        enabled: source.row.enabled,
        path: (!is_poller).then(|| source.path(workspace)),
        name,
        provider: source.config.provider,
        from_files: source.row.from_files,
        unsigned: source.config.unsigned,
        quarantined: quarantine::totals(tx, source.row.id)?.count,
        poller: is_poller.then(|| poller::status(tx, source)).transpose()?,
        complete_through: reconcile::complete_through(tx, catalog, source)?,
    })
}

impl Engine {
    pub(crate) async fn fresh_catalog(&self) -> Result<Arc<Catalog>> {
        self.read(|core, tx| Ok(core.fresh_catalog(tx)?)).await
    }

    pub async fn hooks(&self, caller: &Caller) -> Result<Page<api::Hook>> {
        let catalog = self.fresh_catalog().await?;
        let hooks = catalog
            .hooks_of(catalog.workspace(caller.workspace)?)
            .filter(|hook| !hook.row.deleted);
        Ok(Page::whole(hooks.map(|hook| hook_view(hook)).collect()))
    }

    /// The first `limit`, which is far cheaper than [`hooks`](Self::hooks) when there are many.
    pub async fn hook_names(&self, caller: &Caller, limit: usize) -> Result<Vec<String>> {
        let catalog = self.fresh_catalog().await?;
        let hooks = catalog
            .hooks_of(catalog.workspace(caller.workspace)?)
            .filter(|hook| !hook.row.deleted);
        Ok(hooks.take(limit).map(|it| it.row.name.clone()).collect())
    }

    pub async fn hook(&self, caller: &Caller, name: &str) -> Result<api::Hook> {
        let hook = self
            .fresh_catalog()
            .await?
            .hook_named(caller.workspace, name)?
            .clone();
        let code = self.code(hook.id(), hook.row.version).await?;
        Ok(api::Hook {
            code,
            ..hook_view(&hook)
        })
    }

    /// Without its code, and even if it has been removed, as its runs and versions can still be read.
    pub async fn any_hook(&self, caller: &Caller, name: &str) -> Result<api::Hook> {
        let catalog = self.fresh_catalog().await?;
        Ok(hook_view(catalog.any_hook_named(caller.workspace, name)?))
    }

    /// Unlike [`Engine::sources`], it reads nothing about their accounts.
    pub async fn source_names(&self, caller: &Caller) -> Result<Vec<String>> {
        let catalog = self.fresh_catalog().await?;
        let all = catalog.sources_of(catalog.workspace(caller.workspace)?);
        let live = all.filter(|source| !source.row.deleted);
        Ok(live.map(|source| source.row.name.clone()).collect())
    }

    pub async fn sources(&self, caller: &Caller) -> Result<Page<api::Source>> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            let workspace = catalog.workspace(workspace)?;
            let sources = catalog
                .sources_of(workspace)
                .filter(|source| !source.row.deleted);
            Ok(Page::whole(
                sources
                    .map(|source| source_view(tx, &catalog, source))
                    .collect::<Result<_>>()?,
            ))
        })
        .await
    }

    pub async fn source(&self, caller: &Caller, name: &str) -> Result<api::Source> {
        let (workspace, name) = (caller.workspace, name.to_owned());
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            source_view(tx, &catalog, catalog.source_named(workspace, &name)?)
        })
        .await
    }
}
