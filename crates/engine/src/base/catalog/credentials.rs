//! How each account's provider is called.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rehook_model::SourceId;
use rehook_model::config::{AccountConfig, SourceConfig};
use rehook_providers::shopify::Shops;

use super::parts::Source;
use crate::base::vault::Vault;

/// A source's settings as one account sees them, and the clients that were made from those.
#[derive(Clone)]
pub(crate) struct Credentials {
    pub config: Arc<SourceConfig>,
    pub shops: Arc<Shops>,
}

/// An account that was given its settings through the API.
pub(crate) struct Added {
    source_version: i64,
    sealed: Vec<u8>,
    pub credentials: Credentials,
}

impl Added {
    fn new(source: &Source, name: &str, sealed: Vec<u8>, config: AccountConfig) -> Arc<Self> {
        Arc::new(Self {
            source_version: source.row.version,
            sealed,
            credentials: Credentials {
                config: Arc::new(with_only(&source.config, name, config)),
                shops: Arc::default(),
            },
        })
    }
}

pub(crate) fn with_only(source: &SourceConfig, name: &str, account: AccountConfig) -> SourceConfig {
    SourceConfig {
        accounts: BTreeMap::from([(name.to_owned(), account)]),
        ..source.clone()
    }
}

type ByName = HashMap<Arc<str>, Arc<Added>>;

/// Shared between catalogs, so that adding one account costs the others no token or budget.
#[derive(Clone, Default)]
pub(crate) struct AddedAccounts(HashMap<SourceId, Arc<ByName>>);

impl AddedAccounts {
    pub fn get(&self, source: &Source, name: &str) -> Option<&Arc<Added>> {
        self.0.get(&source.row.id)?.get(name)
    }

    pub fn names(&self, source: &Source) -> impl Iterator<Item = &str> {
        let all = self.0.get(&source.row.id).into_iter();
        all.flat_map(|all| all.keys()).map(|name| &**name)
    }

    pub fn count(&self, source: &Source) -> usize {
        self.0.get(&source.row.id).map_or(0, |all| all.len())
    }

    /// With nothing `sealed`, removes it.
    pub fn set(
        &mut self,
        source: &Source,
        name: &str,
        sealed: Option<Vec<u8>>,
        vault: &Vault,
        old: &Self,
    ) -> rehook_store::Result<()> {
        let all = Arc::make_mut(self.0.entry(source.row.id).or_default());
        let Some(sealed) = sealed else {
            all.remove(name);
            return Ok(());
        };
        let added = match old.get(source, name) {
            Some(it) if it.source_version == source.row.version && it.sealed == sealed => {
                it.clone()
            }
            _ => {
                let config = vault.open(&sealed)?;
                Added::new(source, name, sealed, config)
            }
        };
        all.insert(name.into(), added);
        Ok(())
    }

    /// Gives a source's accounts its new settings.
    pub fn follow(&mut self, source: &Source) {
        let all = self.0.get_mut(&source.row.id).map(Arc::make_mut);
        for (name, added) in all.into_iter().flatten() {
            if added.source_version != source.row.version
                && let Some(config) = added.credentials.config.accounts.get(&**name)
            {
                *added = Added::new(source, name, added.sealed.clone(), config.clone());
            }
        }
    }
}
