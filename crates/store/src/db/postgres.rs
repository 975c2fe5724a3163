//! PostgreSQL: a few threads with a connection each, and a transaction for each job.

use std::collections::HashMap;
use std::pin::pin;
use std::thread::JoinHandle;

use flume::Receiver;
use futures_util::TryStreamExt;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Statement};

pub(crate) use super::postgres_wire::Address;
use super::postgres_wire::Wire;
use super::{Job, ReadJob, WriteJob, postgres_sql, spawn};
use crate::tx::{Connection, Visit};
use crate::value::{Columns, Param, Row, Value};
use crate::{Error, Result, Tx, migrations};

/// A node that stalls inside a transaction must not keep its locks. An acknowledgement must mean "on disk".
const FOR_ALL: &str = "SET jit = off; SET idle_in_transaction_session_timeout = '5s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";
/// Every write looks rows up by an index, and must keep doing so whatever the statistics say of a queue.
pub(super) const FOR_WRITERS: &str =
    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET statement_timeout = '30s';";
const FOR_READERS: &str =
    "SET plan_cache_mode = force_custom_plan; SET idle_in_transaction_session_timeout = '60s';";
/// A statement for many rows is a look-up for each. Before a table's first `ANALYZE`, it could be a scan for each.
const FOR_LOOK_UPS: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off";
const FOR_SEARCHES: &str = "SET LOCAL enable_seqscan = on; SET LOCAL enable_bitmapscan = on;
    SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on";
/// Begins the transaction in which a store is made, upgraded or filled. Only one can be under way.
pub(crate) const BEGIN_ALONE: &str = "BEGIN; SELECT pg_advisory_xact_lock(hashtext('rehook'))";
const MOST_STATEMENTS: usize = 300;

impl Address {
    pub(super) fn connect(&self, settings: &str) -> Result<Postgres> {
        let (client, wire) = Wire::open(self, &format!("{FOR_ALL}{settings}"))?;
        Ok(Postgres {
            client,
            statements: HashMap::new(),
            planning: None,
            wire,
        })
    }

    pub fn migrate(&self, key_fingerprint: i64) -> Result<()> {
        let mut db = self.connect("").map_err(cannot_connect)?;
        db.script(BEGIN_ALONE)?;
        migrations::migrate(&mut Tx(&mut db), key_fingerprint)?;
        db.script("COMMIT")
    }

    pub fn start_writer(&self, jobs: Receiver<WriteJob>) -> Result<JoinHandle<()>> {
        let mut link = Link {
            address: self.clone(),
            settings: FOR_WRITERS,
            writes: true,
            db: None,
        };
        spawn("store-writer", move || {
            jobs.iter().for_each(|job| link.perform("BEGIN", job))
        })
    }

    pub fn start_reader(&self, jobs: Receiver<ReadJob>) -> Result<JoinHandle<()>> {
        let mut link = Link {
            address: self.clone(),
            settings: FOR_READERS,
            writes: false,
            db: None,
        };
        spawn("store-reader", move || {
            for (job, limit) in &jobs {
                let limit = limit.as_millis();
                link.perform(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = {limit}"), job);
            }
        })
    }
}

pub(super) fn cannot_connect(error: Error) -> Error {
    let cause = match error {
        Error::Database(cause) => cause,
        other => other.to_string(),
    };
    let remedy = if cause.contains("does not support TLS") {
        "turn ssl on in PostgreSQL, or use sslmode=disable on a network that you trust"
    } else if cause.contains("not valid for name") || cause.contains("NotValidForName") {
        "use a host name that the certificate lists, or sslmode=verify-ca"
    } else if cause.contains("invalid peer certificate") {
        "set sslrootcert to the PEM file of the authority that signed the server's certificate, and check that it is current"
    } else if cause.contains("no encryption") {
        "the server may take only TLS: use sslmode=require or stricter, and check pg_hba.conf"
    } else if cause.contains("does not exist") {
        "check the URL, and create the database and its user first"
    } else {
        "check the URL, and that the server is running"
    };
    Error::Open(format!("cannot connect to PostgreSQL ({cause}); {remedy}"))
}

/// A connection that is made again when it breaks.
struct Link {
    address: Address,
    settings: &'static str,
    writes: bool,
    db: Option<Postgres>,
}

impl Link {
    fn begin(&mut self, begin: &str) -> Result<Postgres> {
        if let Some(mut db) = self.db.take()
            && !db.wire.is_suspect()
            && db.script(begin).is_ok()
        {
            return Ok(db);
        }
        let mut db = self.address.connect(self.settings)?;
        // An upgrade ends the sessions of the nodes that were there before it, so they all come through here.
        migrations::check_current(&mut Tx(&mut db))?;
        db.script(begin)?;
        Ok(db)
    }

    fn perform(&mut self, begin: &str, mut job: Box<dyn Job>) {
        let ended = self.begin(begin).and_then(|mut db| {
            db.wire.failure = None;
            db.planning = (!self.writes).then_some(FOR_SEARCHES);
            let keep = job.run(&mut Tx(&mut db));
            // After a failed statement, PostgreSQL answers COMMIT by rolling back, with no error.
            if let Some(failure) = db.wire.failure.take().filter(|_| keep && self.writes) {
                return Err(failure);
            }
            db.script(if keep { "COMMIT" } else { "ROLLBACK" })?;
            self.db = Some(db);
            Ok(())
        });
        job.finish(ended);
    }
}

pub(super) struct Postgres {
    client: Client,
    statements: HashMap<String, Statement>,
    /// On a reader, the settings that its transaction is under.
    planning: Option<&'static str>,
    // Last, so that it outlives the client.
    wire: Wire,
}

type Bound<'a> = Box<dyn ToSql + Sync + 'a>;

impl Postgres {
    pub fn prepare(&mut self, sql: &str, types: &[Type]) -> Result<Statement> {
        self.wire.wait(self.client.prepare_typed(sql, types))
    }

    fn plan(&mut self, settings: &'static str) -> Result<()> {
        if self.planning.is_some_and(|current| current != settings) {
            self.script(settings)?;
            self.planning = Some(settings);
        }
        Ok(())
    }

    fn query(
        &mut self,
        sql: &str,
        adapt: impl FnOnce() -> String,
        bound: Vec<(Type, Bound<'_>)>,
        visit: &mut Visit<'_>,
    ) -> Result<u64> {
        let (types, values): (Vec<_>, Vec<_>) = bound.into_iter().unzip();
        let statement = match self
            .statements
            .get(sql)
            .filter(|statement| statement.params() == types)
        {
            Some(statement) => statement.clone(),
            None => {
                if self.statements.len() >= MOST_STATEMENTS {
                    self.statements.clear();
                }
                let statement = self.prepare(&adapt(), &types)?;
                self.statements.insert(sql.to_owned(), statement.clone());
                statement
            }
        };
        let values = values.iter().map(|value| &**value as &dyn ToSql);
        let mut visited = Ok(());
        let changed = self.wire.wait(async {
            let mut rows = pin!(self.client.query_raw(&statement, values).await?);
            // It reads to the end in any case, where the server may yet report a failure.
            while let Some(row) = rows.try_next().await? {
                if visited.is_ok() {
                    visited = visit(Row::new(&row));
                }
            }
            Ok(rows.rows_affected().unwrap_or(0))
        });
        visited.and(changed)
    }
}

impl Connection for Postgres {
    fn is_postgres(&self) -> bool {
        true
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.wire.wait(self.client.batch_execute(sql))
    }

    fn run(&mut self, sql: &str, params: &[Param<'_>], visit: &mut Visit<'_>) -> Result<u64> {
        self.plan(FOR_SEARCHES)?;
        let bound = params.iter().map(|param| match param {
            Param::Int(number) => (Type::INT8, Box::new(*number) as Bound<'_>),
            Param::Text(text) => (Type::TEXT, Box::new(text.as_deref()) as _),
            Param::Bytes(bytes) => (Type::BYTEA, Box::new(*bytes) as _),
        });
        self.query(
            sql,
            || postgres_sql::for_one_row(sql),
            bound.collect(),
            visit,
        )
    }

    fn run_each(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        width: usize,
        visit: &mut Visit<'_>,
    ) -> Result<u64> {
        self.plan(FOR_LOOK_UPS)?;
        let bound = (0..width).map(|index| {
            let column = params.iter().skip(index).step_by(width);
            macro_rules! array {
                ($variant:ident) => {{
                    let values = column.filter_map(|param| {
                        if let Param::$variant(value) = param {
                            Some(value)
                        } else {
                            None
                        }
                    });
                    Box::new(values.collect::<Vec<_>>()) as Bound<'_>
                }};
            }
            match params[index] {
                Param::Int(_) => (Type::INT8_ARRAY, array!(Int)),
                Param::Text(_) => (Type::TEXT_ARRAY, array!(Text)),
                Param::Bytes(_) => (Type::BYTEA_ARRAY, array!(Bytes)),
            }
        });
        self.query(
            sql,
            || postgres_sql::for_many_rows(sql, width),
            bound.collect(),
            visit,
        )
    }
}

type DecodeError = Box<dyn std::error::Error + Sync + Send>;

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, DecodeError> {
        Ok(match *kind {
            Type::INT8 => Self::Int(i64::from_sql(kind, raw)?),
            Type::INT4 => Self::Int(i32::from_sql(kind, raw)?.into()),
            Type::BOOL => Self::Int(bool::from_sql(kind, raw)?.into()),
            _ => Self::Bytes(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, DecodeError> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(
            *kind,
            Type::INT8 | Type::INT4 | Type::BOOL | Type::TEXT | Type::BYTEA
        )
    }
}

impl Columns for tokio_postgres::Row {
    fn column(&self, index: usize) -> Result<Value<'_>> {
        Ok(self.try_get(index)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Careless(flume::Sender<Result<()>>);

    impl Job for Careless {
        fn run(&mut self, tx: &mut Tx<'_>) -> bool {
            tx.0.script("SELECT 1 / 0").is_err()
        }

        fn finish(self: Box<Self>, ended: Result<()>) {
            self.0.send(ended).unwrap();
        }
    }

    #[test]
    #[ignore = "needs PostgreSQL: run scripts/test"]
    fn a_reader_may_scan_for_a_search_and_not_for_each_of_many_rows() {
        let url = std::env::var("REHOOK_TEST_POSTGRES").unwrap();
        let mut db = Address::parse(&url).unwrap().connect(FOR_READERS).unwrap();
        db.script("BEGIN").unwrap();
        db.planning = Some(FOR_SEARCHES);
        let may_scan = "SELECT 'on' IN (current_setting('enable_seqscan'), current_setting('enable_bitmapscan'))
                        WHERE ?1 = 1";
        let (mut tx, one) = (Tx(&mut db), || [Param::Int(Some(1))]);
        for _ in 0..2 {
            let each = tx.all_each(may_scan, [one()], |row| row.get::<bool>());
            assert_eq!(each.unwrap(), [false]);
            let alone = tx.all(may_scan, &one(), |row| row.get::<bool>());
            assert_eq!(alone.unwrap(), [true]);
        }
    }

    #[test]
    #[ignore = "needs PostgreSQL: run scripts/test"]
    fn a_write_that_ignores_a_failed_statement_is_not_taken_for_committed() {
        let url = std::env::var("REHOOK_TEST_POSTGRES").unwrap();
        let address = Address::parse(&url).unwrap();
        let mut link = Link {
            db: Some(address.connect(FOR_WRITERS).unwrap()),
            address,
            settings: FOR_WRITERS,
            writes: true,
        };
        let (ends, ended) = flume::unbounded();
        link.perform("BEGIN", Box::new(Careless(ends)));
        let error = ended.recv().unwrap().unwrap_err();
        assert!(error.to_string().contains("division by zero"), "{error}");
    }
}
