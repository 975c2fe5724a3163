//! Writes days of events and runs straight into the database, which is far quicker than delivering them.

use std::time::Duration;

use rehook_model::{RunId, Time};

use crate::harness::App;

/// Short of the retention, so that nothing expires meanwhile.
pub const SPAN: Duration = Duration::from_hours(6 * 24);

/// `hook-0` has 60% of the runs, `hook-1` 20%, and the others share the rest. A third have failed, most of them
/// in one outage, of one cause. `shop-0` has half of the events, and 9,999 other accounts share the rest.
fn statements(runs: u64, hooks: u64, now: Time) -> String {
    let (first, step) = (
        RunId::first_at(now - SPAN).0,
        SPAN.as_millis() as u64 * (1 << 21) / runs,
    );
    let (outage_start, outage_end, now) = (runs / 10 * 4, runs / 10 * 7, now.ms());
    format!(
        "CREATE TEMPORARY TABLE drawn AS
         WITH RECURSIVE numbers (n) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {runs})
         SELECT n, {first} + n * {step} AS id,
                'hook-' || CASE WHEN n % 5 < 3 THEN 0 WHEN n % 5 = 3 THEN 1 ELSE n / 5 % {hooks} END AS hook,
                CASE WHEN n % 1009 = 0 THEN 'refunds/create' WHEN n % 7 < 4 THEN 'orders/create'
                     WHEN n % 7 < 6 THEN 'orders/updated' ELSE 'products/update' END AS type,
                'shop-' || CASE WHEN n % 11 < 5 THEN 0 ELSE n * 7919 % 10007 % 10000 END || '.myshopify.com' AS account,
                CASE WHEN n BETWEEN {outage_start} AND {outage_end} OR n % 31 = 0 THEN 5
                     WHEN n % 997 = 1 THEN 7 WHEN n % 991 = 1 THEN 6 ELSE 4 END AS status,
                CASE WHEN n % 53 = 0 THEN 4 WHEN n % 59 = 0 THEN 1 ELSE 0 END AS origin,
                CASE WHEN n BETWEEN {outage_start} AND {outage_end} THEN 0 ELSE n % 37 END AS cause
         FROM numbers;
         INSERT INTO events (id, workspace_id, source_id, origin, type, account, resource_id, resource, carries, size)
         SELECT id, 1, (SELECT id FROM sources WHERE name = 'shop'), origin, type, account,
                CAST(5000000 + n / 3 AS TEXT), n / 3, 0, 5000
         FROM drawn;
         INSERT INTO runs (id, hook_id, status, origin, event_id, updated_at, attempt, epoch, whole_state, erased,
                           recovered, skip_completed, has_failed_actions, usage, depth, type, account,
                           error_code, error_group, error_message)
         SELECT d.id, h.id, status, origin, d.id, {now}, 1, 1, 0, 0, 0, 0, CASE WHEN status = 5 THEN 1 ELSE 0 END, 1, 0,
                type, account, CASE WHEN status <> 4 THEN 'http_error' END,
                CASE WHEN status IN (5, 7) THEN 'err_' || cause END,
                CASE WHEN status <> 4 THEN 'POST https://warehouse.example/orders/' || n || ' answered ' || (500 + cause) END
         FROM drawn d CROSS JOIN hooks h WHERE h.workspace_id = 1 AND h.name = d.hook;
         INSERT INTO accounts (source_id, name, first_seen_at, active, switched_at)
         SELECT DISTINCT (SELECT id FROM sources WHERE name = 'shop'), account, {now}, 1, 0 FROM drawn;"
    )
}

/// The server must have stopped.
pub fn write(app: &App, runs: u64, hooks: u64, now: Time) {
    let sql = statements(runs, hooks, now);
    match &app.postgres {
        Some(database) => {
            let mut client = postgres::Client::connect(&database.url, postgres::NoTls).unwrap();
            client.batch_execute(&sql).unwrap();
            // Autovacuum would have kept up with a history that grew over days.
            client.batch_execute("VACUUM ANALYZE").unwrap();
        }
        None => {
            let file = app.folder.path.join(".rehook/rehook.db");
            let quickly = "PRAGMA cache_size = -600000; PRAGMA synchronous = OFF";
            let all = format!("{quickly}; BEGIN; {sql} COMMIT");
            let database = rusqlite::Connection::open(file).unwrap();
            database.execute_batch(&all).unwrap();
        }
    }
}
