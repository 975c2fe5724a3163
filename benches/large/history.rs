//! Days of history in minutes: the server makes a few thousand runs, and SQL copies their rows back through time.
//!
//! The columns are read from the database. Only those that must differ between copies are named here.

use std::ops::Range;
use std::time::Duration;

use rehook_model::{RunId, Time};

use crate::harness::App;

/// Short of the retention, so that nothing expires meanwhile.
pub const SPAN: Duration = Duration::from_hours(6 * 24);

/// The tables that grow with traffic, each with the column by which its rows belong to a stretch.
pub type Tables = [(&'static str, &'static str); 5];
const IDS: &str = "id event_id run_id chain_id next_run_id latest_run_id replayed_from";
const TIMES: &str = "updated_at occurred_at version_at";
const RANDOM: &str = "delivery_id provider_id resource";

/// What the server stored between two times.
pub struct Stretch {
    pub times: Range<Time>,
    pub runs: u64,
}

struct Column {
    name: String,
    kind: String,
}

impl Column {
    /// Its value in a copy that lies `back` milliseconds earlier.
    fn copied(&self, is_postgres: bool) -> String {
        let Self { name, kind } = self;
        let is_among = |names: &str| names.split(' ').any(|it| it == name);
        let random = match (kind.to_lowercase().as_str(), is_postgres) {
            ("text", true) => "CAST(gen_random_uuid() AS TEXT)",
            ("text", false) => "lower(hex(randomblob(18)))",
            ("bytea" | "blob", true) => "uuid_send(gen_random_uuid())",
            ("bytea" | "blob", false) => "randomblob(16)",
            (_, true) => "CAST((random() - 0.5) * 1.8e19 AS BIGINT)",
            (_, false) => "random()",
        };
        match name.as_str() {
            _ if is_among(IDS) => format!("{name} - back * {}", ids_in_a_millisecond()),
            _ if is_among(TIMES) => format!("{name} - back"),
            _ if is_among(RANDOM) => random.to_owned(),
            "resource_id" => format!("CAST(CAST({name} AS BIGINT) + back AS TEXT)"),
            _ => name.clone(),
        }
    }
}

fn ids_in_a_millisecond() -> i64 {
    let now = Time::from(jiff::Timestamp::now());
    RunId::first_at(now + Duration::from_millis(1)).0 - RunId::first_at(now).0
}

/// Oldest first: which stretch to copy, and how many milliseconds back. An outage takes up 30% of the time.
fn copies(stretches: &[Stretch; 2], runs: u64) -> Vec<(usize, i64)> {
    let [calm, outage] = stretches;
    let count =
        (runs.saturating_sub(calm.runs + outage.runs)).div_ceil(calm.runs.min(outage.runs)) as i64;
    let copy = |place: i64| {
        let stretch = usize::from((4..7).contains(&(place * 10 / count)));
        let to = calm.times.start.ms() - SPAN.as_millis() as i64 * (count - place) / count;
        (stretch, stretches[stretch].times.start.ms() - to)
    };
    (0..count).map(copy).collect()
}

/// The statements that fill one table.
fn statements(
    (table, key): (&str, &str),
    columns: &[Column],
    stretches: &[Stretch; 2],
    runs: u64,
    is_postgres: bool,
) -> String {
    assert!(!columns.is_empty(), "there is no table {table}");
    let mut sql = String::new();
    for (place, Stretch { times, .. }) in stretches.iter().enumerate() {
        let [start, end] = [times.start, times.end].map(|it| RunId::first_at(it).0);
        sql += &format!(
            "CREATE TEMPORARY TABLE {table}_{place} AS
             SELECT * FROM {table} WHERE {key} >= {start} AND {key} < {end} ORDER BY {key};"
        );
    }
    let values: Vec<_> = columns.iter().map(|it| it.copied(is_postgres)).collect();
    for (stretch, back) in copies(stretches, runs) {
        sql += &format!(
            "INSERT INTO {table} SELECT {} FROM {table}_{stretch}, (SELECT CAST({back} AS BIGINT) AS back) AS shift;",
            values.join(", ")
        );
    }
    sql
}

/// `stretches` are a calm one and an outage. The server must have stopped.
pub fn multiply(app: &App, tables: Tables, stretches: &[Stretch; 2], runs: u64) {
    match &app.postgres {
        Some(database) => drop(crate::harness::at_once(tables.len(), |place| {
            let (table, mut client) = (tables[place], database.connect());
            let layout = client.prepare(&format!("SELECT * FROM {}", table.0));
            let layout = layout.unwrap();
            let columns = layout.columns().iter().map(|it| Column {
                name: it.name().to_owned(),
                kind: it.type_().name().to_owned(),
            });
            let sql = statements(table, &columns.collect::<Vec<_>>(), stretches, runs, true);
            client.batch_execute(&sql).unwrap();
            // Autovacuum and checkpoints would have kept up with a history that grew over days.
            let vacuum = format!("VACUUM ANALYZE {}", table.0);
            client.batch_execute(&vacuum).unwrap();
            client.batch_execute("CHECKPOINT").unwrap();
        })),
        None => {
            let path = app.folder.path.join(".rehook/rehook.db");
            let database = rusqlite::Connection::open(&path).unwrap();
            let quickly = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000";
            database.execute_batch(quickly).unwrap();
            for table in tables {
                let layout = database.prepare("SELECT name, type FROM pragma_table_info(?1)");
                let mut layout = layout.unwrap();
                let columns = layout.query_map([table.0], |row| {
                    let (name, kind) = (row.get(0)?, row.get(1)?);
                    Ok(Column { name, kind })
                });
                let columns: Vec<_> = columns.unwrap().map(Result::unwrap).collect();
                let sql = statements(table, &columns, stretches, runs, false);
                let all = format!("BEGIN; {sql} COMMIT");
                database.execute_batch(&all).unwrap();
            }
            database.execute_batch("PRAGMA journal_mode = WAL").unwrap();
        }
    }
}
