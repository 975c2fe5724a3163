//! Turns a statement, as written once, into PostgreSQL's form of it.

/// Replaces the `?` of each parameter with `prefix`, and uncovers `/*pg … */`.
fn adapt(sql: &str, prefix: &str) -> String {
    sql.replace('?', prefix)
        .replace("/*pg", "")
        .replace("*/", "")
}

pub(super) fn for_one_row(sql: &str) -> String {
    adapt(sql, "$")
}

/// Makes a statement for one row into one for many, whose parameters are arrays.
pub(super) fn for_many_rows(sql: &str, width: usize) -> String {
    let list = |prefix: &str| {
        let names: Vec<_> = (1..=width).map(|n| format!("{prefix}{n}")).collect();
        names.join(", ")
    };
    let rows = format!("unnest({}) AS each ({})", list("$"), list("p"));
    let sql = adapt(sql.trim(), "each.p");
    if let Some((head, rest)) = sql.split_once("VALUES (")
        && let Some((values, tail)) = rest.split_once(')')
    {
        format!("{head}SELECT {values} FROM {rows}{tail}")
    } else if sql.starts_with("UPDATE") {
        sql.replacen("WHERE", &format!("FROM {rows} WHERE"), 1)
    } else if sql.starts_with("DELETE") {
        sql.replacen("WHERE", &format!("USING {rows} WHERE"), 1)
    } else {
        // OFFSET keeps the planner to one look-up for each row.
        format!("SELECT one.* FROM {rows}, LATERAL (({sql}) OFFSET 0) AS one")
    }
}

pub(crate) fn schema(sqlite: &str) -> String {
    let changes = [
        (" INTEGER", " BIGINT"),
        (" BLOB", " BYTEA"),
        (" TEXT", " TEXT COLLATE \"C\""),
        (" WITHOUT ROWID", ""),
    ];
    let change = |sql: String, (from, to)| sql.replace(from, to);
    changes.into_iter().fold(adapt(sqlite, "?"), change)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_statement_takes_many_rows() {
        let rows = "unnest($1, $2) AS each (p1, p2)";
        for (one, many) in [
            (
                "INSERT INTO t (a, b) VALUES (?1, ?2) ON CONFLICT (a) DO NOTHING",
                format!(
                    "INSERT INTO t (a, b) SELECT each.p1, each.p2 FROM {rows} ON CONFLICT (a) DO NOTHING"
                ),
            ),
            (
                "UPDATE t SET b = ?2 WHERE a = ?1",
                format!("UPDATE t SET b = each.p2 FROM {rows} WHERE a = each.p1"),
            ),
            (
                "DELETE FROM t WHERE a = ?1",
                format!("DELETE FROM t USING {rows} WHERE a = each.p1"),
            ),
        ] {
            assert_eq!(for_many_rows(one, 2), many);
        }
    }
}
