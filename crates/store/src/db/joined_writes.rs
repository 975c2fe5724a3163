//! Joins the writes of a SQLite commit into a few large ones.
//!
//! SQLite adds each page to its log with two system calls, which cost more than the disk's own
//! work. Joining them changes neither the bytes, their offsets, nor when they are synced.
//!
//! It does change their order. SQLite writes a frame's page before its header, so that after a kill
//! a valid header never stands before a stale page. A joined write can be cut short between the
//! two. Recovery then relies on the frame's checksum, as it always does after a power cut.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ptr;

use rusqlite::Connection;
use rusqlite::ffi::{
    SQLITE_FCNTL_JOURNAL_POINTER, SQLITE_IOERR, SQLITE_OK, sqlite3_file, sqlite3_file_control,
    sqlite3_io_methods,
};

/// SQLite's Unix layer takes less than 128 KiB at once.
const LARGEST_WRITE: usize = 120 << 10;

/// Replaces the log file's methods. `methods` is the first field, so the file's pointer to the
/// methods is also a pointer to this struct.
#[repr(C)]
struct Joiner {
    methods: sqlite3_io_methods,
    original: sqlite3_io_methods,
    joined: PendingWrite,
    /// SQLite writes a frame's page first, and then the header that stands before it.
    latest: PendingWrite,
}

/// Bytes that have yet to be written, and where.
#[derive(Default)]
struct PendingWrite {
    bytes: Vec<u8>,
    offset: i64,
}

/// The error is one of SQLite's codes.
type WriteResult = Result<(), c_int>;

/// Commits `connection`'s transaction through `commit`.
///
/// The connection must be in WAL mode, with `synchronous = FULL`: a commit's last step on the log is then a sync, so all
/// is written before any reader learns of it. A write that fails is reported late, but within the commit, which it
/// fails as a whole. That is why pages that SQLite spills earlier in the transaction are not held back.
pub(super) fn during(
    connection: &Connection,
    commit: impl FnOnce() -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    let mut log = ptr::null_mut::<sqlite3_file>();
    // SAFETY: the connection is open and this thread's, and this operation stores one pointer to a file. In WAL mode,
    // that is the log, which stays open for as long as the connection does.
    let original = unsafe {
        let db = connection.handle();
        let answer = (&raw mut log).cast();
        sqlite3_file_control(db, c"main".as_ptr(), SQLITE_FCNTL_JOURNAL_POINTER, answer);
        log.as_ref().and_then(|log| log.pMethods.as_ref())
    };
    let Some(original) = original else {
        return commit();
    };
    let mut joiner = Joiner {
        methods: sqlite3_io_methods {
            xWrite: Some(write),
            xRead: Some(read),
            xSync: Some(sync),
            xTruncate: Some(truncate),
            xFileSize: Some(size),
            ..*original
        },
        original: *original,
        joined: PendingWrite {
            bytes: Vec::with_capacity(LARGEST_WRITE),
            offset: 0,
        },
        latest: PendingWrite::default(),
    };
    let _restore = Restore(log, original);
    // SAFETY: `joiner` does not move and is not used here until the commit is over, and `_restore` is dropped before it.
    unsafe { (*log).pMethods = (&raw mut joiner).cast() };
    let result = commit();
    let unwritten = joiner.joined.bytes.len() + joiner.latest.bytes.len();
    assert!(result.is_err() || unwritten == 0);
    result
}

/// Restores a file's original methods when dropped.
struct Restore(*mut sqlite3_file, *const sqlite3_io_methods);

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: the file is still open, and its own methods are static.
        unsafe { (*self.0).pMethods = self.1 };
    }
}

impl Joiner {
    /// # Safety
    ///
    /// This and every function below require that [`during`] has set `file`'s methods, and that
    /// SQLite makes one call at a time.
    unsafe fn of<'a>(file: *mut sqlite3_file) -> &'a mut Self {
        unsafe { &mut *(*file).pMethods.cast::<Self>().cast_mut() }
    }

    unsafe fn take(&mut self, file: *mut sqlite3_file, bytes: &[u8], offset: i64) -> WriteResult {
        if !self.latest.bytes.is_empty() && offset + bytes.len() as i64 == self.latest.offset {
            return unsafe {
                self.join(file, bytes, offset)?;
                self.join_latest(file)
            };
        }
        unsafe { self.join_latest(file) }?;
        self.latest.bytes.extend_from_slice(bytes);
        self.latest.offset = offset;
        Ok(())
    }

    unsafe fn join_latest(&mut self, file: *mut sqlite3_file) -> WriteResult {
        let mut bytes = std::mem::take(&mut self.latest.bytes);
        if !bytes.is_empty() {
            unsafe { self.join(file, &bytes, self.latest.offset) }?;
        }
        bytes.clear();
        self.latest.bytes = bytes;
        Ok(())
    }

    unsafe fn join(&mut self, file: *mut sqlite3_file, bytes: &[u8], offset: i64) -> WriteResult {
        let held = self.joined.bytes.len();
        if offset != self.joined.offset + held as i64 || held + bytes.len() > LARGEST_WRITE {
            unsafe { self.write_joined(file) }?;
        }
        if self.joined.bytes.is_empty() {
            self.joined.offset = offset;
        }
        self.joined.bytes.extend_from_slice(bytes);
        Ok(())
    }

    unsafe fn write_joined(&mut self, file: *mut sqlite3_file) -> WriteResult {
        let PendingWrite { bytes, offset } = &mut self.joined;
        if bytes.is_empty() {
            return Ok(());
        }
        let write = self.original.xWrite.ok_or(SQLITE_IOERR)?;
        let code = unsafe { write(file, bytes.as_ptr().cast(), bytes.len() as c_int, *offset) };
        bytes.clear();
        if code == SQLITE_OK { Ok(()) } else { Err(code) }
    }
}

/// Writes all that has been held back, and goes on to `next` unless that has failed.
unsafe fn flush_then(
    file: *mut sqlite3_file,
    next: impl FnOnce(&sqlite3_io_methods) -> Option<c_int>,
) -> c_int {
    let joiner = unsafe { Joiner::of(file) };
    match unsafe { (joiner.join_latest(file)).and_then(|()| joiner.write_joined(file)) } {
        Ok(()) => next(&joiner.original).unwrap_or(SQLITE_IOERR),
        Err(code) => code,
    }
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    bytes: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    let bytes = unsafe { std::slice::from_raw_parts(bytes.cast(), length as usize) };
    let taken = unsafe { Joiner::of(file).take(file, bytes, offset) };
    taken.err().unwrap_or(SQLITE_OK)
}

unsafe extern "C" fn read(
    file: *mut sqlite3_file,
    bytes: *mut c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    unsafe {
        flush_then(file, |original| {
            Some(original.xRead?(file, bytes, length, offset))
        })
    }
}

unsafe extern "C" fn sync(file: *mut sqlite3_file, flags: c_int) -> c_int {
    unsafe { flush_then(file, |original| Some(original.xSync?(file, flags))) }
}

unsafe extern "C" fn truncate(file: *mut sqlite3_file, length: i64) -> c_int {
    unsafe { flush_then(file, |original| Some(original.xTruncate?(file, length))) }
}

unsafe extern "C" fn size(file: *mut sqlite3_file, length: *mut i64) -> c_int {
    unsafe { flush_then(file, |original| Some(original.xFileSize?(file, length))) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn contents(db: &Connection) -> BTreeMap<i64, Vec<u8>> {
        let mut all = db.prepare("SELECT id, data FROM t").unwrap();
        let rows = all.query_map([], |row| Ok((row.get(0)?, row.get(1)?)));
        rows.unwrap().map(Result::unwrap).collect()
    }

    /// The cache is small, so that pages spill, and a commit then rewrites frames and reads them back.
    #[test]
    fn each_commit_can_be_recovered_from_the_log_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let db = Connection::open(path("live")).unwrap();
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = 60;
             PRAGMA wal_autocheckpoint = 0; CREATE TABLE t (id INTEGER PRIMARY KEY, data BLOB)",
        )
        .unwrap();
        let mut random = StdRng::seed_from_u64(1);
        let mut expected = BTreeMap::new();
        for round in 0..30 {
            db.execute_batch("BEGIN IMMEDIATE").unwrap();
            for _ in 0..random.random_range(0..40) {
                let id = random.random_range(0..20);
                let data = vec![random.random::<u8>(); random.random_range(0..40_000)];
                db.execute("REPLACE INTO t VALUES (?1, ?2)", (id, &data))
                    .unwrap();
                expected.insert(id, data);
            }
            during(&db, || db.execute_batch("COMMIT")).unwrap();
            let copy = format!("copy{round}");
            std::fs::copy(path("live"), path(&copy)).unwrap();
            std::fs::copy(path("live-wal"), path(&format!("{copy}-wal"))).unwrap();
            assert!(contents(&Connection::open(path(&copy)).unwrap()) == expected);
            if round % 7 == 6 {
                db.execute_batch("PRAGMA wal_checkpoint").unwrap();
            }
        }
    }
}
