//! Nodes that each reach PostgreSQL through a proxy of their own, known by their ids in the database.

use postgres::Client;

use crate::harness::{Api, App, Node, Proxy};

pub struct Member {
    id: i64,
    pub node: Node,
    pub proxy: Proxy,
}

pub struct Members {
    all: Vec<Member>,
    database: Client,
}

impl Members {
    pub fn start(app: &App, count: usize) -> Self {
        let mut members = Self {
            all: Vec::new(),
            database: app.postgres.as_ref().unwrap().connect(),
        };
        (0..count).for_each(|_| members.add(app));
        members
    }

    fn add(&mut self, app: &App) {
        let proxy = Proxy::start(&app.postgres.as_ref().unwrap().url);
        let node = app.node_on(&proxy.url);
        let id = self.number(app, "SELECT max(id) FROM nodes").unwrap();
        self.all.push(Member { id, node, proxy });
    }

    pub fn replace(&mut self, app: &App, id: i64) {
        self.all.retain(|it| it.id != id);
        self.add(app);
    }

    pub fn get(&mut self, id: i64) -> &mut Member {
        self.all.iter_mut().find(|it| it.id == id).unwrap()
    }

    /// The API of some node other than this one.
    pub fn api_beside(&self, id: i64) -> Api {
        self.all.iter().find(|it| it.id != id).unwrap().node.clone()
    }

    pub fn urls(&self, except: Option<i64>) -> impl Iterator<Item = &String> {
        let others = self.all.iter().filter(move |it| Some(it.id) != except);
        others.map(|it| &it.node.url)
    }

    pub fn are_ready(&self) -> bool {
        self.all
            .iter()
            .all(|it| it.node.get("/readyz").status == 200)
    }

    /// The first value that a query gives. It connects again if PostgreSQL has restarted.
    pub fn number(&mut self, app: &App, sql: &str) -> Option<i64> {
        let rows = self.database.query(sql, &[]).unwrap_or_else(|_| {
            self.database = app.postgres.as_ref().unwrap().connect();
            self.database.query(sql, &[]).unwrap()
        });
        rows.first().and_then(|row| row.get(0))
    }
}

impl Drop for Members {
    fn drop(&mut self) {
        for member in self.all.iter_mut().filter(|_| std::thread::panicking()) {
            let log = member.node.process().so_far().stderr;
            eprintln!("The log of node {}:\n{log}", member.id);
        }
    }
}
