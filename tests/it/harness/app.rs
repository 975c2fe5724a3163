//! A project folder with its server, its database and a receiver.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use rehook_engine::Clock;
use rehook_model::Time;
use rustix::process::Signal;
use serde_json::Value;

use super::database::Scratch;
use super::folder::{Outcome, Project};
use super::node::{Life, Node};
use super::receiver::Receiver;
use super::{Api, Database, SECRET, eventually};

/// Its methods, and through them the [`Api`]'s, are what a scenario does.
///
/// `rehook.toml` has a Shopify source `shop`, whose table is the last before the scenario's own text, and lets
/// scripts call loopback. In that text and in every file, `${RECEIVER}` stands for the receiver's URL.
pub struct App {
    // Fields drop in this order: the server goes before what it uses.
    node: Node,
    pub receiver: Receiver,
    pub postgres: Option<Scratch>,
    pub folder: Project,
}

impl Deref for App {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.node
    }
}

type Files<'a> = &'a [(&'a str, &'a str)];

fn write(folder: &Project, receiver: &Receiver, file: &str, content: &str) {
    folder.write(file, content.replace("${RECEIVER}", &receiver.url));
}

fn manifest(config: &str) -> String {
    let server = "[server]\negress_allow = [\"127.0.0.0/8\"]";
    let shop = format!("[sources.shop]\nprovider = \"shopify\"\nsecrets = [\"{SECRET}\"]");
    format!("{server}\n\n{shop}\n\n{config}\n")
}

impl App {
    /// Served by the real binary.
    pub fn serve(database: Database, config: &str, files: Files) -> Self {
        Self::new(database, config, files, Node::spawn)
    }

    /// Served by the real binary, on this database.
    pub fn serve_on(database: Scratch, config: &str, files: Files) -> Self {
        Self::over(Some(database), config, files, Node::spawn)
    }

    /// Served in this process, so that [`advance`](Self::advance) can move its time.
    pub fn with_clock(database: Database, config: &str, files: Files) -> Self {
        Self::new(database, config, files, Node::embed)
    }

    /// The table of a hook on `shop` that forwards to the receiver's `/<name>`.
    pub fn forward(name: &str, settings: &str) -> String {
        let url = format!("${{RECEIVER}}/{name}");
        format!("[hooks.{name}]\nsource = \"shop\"\nforward = \"{url}\"\n{settings}\n")
    }

    /// The table of a hook on `shop` that runs `hooks/<name>.ts`.
    pub fn script(name: &str, settings: &str) -> String {
        format!("[hooks.{name}]\nsource = \"shop\"\nscript = \"hooks/{name}.ts\"\n{settings}\n")
    }

    fn new(
        database: Database,
        config: &str,
        files: Files,
        start: fn(&Project, Option<&str>) -> Node,
    ) -> Self {
        let postgres = (database == Database::Postgres).then(Scratch::create);
        Self::over(postgres, config, files, start)
    }

    fn over(
        postgres: Option<Scratch>,
        config: &str,
        files: Files,
        start: fn(&Project, Option<&str>) -> Node,
    ) -> Self {
        let (folder, receiver) = (Project::empty(), Receiver::start());
        write(&folder, &receiver, "rehook.toml", &manifest(config));
        for (file, content) in files {
            write(&folder, &receiver, file, content);
        }
        Self {
            node: start(&folder, postgres.as_ref().map(|it| it.url.as_str())),
            receiver,
            postgres,
            folder,
        }
    }

    pub fn write(&self, file: &str, content: &str) {
        write(&self.folder, &self.receiver, file, content);
    }

    /// Writes the files, and deploys the folder.
    pub fn deploy(&self, files: Files) {
        for (file, content) in files {
            self.write(file, content);
        }
        self.rehook("deploy").succeeds();
    }

    /// Deploys `config` in place of the one that the app began with.
    pub fn configure(&self, config: &str) {
        self.deploy(&[("rehook.toml", &manifest(config))]);
    }

    /// Runs a command in the folder, with this app's database.
    pub fn rehook(&self, arguments: &str) -> Outcome {
        let mut command = self.folder.command(arguments);
        command.envs(self.postgres_url().map(|url| ("REHOOK_DATABASE", url)));
        Outcome::of(&mut command)
    }

    pub fn advance(&self, by: Duration) {
        self.clock().advance(by);
    }

    /// Sets the system's clock ahead, as the server sees it, with no time going by.
    pub fn leap(&self, by: Duration) {
        self.clock().leap(by);
    }

    /// `time` is one that the API gave.
    pub fn advance_to(&self, time: &Value) {
        self.advance(Time::from(super::time(time)).since(self.clock().now()));
    }

    fn clock(&self) -> &Clock {
        match &self.node.life {
            Life::Embedded { clock, .. } => clock,
            Life::Process(_) => panic!("only App::with_clock can move its time"),
        }
    }

    /// Another node on PostgreSQL, which shares the folder's token and key. SQLite can have none.
    pub fn second_node(&self) -> Option<Node> {
        let url = self.postgres_url()?;
        Some(Node::spawn(&self.folder, Some(url)))
    }

    /// Another node, on the database at `url`, such as a proxy's.
    pub fn node_on(&self, url: &str) -> Node {
        Node::spawn(&self.folder, Some(url))
    }

    /// Starts the server again after it has exited, on the database at `url`.
    pub fn restart_on(&mut self, url: &str) {
        self.node = self.node_on(url);
    }

    #[allow(dead_code, reason = "a benchmark uses it")]
    pub fn process_id(&mut self) -> u32 {
        self.node.process().id()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.node.process().signal(signal);
    }

    /// What the server has printed so far.
    pub fn output(&mut self) -> Outcome {
        self.node.process().so_far()
    }

    pub fn wait_for_exit(&mut self) -> Outcome {
        eventually("the server to exit", || {
            Some(self.output()).filter(|it| it.status.is_some())
        })
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait_for_exit();
    }

    /// SIGTERM, which must end in status 0.
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        self.wait_for_exit().succeeds();
    }

    /// Starts the server again, on a new port, after it has exited.
    pub fn restart(&mut self) {
        match self.postgres_url().map(str::to_owned) {
            Some(url) => self.restart_on(&url),
            None => self.node = Node::spawn(&self.folder, None),
        }
    }

    pub fn sqlite_file(&self) -> PathBuf {
        self.folder.path.join(".rehook/rehook.db")
    }

    /// Changes the database behind the server's back.
    pub fn run_sql(&self, sql: &str) {
        match &self.postgres {
            Some(database) => database.connect().batch_execute(sql).unwrap(),
            None => {
                let file = rusqlite::Connection::open(self.sqlite_file()).unwrap();
                file.execute_batch(sql).unwrap();
            }
        }
    }

    /// All that the database holds, as raw bytes.
    pub fn stored_bytes(&self) -> Vec<u8> {
        let files =
            ["rehook.db", "rehook.db-wal"].map(|it| self.folder.path.join(".rehook").join(it));
        match &self.postgres {
            Some(database) => database.contents(),
            None => files.iter().flat_map(fs::read).flatten().collect(),
        }
    }

    fn postgres_url(&self) -> Option<&str> {
        self.postgres.as_ref().map(|it| it.url.as_str())
    }
}

impl Drop for App {
    fn drop(&mut self) {
        if let (true, Life::Process(process)) = (std::thread::panicking(), &mut self.node.life) {
            eprintln!("The server's log:\n{}", process.so_far().stderr);
        }
    }
}
