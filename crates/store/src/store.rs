//! The handle that runs closures in transactions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use flume::Sender;
use parking_lot::{Mutex, RwLock};
use rehook_model::{Secret, WorkspaceId};
use tokio::sync::{Semaphore, oneshot};

use crate::db::{self, Job, ReadJob, WriteJob};
use crate::fairness::FairWrites;
use crate::{Error, Result, Tx};

const READERS: usize = 4;
const POSTGRES_WRITERS: usize = 6;
/// Long reads leave the other readers free.
const SCANS_AT_ONCE: usize = 2;
const READ_DEADLINE: Duration = Duration::from_secs(10);
const SCAN_DEADLINE: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub enum Database {
    Sqlite(PathBuf),
    /// A `postgres://` URL.
    Postgres(Secret),
}

#[derive(Clone)]
pub struct Store(Arc<Shared>, Option<WorkspaceId>);

struct Shared {
    /// Closing the store takes the senders, which ends the threads.
    writes: RwLock<Option<Sender<WriteJob>>>,
    reads: RwLock<Option<Sender<ReadJob>>>,
    /// On PostgreSQL, lease writes go to a connection that does nothing else.
    lease_writes: Mutex<Option<Sender<WriteJob>>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    fair_writes: FairWrites,
    scans: Semaphore,
    is_shared: bool,
}

impl Store {
    /// Opens the database for a server, and makes or upgrades its tables. It refuses any key but the first that it saw.
    pub async fn open(database: Database, key_fingerprint: i64) -> Result<Self> {
        tokio::task::spawn_blocking(move || Self::start(database, Some(key_fingerprint)))
            .await
            .map_err(|_| Error::Closed)?
    }

    /// Opens the database without a writer, whether or not a server is running.
    pub async fn open_to_read(database: Database) -> Result<Self> {
        if let Database::Sqlite(path) = &database
            && !path.exists()
        {
            return Err(Error::Open(format!(
                "there is no database at {}; start the server once to make it",
                path.display()
            )));
        }
        let store = Self::start(database, None)?;
        store.read(crate::migrations::check_current).await?;
        Ok(store)
    }

    /// Only a server has a key, and only a server writes.
    fn start(database: Database, key_fingerprint: Option<i64>) -> Result<Self> {
        let (writes, write_jobs) = flume::unbounded();
        let (reads, read_jobs) = flume::unbounded();
        let readers = 0..if key_fingerprint.is_some() {
            READERS
        } else {
            1
        };
        let mut threads = Vec::new();
        let mut lease_writes = None;
        match &database {
            Database::Sqlite(path) => {
                if let Some(key) = key_fingerprint {
                    threads.push(db::sqlite::start_writer(path, key, write_jobs)?);
                }
                for _ in readers {
                    threads.push(db::sqlite::start_reader(path.clone(), read_jobs.clone())?);
                }
            }
            Database::Postgres(url) => {
                let address = db::postgres::Address::parse(url.expose())?;
                if let Some(key) = key_fingerprint {
                    address.migrate(key)?;
                    for _ in 0..POSTGRES_WRITERS {
                        threads.push(address.start_writer(write_jobs.clone())?);
                    }
                    let (sender, jobs) = flume::unbounded();
                    threads.push(address.start_writer(jobs)?);
                    lease_writes = Some(sender);
                }
                for _ in readers {
                    threads.push(address.start_reader(read_jobs.clone())?);
                }
            }
        }
        let shared = Arc::new(Shared {
            writes: RwLock::new(Some(writes)),
            reads: RwLock::new(Some(reads)),
            lease_writes: Mutex::new(lease_writes),
            threads: Mutex::new(threads),
            fair_writes: FairWrites::default(),
            scans: Semaphore::new(SCANS_AT_ONCE),
            is_shared: matches!(database, Database::Postgres(_)),
        });
        Ok(Self(shared, None))
    }

    /// Returns a handle whose writes wait in the fair queue as this workspace's.
    pub fn on_behalf_of(&self, workspace: WorkspaceId) -> Self {
        Self(self.0.clone(), Some(workspace))
    }

    /// Whether other nodes may be using the database.
    pub fn is_shared(&self) -> bool {
        self.0.is_shared
    }

    /// Runs `work` and commits, or undoes it if it fails. It runs even if the future is dropped.
    pub async fn write<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (job, answer) = Closure::job(work);
        self.submit(job);
        answer.await.unwrap_or_else(|_| Err(Error::Closed.into()))
    }

    /// Runs a write of this node's lease, which must not wait behind other writes.
    pub async fn write_lease<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Some(writes) = self.0.lease_writes.lock().clone() else {
            return self.write(work).await;
        };
        let (job, answer) = Closure::job(work);
        writes.send(job).map_err(|_| Error::Closed)?;
        drop(writes);
        answer.await.unwrap_or(Err(Error::Closed))
    }

    pub(crate) fn submit(&self, job: WriteJob) {
        let job = self.0.fair_writes.enqueue(self.1, job);
        let writes = self.0.writes.read().clone();
        let refused = match writes {
            Some(writes) => writes.send(job).err().map(flume::SendError::into_inner),
            None => Some(job),
        };
        if let Some(job) = refused {
            job.finish(Err(Error::Closed));
        }
    }

    /// Runs `work` on one snapshot of the database.
    pub async fn read<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.read_within(READ_DEADLINE, work).await
    }

    /// Runs a read that may go over many rows.
    pub async fn scan<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let _permit = self.0.scans.acquire().await;
        self.read_within(SCAN_DEADLINE, work).await
    }

    async fn read_within<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        limit: Duration,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (job, answer) = Closure::job(work);
        match &*self.0.reads.read() {
            Some(reads) => reads.send((job, limit)).map_err(|_| Error::Closed)?,
            None => return Err(Error::Closed.into()),
        }
        answer.await.unwrap_or_else(|_| Err(Error::Closed.into()))
    }

    /// Finishes what is waiting, and lets go of the database.
    pub async fn close(&self) {
        self.0.writes.write().take();
        self.0.reads.write().take();
        self.0.lease_writes.lock().take();
        let threads = std::mem::take(&mut *self.0.threads.lock());
        let joined =
            tokio::task::spawn_blocking(|| threads.into_iter().all(|thread| thread.join().is_ok()));
        if !joined.await.unwrap_or(false) {
            tracing::error!("a database thread panicked");
        }
    }
}

/// Catches a panic, so that a bug in one job fails that job and leaves the database's thread alive.
pub(crate) fn contained<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::Database("a transaction panicked".into()).into()))
}

struct Closure<F, T, E> {
    work: Option<F>,
    result: Option<Result<T, E>>,
    answer: oneshot::Sender<Result<T, E>>,
}

impl<F, T, E> Closure<F, T, E>
where
    F: FnOnce(&mut Tx<'_>) -> Result<T, E> + Send + 'static,
    T: Send + 'static,
    E: From<Error> + Send + 'static,
{
    fn job(work: F) -> (Box<dyn Job>, oneshot::Receiver<Result<T, E>>) {
        let (answer, answered) = oneshot::channel();
        let job = Self {
            work: Some(work),
            result: None,
            answer,
        };
        (Box::new(job), answered)
    }
}

impl<F, T, E> Job for Closure<F, T, E>
where
    F: FnOnce(&mut Tx<'_>) -> Result<T, E> + Send,
    T: Send,
    E: From<Error> + Send,
{
    fn run(&mut self, tx: &mut Tx<'_>) -> bool {
        self.result = self.work.take().map(|work| contained(|| work(tx)));
        matches!(self.result, Some(Ok(_)))
    }

    fn finish(self: Box<Self>, ended: Result<()>) {
        let result = match (self.result, ended) {
            (Some(Err(error)), _) => Err(error),
            (_, Err(error)) => Err(error.into()),
            (result, Ok(())) => result.unwrap_or_else(|| Err(Error::Closed.into())),
        };
        // The caller may have stopped waiting.
        drop(self.answer.send(result));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_of_sqlite_ends_at_its_deadline_and_the_next_one_works() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::Sqlite(folder.path().join("rehook.db"));
        let endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT COUNT(*) FROM n";
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        runtime.unwrap().block_on(async {
            let store = Store::open(database, 0).await.unwrap();
            let count = move |tx: &mut Tx<'_>| tx.row::<i64>(endless, &[]);
            let counted = store.read_within(Duration::from_millis(20), count).await;
            assert!(matches!(counted, Err(Error::Deadline)), "{counted:?}");
            store.read(crate::catalog::version).await.unwrap();
        });
    }
}
