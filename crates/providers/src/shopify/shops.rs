//! Finds the address and the credentials for each shop of a source.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rehook_model::config::SourceConfig;
use rehook_model::journal::Failure;

use super::Admin;

/// The shop in a delivery's header is not signed, so credentials go only to Shopify's own domain.
pub(super) fn is_shop_domain(name: &str) -> bool {
    let is_allowed = |c: u8| c.is_ascii_alphanumeric() || c == b'-';
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(is_allowed);
    name.strip_suffix(".myshopify.com").is_some_and(is_label)
}

/// The clients of one source's shops.
#[derive(Default)]
pub struct Shops(Mutex<HashMap<String, Arc<Admin>>>);

impl Shops {
    pub fn get(&self, source: &SourceConfig, account: Option<&str>) -> Result<Arc<Admin>, Failure> {
        let unusable = |message: String| Failure::refused("shopify_not_configured", message);
        let shop = account
            .or(source.only_account())
            .ok_or_else(|| unusable("the event names no shop".into()))?;
        if let Some(admin) = self.0.lock().get(shop) {
            return Ok(admin.clone());
        }
        let mut accounts = source.accounts.iter();
        let own = accounts.find_map(|(name, own)| name.eq_ignore_ascii_case(shop).then_some(own));
        let settings = || own.into_iter().chain(&source.api);
        let Some(credentials) = settings().find(|it| it.has_credentials()).cloned() else {
            let remedy = format!("add access_token under the source's [accounts.\"{shop}\"]");
            let message = format!("there are no credentials for {shop}; {remedy}");
            return Err(unusable(message));
        };
        let base = settings()
            .find_map(|it| it.base_url.clone())
            .unwrap_or_else(|| "https://{shop}".to_owned());
        let base = (is_shop_domain(shop) || !base.contains("{shop}"))
            .then(|| base.replace("{shop}", shop));
        let base = base.ok_or_else(|| unusable(format!("{shop} is not a myshopify.com domain")))?;
        let version = settings().find_map(|it| it.api_version.as_deref());
        let admin = Admin::new(&base, version.unwrap_or(super::API_VERSION), credentials);
        let mut clients = self.0.lock();
        let client = clients.entry(shop.to_owned());
        Ok(client.or_insert_with(|| Arc::new(admin)).clone())
    }
}
