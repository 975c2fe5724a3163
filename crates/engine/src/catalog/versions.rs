//! The earlier versions of hooks and sources, removed ones included.

use rehook_model::Problem;
use rehook_model::api::{Page, Paging, Version};
use rehook_model::config::Keys;
use rehook_store::catalog::{Part, history};

use crate::{Caller, Engine, Result};

impl Engine {
    async fn hook_part(&self, caller: &Caller, name: &str) -> Result<Part> {
        let catalog = self.fresh_catalog().await?;
        Ok(Part::Hook(
            catalog.any_hook_named(caller.workspace, name)?.id(),
        ))
    }

    async fn source_part(&self, caller: &Caller, name: &str) -> Result<Part> {
        let catalog = self.fresh_catalog().await?;
        Ok(Part::Source(
            catalog.any_source_named(caller.workspace, name)?.row.id,
        ))
    }

    async fn versions(&self, of: Part, page: Paging<i64>) -> Result<Page<Version>> {
        let all = self.read(move |_, tx| Ok(history::list(tx, &of, page)?));
        Ok(Page::cut(all.await?, page.limit, |it| it.version))
    }

    async fn version(&self, of: Part, text: &str) -> Result<Version> {
        let missing = || Problem::not_found(format!("version {text:?}; a version is a number"));
        let number: i64 = text.parse().map_err(|_| missing())?;
        let (mut version, mut settings) = self
            .read({
                let of = of.clone();
                move |core, tx| {
                    let before = Some(number.saturating_add(1));
                    let made = history::list(tx, &of, Paging { limit: 0, before })?.pop();
                    let (made, sealed) = (made.zip(history::settings(tx, &of, number)?))
                        .ok_or_else(|| Problem::not_found(format!("version {number}")))?;
                    Ok((made, core.vault.open::<Keys>(&sealed)?))
                }
            })
            .await?;
        if let Part::Hook(hook) = of {
            // On or off is not a matter of versions: going back to one must not switch the hook.
            settings.remove("enabled");
            if let Some(code) = self.code(hook, number).await? {
                settings.insert("code".to_owned(), code.into());
            }
        }
        version.settings = Some(settings);
        Ok(version)
    }

    pub async fn hook_versions(
        &self,
        caller: &Caller,
        name: &str,
        page: Paging<i64>,
    ) -> Result<Page<Version>> {
        self.versions(self.hook_part(caller, name).await?, page)
            .await
    }

    pub async fn hook_version(&self, caller: &Caller, name: &str, number: &str) -> Result<Version> {
        self.version(self.hook_part(caller, name).await?, number)
            .await
    }

    pub async fn source_versions(
        &self,
        caller: &Caller,
        name: &str,
        page: Paging<i64>,
    ) -> Result<Page<Version>> {
        self.versions(self.source_part(caller, name).await?, page)
            .await
    }

    pub async fn source_version(
        &self,
        caller: &Caller,
        name: &str,
        number: &str,
    ) -> Result<Version> {
        self.version(self.source_part(caller, name).await?, number)
            .await
    }
}
