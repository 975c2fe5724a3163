//! Reads and copies every row of every table. The schema itself lists them, so none can be forgotten.

use std::borrow::Cow;

use rehook_model::digest;

use super::{Progress, Stage, marks};
use crate::db::direct::Direct;
use crate::value::{Param, Row, params};
use crate::{Result, Tx, migrations};

/// Rows are written once there are this many, or this many bytes.
const CHUNK_ROWS: usize = 2_000;
const CHUNK_BYTES: usize = 4 << 20;

/// A summary that is equal for two databases of either kind exactly when they hold the same rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Contents {
    pub events: u64,
    pub runs: u64,
    pub rows: u64,
    /// The sum of the rows' hashes, so that their order does not matter.
    pub(super) digest: i64,
}

#[derive(Clone, Copy)]
enum Kind {
    Int,
    Text,
    Bytes,
}

enum Cell {
    Int(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl Cell {
    fn read(kind: Kind, row: &mut Row<'_>) -> Result<Self> {
        Ok(match kind {
            Kind::Int => Self::Int(row.get()?),
            Kind::Text => Self::Text(row.get()?),
            Kind::Bytes => Self::Bytes(row.get()?),
        })
    }

    fn param(&self) -> Param<'_> {
        match self {
            Self::Int(number) => Param::Int(*number),
            Self::Text(text) => Param::Text(text.as_deref().map(Cow::Borrowed)),
            Self::Bytes(bytes) => Param::Bytes(bytes.as_deref()),
        }
    }

    /// No two values of a column are written alike, and none is the start of another.
    fn encode(&self, into: &mut Vec<u8>) {
        let (number, bytes): (i64, &[u8]) = match self {
            Self::Int(Some(number)) => (*number, &[]),
            Self::Text(Some(text)) => (text.len() as i64, text.as_bytes()),
            Self::Bytes(Some(bytes)) => (bytes.len() as i64, bytes),
            _ => return into.push(0),
        };
        into.push(1);
        into.extend_from_slice(&number.to_be_bytes());
        into.extend_from_slice(bytes);
    }
}

struct Table {
    name: String,
    columns: Vec<String>,
    kinds: Vec<Kind>,
}

fn tables(format: usize) -> Result<Vec<Table>> {
    let mut schema = Direct::in_memory()?;
    let tx = &mut schema.tx();
    migrations::apply(tx, 0, format)?;
    let names = "SELECT name FROM sqlite_schema WHERE type = 'table'";
    let names: Vec<String> = tx.rows(names, &[])?;
    let describe = |name: String| {
        let columns = "SELECT name, type FROM pragma_table_info(?1) ORDER BY cid";
        let columns = tx.all(columns, &params![&name], |row| {
            let column: String = row.get()?;
            let kind = match row.get()? {
                "INTEGER" => Kind::Int,
                "TEXT" => Kind::Text,
                _ => Kind::Bytes,
            };
            Ok((column, kind))
        })?;
        let (columns, kinds) = columns.into_iter().unzip();
        Ok(Table {
            name,
            columns,
            kinds,
        })
    };
    names.into_iter().map(describe).collect()
}

/// Visits each row. PostgreSQL uses a cursor, so that a slow disk at this end cannot make one long answer look lost.
fn stream(
    tx: &mut Tx<'_>,
    name: &str,
    select: &str,
    mut visit: impl FnMut(Row<'_>) -> Result<()>,
) -> Result<()> {
    if !tx.0.is_postgres() {
        return tx.visit(select, &[], visit);
    }
    tx.0.script(&format!("DECLARE all_{name} NO SCROLL CURSOR FOR {select}"))?;
    let fetch = format!("FETCH {CHUNK_ROWS} FROM all_{name}");
    while tx.0.run(&fetch, &[], &mut visit)? > 0 {}
    tx.0.script(&format!("CLOSE all_{name}"))
}

impl Table {
    /// Adds each row to `contents`, and hands it on with its size.
    fn read(
        &self,
        tx: &mut Tx<'_>,
        contents: &mut Contents,
        progress: &Progress,
        mut take: impl FnMut(Vec<Cell>, usize) -> Result<()>,
    ) -> Result<()> {
        let name = self.name.as_str();
        let columns = self.columns.join(", ");
        let filter = if name == "meta" { marks::UNMARKED } else { "" };
        let mut encoded = Vec::new();
        let select = format!("SELECT {columns} FROM {name}{filter}");
        stream(tx, name, &select, |mut row| {
            let cells = self.kinds.iter().map(|kind| Cell::read(*kind, &mut row));
            let cells = cells.collect::<Result<Vec<_>>>()?;
            encoded.clear();
            cells.iter().for_each(|cell| cell.encode(&mut encoded));
            let hash = digest(&[name.as_bytes(), &encoded]) as i64;
            contents.digest = contents.digest.wrapping_add(hash);
            contents.rows += 1;
            contents.events += u64::from(name == "events");
            contents.runs += u64::from(name == "runs");
            progress.count_row()?;
            take(cells, encoded.len())
        })
    }

    fn insert(&self, tx: &mut Tx<'_>, cells: &[Cell]) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        let width = self.columns.len();
        let places: Vec<_> = (1..=width).map(|place| format!("?{place}")).collect();
        let places = places.join(", ");
        let columns = self.columns.join(", ");
        let insert = format!("INSERT INTO {} ({columns}) VALUES ({places})", self.name);
        let params: Vec<_> = cells.iter().map(Cell::param).collect();
        tx.0.run_each(&insert, &params, width, &mut |_| Ok(()))
            .map(drop)
    }
}

pub(super) fn survey(tx: &mut Tx<'_>, progress: &Progress) -> Result<Contents> {
    progress.begin(Stage::Checking);
    let mut contents = Contents::default();
    for table in tables(migrations::format_of(tx)?)? {
        table.read(tx, &mut contents, progress, |_, _| Ok(()))?;
    }
    Ok(contents)
}

/// Makes the tables in `to`, in the format of `from`, and fills them. Returns what it read.
pub(super) fn copy(from: &mut Tx<'_>, to: &mut Direct, progress: &Progress) -> Result<Contents> {
    progress.begin(Stage::Copying);
    let format = migrations::format_of(from)?;
    let to = &mut to.tx();
    migrations::apply(to, 0, format)?;
    let mut contents = Contents::default();
    for table in tables(format)? {
        // The schema brings rows of its own.
        to.0.script(&format!("DELETE FROM {}", table.name))?;
        let mut chunk = Vec::new();
        let mut bytes = 0;
        table.read(from, &mut contents, progress, |cells, size| {
            chunk.extend(cells);
            bytes += size;
            if bytes >= CHUNK_BYTES || chunk.len() >= CHUNK_ROWS * table.kinds.len() {
                table.insert(to, &chunk)?;
                chunk.clear();
                bytes = 0;
            }
            Ok(())
        })?;
        table.insert(to, &chunk)?;
        if to.0.is_postgres() {
            // Without statistics, the first reads would be planned as for empty tables.
            to.0.script(&format!("ANALYZE {}", table.name))?;
        }
    }
    Ok(contents)
}
