//! Which destinations in settings need pass no guard: those that the instance's admin has given the default workspace.
//!
//! Trust goes with the destination, not with the hook. So a deploy by a named token keeps what worked, and opens nothing new.

use std::collections::BTreeSet;
use std::sync::Arc;

use rehook_egress::{Trusted, destination};
use rehook_model::WorkspaceId;
use rehook_model::config::{AccountConfig, HookConfig, Project, SourceConfig};
use rehook_store::catalog;
use url::Url;

use crate::base::mail::Mailer;
use crate::base::{Caller, Catalog, Result, Transaction, Workspace};

/// Settings that say where to send.
pub(super) trait Outbound {
    fn destinations(&self) -> BTreeSet<String>;
}

fn of_url(url: &str) -> Option<String> {
    let found = destination(&Url::parse(url).ok()?);
    Some(found.replace("{shop}", "*.myshopify.com"))
}

impl Outbound for HookConfig {
    fn destinations(&self) -> BTreeSet<String> {
        let urls = self.forward.iter();
        urls.filter_map(|url| of_url(url.expose())).collect()
    }
}

impl Outbound for AccountConfig {
    fn destinations(&self) -> BTreeSet<String> {
        self.base_url.iter().filter_map(|url| of_url(url)).collect()
    }
}

impl Outbound for SourceConfig {
    fn destinations(&self) -> BTreeSet<String> {
        let polled = self.url.iter().filter_map(|url| of_url(url.expose()));
        let accounts = self.accounts.values().chain(&self.api);
        let apis = accounts.flat_map(Outbound::destinations);
        polled.chain(apis).collect()
    }
}

impl Outbound for Project {
    fn destinations(&self) -> BTreeSet<String> {
        let mailers = self.email.iter().filter_map(|it| Mailer::new(it).ok());
        let urls = self.alerts.url.iter();
        let alerts = urls.filter_map(|url| of_url(url.expose()));
        (mailers.map(|it| it.destination()).chain(alerts))
            .chain(self.sources.values().flat_map(Outbound::destinations))
            .chain(self.hooks.values().flat_map(Outbound::destinations))
            .collect()
    }
}

/// What is trusted once `caller` has put `new` in the place of `old`.
///
/// What `old` had already is left out: changing another key of a hook does not vouch for its address.
pub(super) fn after<T: Outbound>(
    workspace: &Workspace,
    caller: &Caller,
    old: Option<&T>,
    new: &T,
) -> Trusted {
    let mut trusted = workspace.settings.trusted.clone();
    if caller.is_instance_admin() && workspace.id == WorkspaceId::DEFAULT {
        let old = old.map(T::destinations).unwrap_or_default();
        Arc::make_mut(&mut trusted).extend(&new.destinations() - &old);
    }
    trusted
}

/// Stores [`after`], for a change through the API.
pub(super) fn note<T: Outbound>(
    tx: &mut Transaction<'_>,
    catalog: &Catalog,
    caller: &Caller,
    (old, new): (Option<&T>, &T),
) -> Result<()> {
    let workspace = catalog.workspace(caller.workspace)?;
    let trusted = after(workspace, caller, old, new);
    if trusted == workspace.settings.trusted {
        return Ok(());
    }
    let mut row = catalog::workspace(tx, workspace.id)?;
    let mut settings = workspace.settings.clone();
    settings.trusted = trusted;
    row.settings = Some(tx.node.vault.seal(&settings)?);
    Ok(catalog::save_workspace(tx, &row)?)
}
