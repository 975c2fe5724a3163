//! A transaction, as store functions see it.
//!
//! Statements are written once, with `?1` parameters. A comment of the form `/*pg FOR UPDATE */`
//! counts only on PostgreSQL.

use crate::Result;
use crate::value::{FromRow, Param, Row};

pub(crate) type Visit<'a> = dyn FnMut(Row<'_>) -> Result<()> + 'a;

/// What each database provides.
pub(crate) trait Connection {
    fn is_postgres(&self) -> bool;

    fn sees_latest(&self) -> bool {
        false
    }

    /// Runs statements that have no parameters.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// Runs `sql` and returns how many rows it changed.
    fn run(&mut self, sql: &str, params: &[Param<'_>], visit: &mut Visit<'_>) -> Result<u64>;

    /// Runs `sql`, which is written for one row, for each `width` of `params`.
    fn run_each(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        width: usize,
        visit: &mut Visit<'_>,
    ) -> Result<u64>;
}

pub struct Tx<'a>(pub(crate) &'a mut dyn Connection);

/// Joins pieces of SQL, and fills in the [names of codes](crate::codes).
macro_rules! fragment {
    ($($part:expr),+ $(,)?) => {{
        const WRITTEN: &str = concat!($($part),+);
        const FILLED: &str = match str::from_utf8(&$crate::codes::filled_in::<{ WRITTEN.len() }>(WRITTEN)) {
            Ok(sql) => sql,
            Err(_) => unreachable!(),
        };
        FILLED
    }};
}
pub(crate) use fragment;

/// Makes a whole statement, which a test prepares and plans on both databases.
macro_rules! sql {
    ($($part:expr),+ $(,)?) => {{
        const SQL: &str = $crate::tx::fragment!($($part),+);
        #[cfg(test)]
        inventory::submit!($crate::db::tests::Statement(SQL));
        SQL
    }};
}
pub(crate) use sql;

impl Tx<'_> {
    /// Returns a handle on the same transaction, for a type that wraps one.
    pub fn reborrow(&mut self) -> Tx<'_> {
        Tx(&mut *self.0)
    }

    /// Whether other nodes may be using the database.
    pub fn is_shared(&self) -> bool {
        self.0.is_postgres()
    }

    /// Whether no other transaction can have seen anything newer. Only SQLite's one writer is sure of that.
    pub fn sees_latest(&self) -> bool {
        self.0.sees_latest()
    }

    /// Runs a statement, and returns how many rows it changed.
    pub(crate) fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.0.run(sql, params, &mut |_| Ok(()))
    }

    /// Runs a statement for its effect alone, which may be to take a lock.
    pub(crate) fn write(&mut self, sql: &str, params: &[Param<'_>]) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    /// Collects the rows of a query. [`all`](Self::all) does so for a type that needs a reader of its own.
    pub(crate) fn rows<T: for<'r> FromRow<'r>, C: FromIterator<T>>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
    ) -> Result<C> {
        self.all(sql, params, |row| row.get()).map(C::from_iter)
    }

    /// Returns the first row of a query, if it has one.
    pub(crate) fn row<T: for<'r> FromRow<'r>>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
    ) -> Result<Option<T>> {
        self.first(sql, params, |row| row.get())
    }

    /// Returns the value that a query selects, or the type's default if there is no row.
    pub(crate) fn value<T: for<'r> FromRow<'r> + Default>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
    ) -> Result<T> {
        Ok(self.row(sql, params)?.unwrap_or_default())
    }

    pub(crate) fn exists(&mut self, sql: &str, params: &[Param<'_>]) -> Result<bool> {
        Ok(self.first(sql, params, |_| Ok(()))?.is_some())
    }

    pub(crate) fn visit(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        mut visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.0.run(sql, params, &mut visit).map(drop)
    }

    pub(crate) fn all<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl Fn(&mut Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.visit(sql, params, |mut row| {
            read(&mut row).map(|item| items.push(item))
        })?;
        Ok(items)
    }

    pub(crate) fn first<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl Fn(&mut Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }

    /// Runs a statement for each set of parameters: in a loop on SQLite, and as one statement on PostgreSQL.
    /// It must be an `INSERT … VALUES`, or an `UPDATE` or `DELETE` that touches each row once.
    pub(crate) fn execute_each<'p, const N: usize>(
        &mut self,
        sql: &str,
        rows: impl IntoIterator<Item = [Param<'p>; N]>,
    ) -> Result<u64> {
        self.each(sql, rows, &mut |_| Ok(()))
    }

    /// Does the same as [`execute_each`](Self::execute_each), without the count.
    pub(crate) fn write_each<'p, const N: usize>(
        &mut self,
        sql: &str,
        rows: impl IntoIterator<Item = [Param<'p>; N]>,
    ) -> Result<()> {
        self.execute_each(sql, rows).map(drop)
    }

    /// Runs a query for each set of parameters, and collects the rows in no promised order.
    pub(crate) fn rows_each<'p, T: for<'r> FromRow<'r>, C: FromIterator<T>, const N: usize>(
        &mut self,
        sql: &str,
        rows: impl IntoIterator<Item = [Param<'p>; N]>,
    ) -> Result<C> {
        self.all_each(sql, rows, |row| row.get()).map(C::from_iter)
    }

    /// Does the same as [`rows_each`](Self::rows_each), for a type that needs a reader of its own.
    pub(crate) fn all_each<'p, T, const N: usize>(
        &mut self,
        sql: &str,
        rows: impl IntoIterator<Item = [Param<'p>; N]>,
        read: impl Fn(&mut Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.each(sql, rows, &mut |mut row| {
            read(&mut row).map(|item| items.push(item))
        })?;
        Ok(items)
    }

    fn each<'p, const N: usize>(
        &mut self,
        sql: &str,
        rows: impl IntoIterator<Item = [Param<'p>; N]>,
        visit: &mut Visit<'_>,
    ) -> Result<u64> {
        let params: Vec<Param<'p>> = rows.into_iter().flatten().collect();
        if params.is_empty() {
            return Ok(0);
        }
        self.0.run_each(sql, &params, N, visit)
    }
}
