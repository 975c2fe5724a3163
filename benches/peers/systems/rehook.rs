//! Rehook, with one signed Shopify source and one hook.

use std::fs;
use std::path::PathBuf;

use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use super::{Postgres, Setting, System, command, last_lines};
use crate::harness::{Api, Running, SECRET, text};
use crate::workload::{Task, Workload};

const ONE_REQUEST: &str = "export default async function (event, ctx) {
  await ctx.http.post(`${ctx.env.SINK}/order`, event.data);
}";

const THREE_STEPS: &str = "export default async function (event, ctx) {
  const { id, total_price: total } = event.data;
  for (const step of [1, 2, 3]) {
    await ctx.step.run(`step ${step}`, async () => {
      const reply = await ctx.http.post(`${ctx.env.SINK}/${step}`, { id, step, total });
      return reply.status;
    });
  }
}";

pub struct Rehook {
    // Fields drop in this order: the server goes before its database.
    server: Running,
    postgres: Option<Postgres>,
    api: Api,
    /// Its `.rehook`.
    state: PathBuf,
    task: Task,
}

fn manifest(workload: Workload, sink: &str) -> String {
    let is_enabled = workload.task() != Task::Acknowledge;
    let handler = match workload.is_script() {
        true => format!("script = \"hook.js\"\nenv = {{ SINK = \"{sink}\" }}"),
        false => format!("forward = \"{sink}/order\""),
    };
    format!(
        r#"[server]
egress_allow = ["127.0.0.0/8"]

[sources.shop]
provider = "shopify"
secrets = ["{SECRET}"]

[hooks.orders]
source = "shop"
enabled = {is_enabled}
concurrency = 256
retry = []
{handler}
"#
    )
}

pub fn start(workload: Workload, setting: &Setting<'_>) -> Result<Rehook, String> {
    let (tools, folder, task) = (setting.tools, setting.folder, setting.task);
    let script = match task {
        Task::Steps => THREE_STEPS,
        _ => ONE_REQUEST,
    };
    fs::write(folder.join("hook.js"), script).unwrap();
    fs::write(folder.join("rehook.toml"), manifest(workload, setting.sink)).unwrap();
    let postgres = (workload.is_on_postgres())
        .then(|| Postgres::start(tools, folder))
        .transpose()?;
    let mut serve = command(&tools.rehook, folder);
    serve.envs(postgres.iter().map(|it| ("REHOOK_DATABASE", &it.url)));
    let server = Running::server(serve.args(["serve", "--listen", "127.0.0.1:0"]));
    let state = folder.join(".rehook");
    let read = |file| fs::read_to_string(state.join(file)).unwrap();
    let announced: Value = serde_json::from_str(&read("server.json")).unwrap();
    let url = text(&announced["url"]).to_owned();
    Ok(Rehook {
        server,
        postgres,
        api: Api::new(url, read("admin-token").trim().to_owned()),
        state,
        task,
    })
}

impl System for Rehook {
    fn intake(&self) -> String {
        format!("{}/in/shop", self.api.url)
    }

    fn held(&self) -> u64 {
        self.api.count(match self.task {
            Task::Replay => "status=failed",
            _ => "status=unprocessed",
        })
    }

    fn replay(&self) {
        let failed = json!({ "filter": { "status": "failed" } });
        self.api.start_batch("orders", failed);
    }

    fn processes(&self) -> Vec<u32> {
        let database = self.postgres.iter().map(|it| it.server.id());
        database.chain([self.server.id()]).collect()
    }

    /// On SQLite too, the database is counted as it will be once its log has been copied into it.
    fn stored_bytes(&self) -> u64 {
        if let Some(postgres) = &self.postgres {
            return postgres.stored_bytes();
        }
        let file = self.state.join("rehook.db");
        let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let size = database.query_row(size, [], |row| row.get::<_, i64>(0));
        size.unwrap() as u64
    }

    fn log(&mut self) -> String {
        last_lines(&mut self.server)
    }
}
