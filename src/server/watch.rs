//! Notices when a project's files are saved.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::failure::Result;

/// An editor saves in several steps, and a checkout changes many files.
const QUIET_TIME: Duration = Duration::from_millis(80);
const EXTENSIONS: [&str; 6] = ["toml", "ts", "mts", "js", "mjs", "json"];

pub struct Saves {
    folder: PathBuf,
    watcher: RecommendedWatcher,
    changed: Arc<Notify>,
}

impl Saves {
    pub fn watch(folder: &Path) -> Result<Self> {
        let changed = Arc::new(Notify::new());
        let sender = changed.clone();
        let handler = move |event: notify::Result<notify::Event>| {
            // After an error, such as a full queue, anything may have changed.
            if event.as_ref().map_or(true, matters) {
                sender.notify_one();
            }
        };
        let cannot_watch = |error: notify::Error| {
            let remedy = "use `rehook serve`, and `rehook deploy` after each change";
            format!("cannot watch {}: {error}; {remedy}", folder.display())
        };
        let mut watcher = notify::recommended_watcher(handler).map_err(cannot_watch)?;
        let watched = watcher.watch(folder, RecursiveMode::NonRecursive);
        watched.map_err(cannot_watch)?;
        let mut saves = Self {
            folder: folder.to_owned(),
            watcher,
            changed,
        };
        saves.watch_subfolders();
        Ok(saves)
    }

    pub async fn next(&mut self) {
        self.changed.notified().await;
        while timeout(QUIET_TIME, self.changed.notified()).await.is_ok() {}
        self.watch_subfolders();
    }

    /// Leaves out the database's constant writes, and trees that are huge and hold no hooks.
    fn watch_subfolders(&mut self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_skipped = name.starts_with('.') || matches!(&*name, "node_modules" | "target");
            if is_skipped || !entry.path().is_dir() {
                continue;
            }
            if let Err(error) = self.watcher.watch(&entry.path(), RecursiveMode::Recursive) {
                tracing::warn!("saves in {name} will not be noticed: {error}");
            }
        }
    }
}

fn matters(event: &notify::Event) -> bool {
    let is_input = |path: &PathBuf| match path.extension() {
        Some(extension) => EXTENSIONS.iter().any(|known| extension == *known),
        None => path.ends_with(".env") || path.is_dir(),
    };
    event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(is_input))
}
