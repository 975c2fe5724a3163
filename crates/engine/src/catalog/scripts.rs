//! The code of each version of each hook, loaded when it is first run.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use rehook_model::HookId;
use rehook_model::api::Draft;
use rehook_model::script::Program;
use rehook_sandbox::Script;
use rehook_store::catalog;
use rehook_store::packing::unpack;

use super::Hook;
use crate::{Engine, Result};

const MOST_KEPT: usize = 4_096;

#[derive(Default)]
pub(crate) struct Scripts(Mutex<HashMap<(HookId, i64), Script>>);

impl Engine {
    /// `None` if that version is a forward.
    pub(crate) async fn program(&self, hook: HookId, version: i64) -> Result<Option<Program>> {
        let packed = self
            .core
            .store
            .read(move |tx| catalog::program(tx, hook, version))
            .await?;
        Ok(packed.map(unpack).transpose()?)
    }

    /// The text of that version's entry file.
    pub(super) async fn code(&self, hook: HookId, version: i64) -> Result<Option<String>> {
        let program = self.program(hook, version).await?;
        let entry = program.and_then(|mut program| program.modules.remove(&program.entry));
        Ok(entry.map(|module| module.source))
    }

    pub(crate) async fn script(&self, hook: HookId, version: i64) -> Result<Option<Script>> {
        let kept = &self.core.scripts.0;
        if let Some(script) = kept.lock().get(&(hook, version)) {
            return Ok(Some(script.clone()));
        }
        Ok(self.program(hook, version).await?.map(|program| {
            let mut kept = kept.lock();
            if kept.len() >= MOST_KEPT {
                kept.clear();
            }
            kept.entry((hook, version))
                .or_insert_with(|| Script::new(program))
                .clone()
        }))
    }

    pub(crate) async fn compile(
        &self,
        entry: &str,
        files: &BTreeMap<String, String>,
    ) -> Result<Program> {
        Ok(self
            .core
            .sandbox
            .compile(entry, |path| Ok(files.get(path).cloned()))
            .await?)
    }

    pub(crate) async fn compile_draft(&self, hook: &Hook, draft: Draft) -> Result<Program> {
        let (entry, files) = match draft {
            Draft::Files { entry, files } => (entry, files),
            Draft::Text(text) => {
                let deployed = self.program(hook.id(), hook.row.version).await?;
                let entry = deployed
                    .as_ref()
                    .map_or("draft.ts", |program| &program.entry)
                    .to_owned();
                let modules = deployed.into_iter().flat_map(|program| program.modules);
                let files = modules
                    .map(|(path, module)| (path, module.source))
                    .chain([(entry.clone(), text)])
                    .collect();
                (entry, files)
            }
        };
        self.compile(&entry, &files).await
    }
}
