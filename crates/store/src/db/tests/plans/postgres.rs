//! Reads PostgreSQL's `EXPLAIN`, with a writer's settings, which make it plan a statement once for all values.
//!
//! Those settings also make it walk a whole index where it would have scanned the table. So that an index is
//! named proves nothing, and only its conditions count.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio_postgres::types::Type;

use super::allowed::SMALL_TABLES;
use super::{BROAD, Plan, Read, words};
use crate::Tx;
use crate::db::postgres::{FOR_WRITERS, Postgres};
use crate::db::postgres_sql::{for_many_rows, for_one_row};
use crate::tx::Connection;
use crate::value::params;

/// The store reads no `json` column, so the plan comes through a function, as text.
const EXPLAIN: &str = "
    CREATE FUNCTION pg_temp.plan(preparation text, execution text) RETURNS text AS $$
    DECLARE plan text;
    BEGIN
        EXECUTE preparation;
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || execution INTO plan;
        DEALLOCATE examined;
        RETURN plan;
    END $$ LANGUAGE plpgsql";

pub struct Planner(Postgres);

/// The store binds only these, and arrays of them.
fn bound_as(inferred: &Type) -> [Type; 2] {
    match *inferred {
        Type::TEXT => [Type::TEXT, Type::TEXT_ARRAY],
        Type::BYTEA => [Type::BYTEA, Type::BYTEA_ARRAY],
        _ => [Type::INT8, Type::INT8_ARRAY],
    }
}

/// Gives rows and statistics to each table that grows, as on an empty one all indexes cost the same. The queue stays
/// empty, which is how its statistics mostly find it.
fn fill(tx: &mut Tx<'_>) {
    let columns = "SELECT table_name::text, column_name::text, data_type::text, is_nullable = 'YES'
                   FROM information_schema.columns WHERE table_schema = current_schema() ORDER BY ordinal_position";
    let mut tables = BTreeMap::<String, Vec<String>>::new();
    let read = tx.visit(columns, &[], |mut row| {
        let (table, column, kind): (String, &str, &str) = row.get()?;
        let values = tables.entry(table).or_default();
        // Each has another period, so that together they make many keys.
        let number = match BROAD.contains(&column) {
            true => format!("n % {}", 7 + values.len()),
            false => "n".to_owned(),
        };
        let value = format!("({number})::text::{kind}");
        values.push(match row.get()? {
            true => format!("CASE WHEN n % 2 = 0 THEN {value} END"),
            false => value,
        });
        Ok(())
    });
    read.unwrap();
    tables.retain(|table, _| table != "queue" && !SMALL_TABLES.contains(&table.as_str()));
    assert!(tables.contains_key("runs"));
    for (table, values) in tables {
        let values = values.join(", ");
        let rows = format!("SELECT {values} FROM generate_series(1, 5000) AS n");
        let fill = format!("INSERT INTO {table} {rows} ON CONFLICT DO NOTHING; ANALYZE {table}");
        tx.0.script(&fill).unwrap();
    }
}

impl Planner {
    pub fn new(mut db: Postgres) -> Self {
        fill(&mut Tx(&mut db));
        db.script(&format!("{FOR_WRITERS}{EXPLAIN}")).unwrap();
        Self(db)
    }

    /// Only its caller knows whether a statement is sent for one row or for many, so this gives each form that is valid.
    pub fn plans(&mut self, sql: &str) -> Vec<Plan> {
        let one = for_one_row(sql);
        let inferred = self.0.prepare(&one, &[]).unwrap();
        let types = |form: usize| {
            let types = inferred.params().iter();
            Vec::from_iter(types.map(|it| bound_as(it)[form].clone()))
        };
        let forms = [
            (one, types(0)),
            (for_many_rows(sql, types(1).len()), types(1)),
        ];
        let mut plans = Vec::new();
        for (form, types) in forms {
            if self.0.prepare(&form, &types).is_ok() {
                plans.push(self.plan(&form, &types));
            }
        }
        assert!(!plans.is_empty(), "no form of it is valid: {sql}");
        plans
    }

    fn plan(&mut self, sql: &str, types: &[Type]) -> Plan {
        let list = |items: Vec<&str>| match items.is_empty() {
            true => String::new(),
            false => format!("({})", items.join(", ")),
        };
        let names = list(types.iter().map(Type::name).collect());
        let preparation = format!("PREPARE examined {names} AS {sql}");
        let execution = format!("EXECUTE examined {}", list(vec!["NULL"; types.len()]));
        let explain = "SELECT pg_temp.plan(?1, ?2)";
        let json = Tx(&mut self.0).row::<String>(explain, &params![&preparation, &execution]);
        let json: Value = serde_json::from_str(&json.unwrap().unwrap()).unwrap();
        let mut plan = Plan::default();
        self.add(&json[0]["Plan"], false, &mut plan);
        plan
    }

    fn add(&mut self, node: &Value, is_limited: bool, plan: &mut Plan) {
        let text = |name: &str| node[name].as_str().unwrap_or_default();
        let kind = text("Node Type");
        let table = text("Relation Name").to_owned();
        plan.sorts |= kind == "Sort";
        // MIN or MAX, from one end of an index.
        let takes_an_end = is_limited && kind.starts_with("Index") && text("Filter").is_empty();
        if kind.ends_with("Scan") && !table.is_empty() && !takes_an_end {
            let mut keys = self.columns_of(text("Index Name"));
            let is_tested = |key: &&String| words(text("Index Cond")).any(|word| word == *key);
            keys.truncate(keys.iter().take_while(is_tested).count());
            let index = text("Index Name").to_owned();
            plan.reads.push(Read { table, index, keys });
        }
        for child in node["Plans"].as_array().into_iter().flatten() {
            self.add(child, kind == "Limit", plan);
        }
    }

    fn columns_of(&mut self, index: &str) -> Vec<String> {
        let columns = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass(NULLIF(?1, '')) ORDER BY attnum";
        Tx(&mut self.0).rows(columns, &params![index]).unwrap()
    }
}
