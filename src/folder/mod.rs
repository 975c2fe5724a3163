//! A project folder: `rehook.toml`, `.env`, the scripts, and the state in `.rehook/`.

pub mod files;
mod keys;
pub mod manifest;
mod mistake;
pub mod settings;
pub mod state;
pub mod variables;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rehook_model::api::Draft;
use rehook_model::config::Project;
use rehook_model::script::Program;
use rehook_sandbox::Sandbox;

use self::manifest::Manifest;
pub use self::mistake::Mistake;
use self::state::State;
use crate::failure::Result;

pub struct Folder {
    path: PathBuf,
    sandbox: Sandbox,
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        let sandbox = Sandbox::of_this_binary();
        Self { path, sandbox }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn state(&self) -> State {
        State::new(self.path.join(".rehook"))
    }

    pub fn manifest(&self) -> Result<Manifest> {
        Manifest::read(self)
    }

    /// Returns all that a deploy sends, checked and compiled.
    pub async fn project(&self, manifest: &Manifest) -> Result<Project> {
        Ok(self.compiled(manifest).await?.0)
    }

    /// Returns the project with its compiled programs, so that a server in this process need not compile them again.
    pub async fn compiled(&self, manifest: &Manifest) -> Result<(Project, Vec<Program>)> {
        let mut project = manifest.project()?;
        let mut programs = Vec::new();
        let mut entries = BTreeMap::<String, String>::new();
        for (name, hook) in &mut project.hooks {
            // A hook that is also a forward is wrong whatever its script holds.
            let Some(script) = hook.script.as_mut().filter(|_| hook.forward.is_none()) else {
                continue;
            };
            if !entries.contains_key(script) {
                let program = self.compile(manifest, name, script).await?;
                entries.insert(script.clone(), program.entry.clone());
                project.files.extend(sources(&program));
                programs.push(program);
            }
            *script = entries[script].clone();
        }
        rehook_engine::check(&project)
            .map_err(|error| manifest.mistake_at(&error.path, &error.message))?;
        Ok((project, programs))
    }

    /// Returns a hook's code as it is in the folder now. This needs none of the hook's secrets.
    pub async fn draft(&self, hook: &str) -> Result<Draft> {
        let manifest = self.manifest()?;
        let Some(script) = manifest.section::<String>(&["hooks", hook, "script"])? else {
            let message = format!(
                "rehook.toml has no script for the hook {hook}; add one, or leave out --draft"
            );
            return Err(message.into());
        };
        let program = self.compile(&manifest, hook, &script).await?;
        Ok(Draft::Files {
            entry: program.entry.clone(),
            files: sources(&program).collect(),
        })
    }

    async fn compile(&self, manifest: &Manifest, hook: &str, script: &str) -> Result<Program> {
        let key = ["hooks", hook, "script"];
        if script.contains(char::is_control) {
            let message = "in double quotes a backslash begins an escape, such as \\n or \\t; write the path with /, or in single quotes";
            return Err(manifest.mistake_at(&key, message).into());
        }
        // The compiler may try several files for one import, which is missing only if the last of them is.
        let mut missing = Vec::new();
        let read = |file: &str| {
            let text = self.read(file);
            match text {
                Ok(None) => missing.push(file.to_owned()),
                _ => missing.clear(),
            }
            text
        };
        let compiled = self.sandbox.compile(script, read).await;
        compiled.map_err(|error| {
            let mistake = match error.location {
                Some(location) => Mistake::in_script(location, &error.message),
                None => manifest.mistake_at(&key, &error.message),
            };
            let misnamed = (missing.iter()).find_map(|file| files::misnamed(&self.path, file));
            mistake.with_remedy(misnamed.or(error.remedy)).into()
        })
    }

    /// Whether the hook's script in the folder differs from `deployed`. Its imports are not compared.
    pub fn has_other_code(&self, hook: &str, deployed: &str) -> bool {
        let code = || {
            let key = ["hooks", hook, "script"];
            let script: String = self.manifest().ok()?.section(&key).ok()??;
            self.read(&script.replace('\\', "/")).ok()?
        };
        code().is_some_and(|code| code.lines().ne(deployed.lines()))
    }

    fn read(&self, file: &str) -> io::Result<Option<String>> {
        files::read(&self.path.join(file))
    }

    fn read_settings(&self, file: &str) -> Result<Option<String>> {
        self.read(file).map_err(|error| {
            let path = self.path.join(file);
            let remedy = "make it a readable text file, saved as UTF-8";
            format!("cannot read {}: {error}; {remedy}", path.display()).into()
        })
    }
}

fn sources(program: &Program) -> impl Iterator<Item = (String, String)> {
    let modules = program.modules.iter();
    modules.map(|(path, module)| (path.clone(), module.source.clone()))
}
