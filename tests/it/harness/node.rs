//! One running server: the real binary, or its engine in this process with a clock that tests move.

use std::ops::Deref;

use rehook_engine::{Clock, Database, Engine, Options};
use rehook_sandbox::Sandbox;
use rehook_web::Surface;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::Api;
use super::folder::{Project, Running};

/// The key that an embedded server encrypts its secrets with.
pub const SECRET_KEY: [u8; 32] = [7; 32];

/// It is killed when dropped, as by `kill -9`.
pub struct Node {
    api: Api,
    pub(super) life: Life,
}

pub(super) enum Life {
    Process(Running),
    Embedded {
        clock: Clock,
        engine: Engine,
        runtime: Runtime,
    },
}

impl Deref for Node {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Node {
    pub fn spawn(folder: &Project, postgres: Option<&str>) -> Self {
        let mut command = folder.command("serve --listen 127.0.0.1:0");
        command.envs(postgres.map(|url| ("REHOOK_DATABASE", url)));
        let mut process = Running::server(&mut command);
        // `server.json` names only the folder's first node, and each prints its own address.
        let printed = process.wait_for("/in/").stdout;
        let url = printed.split_whitespace().find(|it| it.starts_with("http"));
        let token = folder.read(".rehook/admin-token").trim().to_owned();
        Self {
            api: Api::new(url.unwrap().to_owned(), token),
            life: Life::Process(process),
        }
    }

    pub(super) fn embed(folder: &Project, postgres: Option<&str>) -> Self {
        let node = Self::embed_idle(folder, postgres, Clock::system());
        node.start_work();
        folder.run("deploy").succeeds();
        node
    }

    /// Opens the store and answers requests, but runs nothing until [`start_work`](Self::start_work).
    /// It announces itself in the folder as the binary does, so that commands find it.
    pub fn embed_idle(folder: &Project, postgres: Option<&str>, clock: Clock) -> Self {
        let runtime = Runtime::new().unwrap();
        let token = format!("{:032x}", rand::random::<u128>());
        folder.write(".rehook/admin-token", &token);
        let options = Options {
            database: match postgres {
                Some(url) => Database::Postgres(url.into()),
                None => Database::Sqlite(folder.path.join(".rehook/rehook.db")),
            },
            secret_key: SECRET_KEY,
            admin_token: token.clone().into(),
            egress_allow: vec!["127.0.0.0/8".parse().unwrap()],
            public_url: "https://hooks.example.com".parse().ok(),
            sandbox: Sandbox::new(env!("CARGO_BIN_EXE_rehook").into()),
            clock: clock.clone(),
        };
        let (url, engine) = runtime.block_on(async {
            let engine = Engine::open(options).await.unwrap();
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let announcement = json!({ "url": url, "instance": engine.instance() });
            folder.write(".rehook/server.json", announcement.to_string());
            let never = Default::default();
            let limit = rehook_web::MOST_CONNECTIONS;
            tokio::spawn(rehook_web::serve(
                limit,
                engine.clone(),
                listener,
                Surface::All,
                never,
            ));
            (url, engine)
        });
        Self {
            api: Api::new(url, token),
            life: Life::Embedded {
                clock,
                engine,
                runtime,
            },
        }
    }

    pub fn start_work(&self) {
        match &self.life {
            Life::Embedded {
                engine, runtime, ..
            } => runtime.block_on(async { engine.start() }),
            Life::Process(_) => panic!("a process starts its work by itself"),
        }
    }

    pub fn process(&mut self) -> &mut Running {
        match &mut self.life {
            Life::Process(process) => process,
            Life::Embedded { .. } => panic!("only App::serve makes a process"),
        }
    }
}
