//! `rehook audit`

use rehook_model::AuditId;
use rehook_model::api::{AuditEntry, Page};
use serde_json::Value;

use super::list::{PageArgs, show_page};
use crate::client::Client;
use crate::context::Context;
use crate::failure::Result;
use crate::output::table::{Cell, Table};
use crate::output::text::{excerpt, time};

pub async fn log(context: &Context, page: PageArgs) -> Result {
    let query = page.query::<AuditId>()?;
    let client = Client::connect(context).await?;
    let page = client.list::<Page<AuditEntry>>(&["audit"], &query).await?;
    show_page(&page, "The audit log is empty.", |entries| {
        let mut table = Table::with_header(&["TIME", "WHO", "DID", "TO", "DETAILS"]);
        for entry in entries {
            table.row([
                Cell::new(time(entry.at)),
                Cell::new(&entry.actor),
                Cell::new(&entry.action),
                Cell::new(&entry.target),
                Cell::dim(excerpt(&details("", &entry.details).join(" "), 100)),
            ]);
        }
        table.print();
    });
    Ok(())
}

/// Each `path=value` that says something.
fn details(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| details(path, item)).collect(),
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            let field = |(name, value)| details(&format!("{path}{dot}{name}"), value);
            fields.iter().flat_map(field).collect()
        }
        Value::String(text) => vec![format!("{path}={text}")],
        other => vec![format!("{path}={other}")],
    }
}
