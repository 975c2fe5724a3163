//! A source's settings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AuthConfig, ConfigError, ReconcileConfig, http_url};
use crate::named::named_enum;
use crate::{Period, Secret};

named_enum! {
    #[derive(Default)]
    ProviderKind, "a provider" {
        #[default]
        Shopify = 0 "shopify",
        Stripe = 1 "stripe",
        Github = 2 "github",
        Standard = 3 "standard",
        Slack = 4 "slack",
        Generic = 5 "generic",
        Poller = 6 "poller",
    }
}

// These matches list every provider, so that adding one is a compile error until it is handled here.
impl ProviderKind {
    /// Whether Rehook can call the provider's API, which reconciliation requires.
    pub fn has_api(self) -> bool {
        match self {
            Self::Shopify | Self::Stripe | Self::Github => true,
            Self::Standard | Self::Slack | Self::Generic | Self::Poller => false,
        }
    }

    fn signs_timestamp(self) -> bool {
        match self {
            Self::Stripe | Self::Standard | Self::Slack | Self::Generic => true,
            Self::Shopify | Self::Github | Self::Poller => false,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceConfig {
    pub provider: ProviderKind,
    /// Any one verifies; the first signs.
    #[serde(default)]
    pub secrets: Vec<Secret>,
    /// Accepts deliveries with no check.
    #[serde(default)]
    pub unsigned: bool,
    #[serde(default)]
    pub accounts: BTreeMap<String, AccountConfig>,
    /// Credentials for every account that has none of its own.
    pub api: Option<AccountConfig>,
    /// Turns scheduled reconciliation on.
    pub reconcile: Option<ReconcileConfig>,
    /// Shopify: the topics that are subscribed through the Admin API. They are made again if they vanish.
    #[serde(default)]
    pub subscriptions: Vec<String>,
    /// How far a signed timestamp may be from the time of arrival; default 5m.
    pub tolerance: Option<Period>,

    /// `generic`: how the sender proves who it is.
    pub auth: Option<AuthConfig>,
    /// `generic`: where the account is.
    pub account: Option<String>,
    /// `generic`: where the time of the event is.
    pub time: Option<String>,

    /// `generic` and `poller`: where the id is.
    pub id: Option<String>,
    /// `generic` and `poller`: where the type is.
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    /// `generic` and `poller`: where the resource's id is.
    pub resource: Option<String>,

    /// `poller`: the address to ask, with `{cursor}` and perhaps `{next}` in it.
    pub url: Option<Secret>,
    /// `poller`: the time between polls; default 1m.
    pub every: Option<Period>,
    /// `poller`: sent with each request.
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    /// `poller`: where the array of items is; by default the reply itself.
    pub items: Option<String>,
    /// `poller`: where an item has the value that `{cursor}` is set to.
    pub cursor: Option<String>,
    /// `poller`: where an item has what changes when it does; by default its cursor.
    // In the API, `version` means the source's own version number, so this key has another name there.
    #[serde(rename = "itemVersion", alias = "version")]
    pub version: Option<String>,
    /// `poller`: where the reply has its next page's URL or token, or `link` for the Link header.
    pub next: Option<String>,
    /// `poller`: `now` to emit nothing that the first poll finds, or the first cursor.
    pub start: Option<String>,
    /// `poller`: one event for each poll, holding the array of new items.
    #[serde(default)]
    pub bulk: bool,
}

/// How to call the provider's API for one account.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccountConfig {
    #[serde(alias = "access_token")]
    pub access_token: Option<Secret>,
    #[serde(alias = "client_id")]
    pub client_id: Option<String>,
    #[serde(alias = "client_secret")]
    pub client_secret: Option<Secret>,
    /// An RSA key in PEM.
    #[serde(alias = "private_key")]
    pub private_key: Option<Secret>,
    #[serde(alias = "key_id")]
    pub key_id: Option<String>,
    #[serde(alias = "base_url")]
    pub base_url: Option<String>,
    #[serde(alias = "api_version")]
    pub api_version: Option<String>,
}

impl SourceConfig {
    /// Checks the rules that apply to every provider.
    pub fn check(&self) -> Result<(), ConfigError> {
        self.check_keys()?;
        let is_blank = |secret: &Secret| secret.expose().trim().is_empty();
        if self.secrets.iter().any(is_blank) {
            return Err(ConfigError::at(
                "secrets",
                "a secret is empty, so anyone could sign with it; set it",
            ));
        }
        match (self.secrets.is_empty(), self.unsigned) {
            (true, false) if self.provider != ProviderKind::Poller => {
                let remedy = "add secrets = [\"${NAME}\"] with the provider's signing secret, or unsigned = true to accept anyone's deliveries";
                return Err(ConfigError::at("secrets", remedy));
            }
            (false, true) => {
                return Err(ConfigError::at(
                    "unsigned",
                    "the source has secrets; remove them or this key",
                ));
            }
            _ => {}
        }
        for (name, account) in &self.accounts {
            account
                .check()
                .map_err(|error| error.within(&["accounts", name]))?;
        }
        self.api
            .iter()
            .try_for_each(|api| api.check().map_err(|error| error.within(&["api"])))
    }

    /// Refuses a key that the provider would ignore, because whoever set it expects it to have an effect.
    fn check_keys(&self) -> Result<(), ConfigError> {
        use ProviderKind::{Generic, Poller, Shopify};
        let provider = self.provider;
        let is_generic = provider == Generic;
        let is_poller = provider == Poller;
        let is_shopify = provider == Shopify;
        let has_api = provider.has_api();
        let has_field_paths = is_generic || is_poller;
        let keys = [
            ("secrets", !self.secrets.is_empty(), !is_poller),
            ("unsigned", self.unsigned, !is_poller),
            ("api", self.api.is_some(), has_api),
            ("reconcile", self.reconcile.is_some(), has_api),
            ("subscriptions", !self.subscriptions.is_empty(), is_shopify),
            (
                "tolerance",
                self.tolerance.is_some(),
                provider.signs_timestamp(),
            ),
            ("auth", self.auth.is_some(), is_generic),
            ("account", self.account.is_some(), is_generic),
            ("time", self.time.is_some(), is_generic),
            ("id", self.id.is_some(), has_field_paths),
            ("type", self.event_type.is_some(), has_field_paths),
            ("resource", self.resource.is_some(), has_field_paths),
            ("url", self.url.is_some(), is_poller),
            ("every", self.every.is_some(), is_poller),
            ("headers", !self.headers.is_empty(), is_poller),
            ("items", self.items.is_some(), is_poller),
            ("cursor", self.cursor.is_some(), is_poller),
            ("version", self.version.is_some(), is_poller),
            ("next", self.next.is_some(), is_poller),
            ("start", self.start.is_some(), is_poller),
            ("bulk", self.bulk, is_poller),
        ];
        if let Some((key, ..)) = keys.iter().find(|(_, is_set, is_used)| *is_set && !is_used) {
            let remedy = format!("a {provider} source does not use this key; remove it");
            return Err(ConfigError::at(key, remedy));
        }
        if let Some(auth) = &self.auth
            && let Some(key) = auth.unused_key()
        {
            let scheme = auth.scheme;
            let remedy = format!("the {scheme} scheme does not use this key; remove it");
            return Err(ConfigError::at(key, remedy).within(&["auth"]));
        }
        Ok(())
    }

    /// Returns the source's account if it has exactly one. An event that names no account belongs to it.
    pub fn only_account(&self) -> Option<&str> {
        let first = self.accounts.keys().next()?;
        (self.accounts.len() == 1).then_some(first.as_str())
    }
}

impl AccountConfig {
    pub fn has_credentials(&self) -> bool {
        self.access_token.is_some() || self.client_id.is_some()
    }

    pub fn check(&self) -> Result<(), ConfigError> {
        if let Some(url) = &self.base_url {
            http_url("base_url", url)?;
        }
        let access_token = self.access_token.as_ref().map(Secret::expose);
        let client_secret = self.client_secret.as_ref().map(Secret::expose);
        let lines = [
            ("access_token", access_token),
            ("client_id", self.client_id.as_deref()),
            ("client_secret", client_secret),
            ("key_id", self.key_id.as_deref()),
        ];
        for (key, text) in lines {
            if text.is_some_and(|it| it.trim().is_empty()) {
                return Err(ConfigError::at(key, "it is empty; set it, or leave it out"));
            }
            if text.is_some_and(|it| it.contains(char::is_control)) {
                let remedy = "it has a line break or another control character in it; remove that";
                return Err(ConfigError::at(key, remedy));
            }
        }
        let given = [
            self.access_token.is_some(),
            self.client_id.is_some(),
            self.client_secret.is_some(),
            self.private_key.is_some(),
            self.key_id.is_some(),
        ];
        match given {
            [_, false, false, false, false]
            | [false, true, true, false, false]
            | [false, true, false, true, true] => Ok(()),
            _ => Err(ConfigError::at(
                "client_id",
                "give one of: access_token; client_id and client_secret; client_id, private_key and key_id",
            )),
        }
    }
}
