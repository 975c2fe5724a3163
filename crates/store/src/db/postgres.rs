//! PostgreSQL: a few threads with a connection each, and a transaction for each job.

use std::collections::HashMap;
use std::thread::JoinHandle;
use std::time::Duration;

use flume::Receiver;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{FromSql, ToSql, Type};
use postgres::{Client, Config, Statement};
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Job, ReadJob, SCHEMA, WriteJob, migrate, postgres_sql, spawn};
use crate::tx::{Connection, Visit};
use crate::value::{Columns, Param, Row, Value};
use crate::{Error, Result, Tx};

/// A node that stalls inside a transaction must not keep its locks. An acknowledgement must mean "on disk".
const FOR_ALL: &str = "SET jit = off; SET idle_in_transaction_session_timeout = '5s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";
/// Every write looks rows up by an index, and must keep doing so whatever the statistics say of a queue.
const FOR_WRITERS: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET statement_timeout = '30s';";
const FOR_READERS: &str =
    "SET plan_cache_mode = force_custom_plan; SET idle_in_transaction_session_timeout = '60s';";
const MOST_STATEMENTS: usize = 300;

#[derive(Clone)]
pub(crate) struct Address {
    config: Config,
    tls: Option<MakeRustlsConnect>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let mut config: Config = url.parse().map_err(|_| {
            Error::Open("the database URL cannot be read; write it as postgres://user:password@host:5432/name".into())
        })?;
        config
            .connect_timeout(Duration::from_secs(5))
            .tcp_user_timeout(Duration::from_secs(10));
        config
            .keepalives_idle(Duration::from_secs(5))
            .application_name("rehook");
        let tls = (config.get_ssl_mode() == postgres::config::SslMode::Require)
            .then(|| ClientConfig::with_platform_verifier().map(MakeRustlsConnect::new))
            .transpose();
        Ok(Self {
            config,
            tls: tls.map_err(|error| Error::Open(format!("cannot set up TLS: {error}")))?,
        })
    }

    pub(super) fn connect(&self, settings: &str) -> Result<Postgres> {
        let mut client = match &self.tls {
            Some(tls) => self.config.connect(tls.clone())?,
            None => self.config.connect(postgres::NoTls)?,
        };
        client.batch_execute(&format!("{FOR_ALL}{settings}"))?;
        Ok(Postgres {
            client,
            statements: HashMap::new(),
        })
    }

    pub fn migrate(&self) -> Result<()> {
        let mut db = self.connect("").map_err(|error| {
            Error::Open(format!("cannot connect to PostgreSQL ({error}); check the URL, and that the server is running"))
        })?;
        // Nodes that start together take turns.
        db.script("BEGIN; SELECT pg_advisory_xact_lock(hashtext('rehook'))")?;
        let has_tables = db
            .client
            .query_one("SELECT to_regclass('meta') IS NOT NULL", &[])?
            .try_get(0)?;
        migrate(&mut Tx(&mut db), has_tables, &postgres_sql::schema(SCHEMA))?;
        db.script("COMMIT")
    }

    pub fn start_writer(&self, jobs: Receiver<WriteJob>) -> Result<JoinHandle<()>> {
        let mut link = Link {
            address: self.clone(),
            settings: FOR_WRITERS,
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

/// A connection that is made again when it breaks.
struct Link {
    address: Address,
    settings: &'static str,
    db: Option<Postgres>,
}

impl Link {
    fn begin(&mut self, begin: &str) -> Result<Postgres> {
        if let Some(mut db) = self.db.take()
            && db.script(begin).is_ok()
        {
            return Ok(db);
        }
        let mut db = self.address.connect(self.settings)?;
        db.script(begin)?;
        Ok(db)
    }

    fn perform(&mut self, begin: &str, mut job: Box<dyn Job>) {
        let ended = self.begin(begin).and_then(|mut db| {
            let keep = job.run(&mut Tx(&mut db));
            db.script(if keep { "COMMIT" } else { "ROLLBACK" })?;
            self.db = Some(db);
            Ok(())
        });
        job.finish(ended);
    }
}

pub(super) struct Postgres {
    pub client: Client,
    statements: HashMap<String, Statement>,
}

type Bound<'a> = Box<dyn ToSql + Sync + 'a>;

impl Postgres {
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
                let statement = self.client.prepare_typed(&adapt(), &types)?;
                self.statements.insert(sql.to_owned(), statement.clone());
                statement
            }
        };
        let mut rows = self.client.query_raw(
            &statement,
            values.iter().map(|value| &**value as &dyn ToSql),
        )?;
        while let Some(row) = rows.next()? {
            visit(Row::new(&row))?;
        }
        Ok(rows.rows_affected().unwrap_or(0))
    }
}

impl Connection for Postgres {
    fn is_postgres(&self) -> bool {
        true
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.client.batch_execute(sql)?)
    }

    fn run(&mut self, sql: &str, params: &[Param<'_>], visit: &mut Visit<'_>) -> Result<u64> {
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

impl Columns for postgres::Row {
    fn column(&self, index: usize) -> Result<Value<'_>> {
        Ok(self.try_get(index)?)
    }
}
