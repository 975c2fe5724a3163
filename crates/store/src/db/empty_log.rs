//! Removes deleted data from SQLite's files.

use tokio::sync::oneshot;

use super::Job;
use crate::{Error, Result, Store, Tx};

struct EmptyLog(oneshot::Sender<Result<()>>);

impl Job for EmptyLog {
    fn run(&mut self, _: &mut Tx<'_>) -> bool {
        true
    }

    fn empties_log(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>, ended: Result<()>) {
        // The caller may have stopped waiting.
        drop(self.0.send(ended));
    }
}

impl Store {
    /// Empties SQLite's log. Once this returns `true`, nothing deleted earlier is left in the file or the log:
    /// `secure_delete` has zeroed it in the newest pages, and the older pages are gone. It returns `false` if
    /// a reader was in the way. On PostgreSQL it does nothing.
    pub async fn empty_log(&self) -> Result<bool> {
        let (answer, answered) = oneshot::channel();
        self.submit(Box::new(EmptyLog(answer)));
        match answered.await.unwrap_or(Err(Error::Closed)) {
            Err(Error::Deadline) => Ok(false),
            ended => ended.map(|()| true),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Database, Store, nodes};

    #[test]
    fn the_log_is_emptied_only_once_no_reader_needs_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rehook.db");
        let log_size = || path.with_extension("db-wal").metadata().unwrap().len();
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        runtime.unwrap().block_on(async {
            let store = Store::open(Database::Sqlite(path.clone()), 0)
                .await
                .unwrap();
            let reader = rusqlite::Connection::open(&path).unwrap();
            reader.execute_batch("BEGIN").unwrap();
            let count = "SELECT COUNT(*) FROM meta";
            reader.query_row(count, [], |_| Ok(())).unwrap();
            let write = || store.write(|tx| nodes::agree_on(tx, "written", 1));
            write().await.unwrap();
            assert!(!store.empty_log().await.unwrap());
            assert!(log_size() > 0);
            write().await.unwrap();

            reader.execute_batch("COMMIT").unwrap();
            assert!(store.empty_log().await.unwrap());
            assert_eq!(log_size(), 0);
            store.close().await;
        });
    }
}
