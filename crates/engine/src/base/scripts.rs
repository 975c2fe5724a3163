//! The code of each version of each hook, loaded when it is first run.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use rehook_model::HookId;
use rehook_model::api::Draft;
use rehook_model::script::Program;
use rehook_sandbox::{Sandbox, Script};
use rehook_store::{Store, catalog};

use crate::base::catalog::Hook;
use crate::base::error::Result;

const MOST_KEPT: usize = 4_096;

pub(crate) struct Scripts {
    pub sandbox: Sandbox,
    store: Store,
    loaded: Mutex<HashMap<(HookId, i64), Script>>,
}

impl Scripts {
    pub fn new(sandbox: Sandbox, store: Store) -> Self {
        Self {
            sandbox,
            store,
            loaded: Mutex::default(),
        }
    }

    /// Gives `None` if that version is a forward.
    async fn program(&self, hook: HookId, version: i64) -> Result<Option<Program>> {
        let read = self
            .store
            .read(move |tx| catalog::program(tx, hook, version));
        Ok(read.await?)
    }

    /// The text of that version's entry file.
    pub async fn code(&self, hook: HookId, version: i64) -> Result<Option<String>> {
        let program = self.program(hook, version).await?;
        let entry = program.and_then(|mut program| program.modules.remove(&program.entry));
        Ok(entry.map(|module| module.source))
    }

    pub async fn script(&self, hook: HookId, version: i64) -> Result<Option<Script>> {
        let kept = &self.loaded;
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

    pub async fn compile(&self, entry: &str, files: &BTreeMap<String, String>) -> Result<Program> {
        Ok(self
            .sandbox
            .compile(entry, |path| Ok(files.get(path).cloned()))
            .await?)
    }

    pub async fn compile_draft(&self, hook: &Hook, draft: Draft) -> Result<Program> {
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
