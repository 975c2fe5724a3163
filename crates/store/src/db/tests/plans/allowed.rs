//! What may be read without a narrow index, and why.

use super::{Fault, Read};

/// They grow with what people configure, and not with traffic.
pub const SMALL_TABLES: [&str; 10] = [
    "catalog_changes",
    "expiry_marks",
    "hooks",
    "meta",
    "nodes",
    "quarantine_totals",
    "baselines",
    "source_types",
    "sources",
    "workspaces",
];

/// They are partial, and hold only work that is under way.
const SMALL_INDEXES: [&str; 4] = [
    "alerts_unsettled",
    "batches_active",
    "reconciliations_running",
    "recoveries_active",
];

pub fn is_small(read: &Read) -> bool {
    // Of one hook, no more are claimed than its concurrency.
    let is_of_claims = read.index == "queue_claimed" && !read.keys.is_empty();
    is_of_claims || SMALL_TABLES.contains(&&*read.table) || SMALL_INDEXES.contains(&&*read.index)
}

/// `sql` is on one line, with single spaces.
pub fn excuses(sql: &str, fault: &Fault) -> bool {
    let parts: &[&str] = match fault {
        Fault::Scans(_) => &[
            // The whole catalog is read at a start.
            "FROM accounts WHERE config IS NOT NULL",
            // Rows live only until their node's next look, or their body is fetched.
            "FROM relayed_runs WHERE node_id NOT IN",
            "FROM stubs",
            // Only when a deploy turns `ordered` on or off.
            "UPDATE queue SET in_line = CASE",
        ],
        Fault::ReadsBroadly(_) => &[
            // The first entry is the answer.
            "MIN(due_at) FROM queue",
            "EXISTS (SELECT 1 FROM quarantine",
            // All of them are wanted.
            "FROM accounts WHERE source_id = ?1 AND CAST(?2 AS TEXT) IS NULL",
            "FROM usage WHERE workspace_id",
            "FROM watermarks WHERE source_id",
        ],
        Fault::SortsBeforeLimit => &[
            // Groups are ranked by size, which no index holds.
            "error_group ORDER BY",
            // People start batches, so there are few.
            "FROM batches WHERE hook_id IN",
            // Rows live only until their body is fetched.
            "FROM stubs",
        ],
    };
    let empties_a_table = sql.starts_with("DELETE") && !sql.contains("WHERE");
    empties_a_table || parts.iter().any(|part| sql.contains(part))
}
