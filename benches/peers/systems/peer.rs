//! A peer: the server that stores its work, and its app from `apps/`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use clap::ValueEnum;
use serde_json::json;

use super::{Postgres, Setting, System, command, free_ports, last_lines};
use crate::harness::{Api, Running};
use crate::install::Installed;
use crate::workload::Task;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Peer {
    Restate,
    Bullmq,
    #[value(alias = "graphile-worker")]
    Graphile,
    Dbos,
}

impl Peer {
    pub fn is_on_postgres(self) -> bool {
        matches!(self, Self::Graphile | Self::Dbos)
    }

    /// A queue's receiver and its worker get a process each, and so can use two cores.
    fn roles(self, task: Task) -> &'static [&'static str] {
        match self {
            Self::Bullmq | Self::Graphile if task != Task::Acknowledge => &["receiver", "worker"],
            _ => &["receiver"],
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Restate => "Restate",
            Self::Bullmq => "BullMQ",
            Self::Graphile => "graphile-worker",
            Self::Dbos => "DBOS",
        })
    }
}

enum Store {
    Postgres(Postgres),
    Files(Running, PathBuf),
}

pub struct Started {
    // Fields drop in this order: the apps go before their store.
    apps: Vec<Running>,
    store: Store,
    intake: String,
    control: Api,
}

fn start_redis(installed: &Installed, data: &Path, port: u16) -> Running {
    let mut serve = command(installed.programs().join("redis-server"), data);
    serve.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
    serve.args(["--appendonly", "yes", "--appendfsync", "always"]);
    serve.args(["--save", "", "--maxmemory-policy", "noeviction"]);
    let mut server = Running::start(&mut serve);
    server.wait_for("Ready to accept connections");
    server
}

/// The app waits for it to be ready.
fn start_restate(installed: &Installed, data: &Path, [node, admin, ingress]: [u16; 3]) -> Running {
    // Its usual 24 partitions are meant for more cores than these.
    let cores = std::thread::available_parallelism().unwrap().get();
    let partitions = (2 * cores).min(24);
    let config = format!(
        r#"disable-telemetry = true
log-filter = "warn"
default-num-partitions = {partitions}
listen-mode = "tcp"
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
bind-address = "127.0.0.1:{node}"
advertised-address = "http://127.0.0.1:{node}"
admin.bind-address = "127.0.0.1:{admin}"
ingress.bind-address = "127.0.0.1:{ingress}"
worker.invoker.concurrent-invocations-limit = 256
"#
    );
    fs::write(data.join("restate.toml"), config).unwrap();
    let mut serve = command(installed.restate(), data);
    Running::start(serve.args(["--config-file", "restate.toml", "--no-logo"]))
}

pub fn start(peer: Peer, setting: &Setting<'_>) -> Result<Started, String> {
    let (installed, task) = (setting.tools.peers.as_ref().unwrap(), setting.task);
    let data = setting.folder.join("data");
    fs::create_dir(&data).unwrap();
    let [port, first, second, third] = free_ports();
    let app_url = format!("http://127.0.0.1:{port}");
    let mut intake = format!("{app_url}/orders");
    let (store, store_url) = match peer {
        Peer::Graphile | Peer::Dbos => {
            let postgres = Postgres::start(setting.tools, setting.folder)?;
            let url = postgres.url.clone();
            (Store::Postgres(postgres), url)
        }
        Peer::Bullmq => (
            Store::Files(start_redis(installed, &data, first), data),
            format!("redis://127.0.0.1:{first}"),
        ),
        Peer::Restate => {
            intake = format!("http://127.0.0.1:{third}/orders/handle/send");
            if task == Task::Acknowledge {
                intake.push_str("?delay=24h");
            }
            let server = start_restate(installed, &data, [first, second, third]);
            let admin = format!("http://127.0.0.1:{second}");
            (Store::Files(server, data), admin)
        }
    };
    let name = peer.to_possible_value().unwrap();
    let start_app = |role| {
        let settings = json!({
            "role": role, "task": task.to_string(), "port": port, "store": store_url, "sink": setting.sink,
        });
        let mut node = command(installed.programs().join("node"), setting.folder);
        node.arg(installed.app(&format!("{}.js", name.get_name())));
        node.envs([("NODE_ENV", "production"), ("RESTATE_LOGGING", "ERROR")]);
        let mut app = Running::start(node.env("SETTINGS", settings.to_string()));
        app.wait_for("The app has started.");
        app
    };
    Ok(Started {
        apps: peer.roles(task).iter().map(start_app).collect(),
        store,
        intake,
        control: Api::new(app_url, String::new()),
    })
}

/// Space that is reserved past a file's end is left out, as are holes.
fn size_of(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|it| size_of(&it.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |it| it.len().min(it.blocks() * 512)),
    }
}

impl System for Started {
    fn intake(&self) -> String {
        self.intake.clone()
    }

    fn held(&self) -> u64 {
        self.control.get("/held").ok().as_u64().unwrap()
    }

    fn replay(&self) {
        self.control.post("/replay", json!({})).ok();
    }

    fn processes(&self) -> Vec<u32> {
        let store = match &self.store {
            Store::Postgres(postgres) => &postgres.server,
            Store::Files(server, _) => server,
        };
        self.apps.iter().chain([store]).map(Running::id).collect()
    }

    fn stored_bytes(&self) -> u64 {
        match &self.store {
            Store::Postgres(postgres) => postgres.stored_bytes(),
            Store::Files(_, data) => size_of(data),
        }
    }

    fn log(&mut self) -> String {
        Vec::from_iter(self.apps.iter_mut().map(last_lines)).join("\n")
    }
}
