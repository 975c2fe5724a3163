//! Repairs the database file after a failed sync.
//!
//! Linux gives up on pages that it could not write back, and the next sync succeeds without them. SQLite counts the
//! pages of a partial checkpoint as copied before anything syncs them. So it would let the log, their only copy on
//! disk, start over.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The log's layout is in <https://sqlite.org/fileformat2.html#walformat>.
const LOG_HEADER: u64 = 32;
const PAGE_SIZE_AT: u64 = 8;
const FRAME_HEADER: u64 = 24;

fn number_at(log: &File, offset: u64) -> io::Result<u64> {
    let mut bytes = [0; 4];
    log.read_exact_at(&mut bytes, offset)?;
    Ok(u32::from_be_bytes(bytes).into())
}

/// Writes the log's first `frames` into `database` again, for the next checkpoint to sync. They must be the frames that
/// SQLite counts as copied, so that no reader sees a change. No commit or checkpoint may be under way.
pub(super) fn recopy(log: &Path, database: &File, frames: u64) -> io::Result<()> {
    if frames == 0 {
        return Ok(());
    }
    let log = File::open(log)?;
    let page_size = number_at(&log, PAGE_SIZE_AT)?;
    let mut latest = BTreeMap::new();
    for frame in 0..frames {
        let offset = LOG_HEADER + frame * (FRAME_HEADER + page_size);
        latest.insert(number_at(&log, offset)?, offset + FRAME_HEADER);
    }
    let mut page = vec![0; page_size as usize];
    for (number, offset) in latest {
        let index = number.checked_sub(1).ok_or(io::ErrorKind::InvalidData)?;
        log.read_exact_at(&mut page, offset)?;
        database.write_all_at(&page, index * page_size)?;
    }
    Ok(())
}
