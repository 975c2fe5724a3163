//! A project folder, and the commands that run in it.

mod process;
mod receiver;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use self::process::{Outcome, Running, terminal};
pub use self::receiver::Receiver;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub const FAILS: &str = r#"throw new Error("out of stock");"#;

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The first word of `text` that begins with `prefix`, less any punctuation after it.
pub fn id_in(text: &str, prefix: &str) -> String {
    let start = text
        .find(prefix)
        .unwrap_or_else(|| panic!("no {prefix} in:\n{text}"));
    let is_in_id = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
    text[start..].chars().take_while(is_in_id).collect()
}

/// `REHOOK_BIN` names another build, so that a benchmark can compare two.
fn binary() -> PathBuf {
    let path = std::env::var_os("REHOOK_BIN").unwrap_or(env!("CARGO_BIN_EXE_rehook").into());
    std::path::absolute(path).unwrap()
}

pub struct Project {
    pub path: PathBuf,
    _parent: TempDir,
}

impl Project {
    /// Its path has a space and an accent, as people's do.
    pub fn empty() -> Self {
        let parent = tempfile::tempdir().unwrap();
        let path = parent.path().join("café hooks");
        fs::create_dir(&path).unwrap();
        Self {
            path,
            _parent: parent,
        }
    }

    /// A source `shop`, and a hook `ship` that runs `body` and is never retried by itself.
    pub fn with_hook(body: &str) -> Self {
        let project = Self::empty();
        project.write(".env", "SHOP_SECRET=hush-hush\n");
        project.write(
            "rehook.toml",
            r#"[server]
egress_allow = ["127.0.0.0/8"]

[sources.shop]
provider = "shopify"
secrets = ["${SHOP_SECRET}"]

[hooks.ship]
source = "shop"
script = "hooks/ship.ts"
retry = []
"#,
        );
        project.set_hook(body);
        project
    }

    /// `body` begins on line 4.
    pub fn set_hook(&self, body: &str) {
        let head = "import type { Context, Event } from \"rehook\";\nexport default async function (event: Event, ctx: Context) {\n  const order: any = event.data;";
        self.write("hooks/ship.ts", format!("{head}\n  {body}\n}}\n"));
    }

    pub fn deploy_hook(&self, body: &str) {
        self.set_hook(body);
        self.run("deploy").succeeds();
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path.join(file)).unwrap()
    }

    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "no {old} in {file}");
        self.write(file, text.replace(old, new));
    }

    /// `rehook` with these arguments, split as a shell would, in the folder and a bare environment.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(binary());
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(&self.path)
            .env_clear()
            .env("TZ", "UTC0")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).succeeds().json()
    }

    pub fn serve(&self) -> Running {
        Running::server(&mut self.command("serve --listen 127.0.0.1:0"))
    }

    pub fn server_url(&self) -> String {
        let announced: Value = serde_json::from_str(&self.read(".rehook/server.json")).unwrap();
        announced["url"].as_str().unwrap().to_owned()
    }

    /// Delivers `body` as an order, waits for its runs, and gives the event's id.
    pub fn deliver(&self, body: impl AsRef<[u8]>) -> String {
        self.write("order.json", body);
        let sent = self
            .run("trigger shop orders/create --data order.json")
            .succeeds();
        self.settle();
        id_in(&sent.stdout, "evt_")
    }

    /// Delivers orders numbered from 1.
    pub fn deliver_orders(&self, count: u32) {
        for id in 1..=count {
            self.deliver(format!(r#"{{"id":{id},"name":"order {id}"}}"#));
        }
    }

    pub fn settle(&self) {
        let is_idle = || self.runs("--status pending,running,waiting").is_empty();
        eventually("the runs to finish", || is_idle().then_some(()));
    }

    /// Newest first.
    pub fn runs(&self, filters: &str) -> Vec<Value> {
        let page = self.json(&format!("runs --limit 1000 {filters}"));
        page["items"].as_array().unwrap().clone()
    }

    pub fn latest_run(&self) -> String {
        self.runs("")[0]["id"].as_str().unwrap().to_owned()
    }
}
