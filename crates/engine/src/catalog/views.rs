//! Hooks and sources as the API shows them, and the on/off switch.

use std::sync::Arc;

use rehook_egress::public_form;
use rehook_model::api::{self, Page};
use rehook_model::config::ProviderKind;
use rehook_model::{Problem, WorkspaceId};
use rehook_store::catalog::{self, HookRow};
use rehook_store::{Tx, quarantine};

use super::{Catalog, Hook, Source, Workspace};
use crate::{Caller, Engine, Result, poller};

fn hook_view(hook: &Hook) -> api::Hook {
    let config = hook.config.clone();
    api::Hook {
        name: hook.row.name.clone(),
        version: hook.row.version,
        enabled: hook.is_enabled(),
        from_files: hook.row.from_files,
        source: config.source,
        topics: config.topics,
        script: config.script,
        code: None,
        forward: hook.forward.as_ref().map(public_form),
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

fn source_view(tx: &mut Tx<'_>, workspace: &Workspace, source: &Source) -> Result<api::Source> {
    let (name, is_poller) = (
        source.row.name.clone(),
        source.config.provider == ProviderKind::Poller,
    );
    Ok(api::Source {
        path: (!is_poller).then(|| match workspace.id {
            WorkspaceId::DEFAULT => format!("/in/{name}"),
            _ => format!("/in/{}/{name}", workspace.name),
        }),
        name,
        provider: source.config.provider,
        from_files: source.row.from_files,
        unsigned: source.config.unsigned,
        quarantined: quarantine::totals(tx, source.row.id)?.count,
        poller: is_poller.then(|| poller::status(tx, source)).transpose()?,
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

    pub async fn hook(&self, caller: &Caller, name: &str) -> Result<api::Hook> {
        let hook = self
            .fresh_catalog()
            .await?
            .hook_named(caller.workspace, name)?
            .clone();
        let program = self.program(hook.id(), hook.row.version).await?;
        let code = program
            .and_then(|mut program| program.modules.remove(&program.entry))
            .map(|module| module.source);
        Ok(api::Hook {
            code,
            ..hook_view(&hook)
        })
    }

    /// While a hook is off, its new events are kept as `unprocessed`, and its queued runs wait.
    pub async fn switch_hook(
        &self,
        caller: &Caller,
        name: &str,
        enabled: bool,
    ) -> Result<api::Hook> {
        let (who, hook) = (caller.clone(), name.to_owned());
        self.change_catalog(move |core, tx, old| {
            let row = old.hook_named(who.workspace, &hook)?.row.clone();
            catalog::save_hook(
                tx,
                &HookRow {
                    switched: Some(enabled),
                    ..row
                },
            )?;
            core.audit(
                tx,
                &who,
                if enabled {
                    "hook.enable"
                } else {
                    "hook.disable"
                },
                hook,
                serde_json::json!({}),
            )
        })
        .await?;
        self.hook(caller, name).await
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
                    .map(|source| source_view(tx, workspace, source))
                    .collect::<Result<_>>()?,
            ))
        })
        .await
    }

    pub async fn source(&self, caller: &Caller, name: &str) -> Result<api::Source> {
        let (workspace, name) = (caller.workspace, name.to_owned());
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            source_view(
                tx,
                catalog.workspace(workspace)?,
                catalog.source_named(workspace, &name)?,
            )
        })
        .await
    }

    pub async fn accounts(&self, caller: &Caller, name: &str) -> Result<Page<api::Account>> {
        let source = self
            .fresh_catalog()
            .await?
            .source_named(caller.workspace, name)?
            .clone();
        let id = source.row.id;
        let seen = self
            .core
            .store
            .read(move |tx| catalog::accounts(tx, id))
            .await?;
        let view = |(name, first_seen_at): (String, _)| {
            let mut settings = source
                .config
                .accounts
                .get(&name)
                .into_iter()
                .chain(&source.config.api);
            api::Account {
                has_credentials: settings.any(|it| it.has_credentials()),
                name,
                first_seen_at,
            }
        };
        Ok(Page::whole(seen.into_iter().map(view).collect()))
    }

    pub async fn account(&self, caller: &Caller, source: &str, name: &str) -> Result<api::Account> {
        let found = self
            .accounts(caller, source)
            .await?
            .items
            .into_iter()
            .find(|it| it.name.eq_ignore_ascii_case(name));
        Ok(found.ok_or_else(|| Problem::not_found(format!("account named {name:?}")))?)
    }
}
