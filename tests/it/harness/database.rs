//! The two databases, and a fresh one for each test.

use postgres::{Client, NoTls};
use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Database {
    Sqlite,
    Postgres,
}

impl Database {
    /// PostgreSQL if `REHOOK_TEST_POSTGRES` names a server.
    #[allow(dead_code, reason = "the benchmarks use it")]
    pub fn at_hand() -> Self {
        std::env::var("REHOOK_TEST_POSTGRES").map_or(Self::Sqlite, |_| Self::Postgres)
    }
}

/// A new database on the server that `REHOOK_TEST_POSTGRES` names. It is dropped with this.
pub struct Scratch {
    pub url: String,
    name: String,
    server: String,
}

fn server_url() -> String {
    let url = std::env::var("REHOOK_TEST_POSTGRES");
    url.expect("REHOOK_TEST_POSTGRES names no server; scripts/test starts one")
}

fn connect(url: &str) -> Result<Client, postgres::Error> {
    Client::connect(url, NoTls)
}

impl Scratch {
    pub fn create() -> Self {
        Self::create_on(server_url())
    }

    pub fn create_on(server: String) -> Self {
        let name = format!("rehook_test_{:016x}", rand::random::<u64>());
        let create = format!("CREATE DATABASE {name}");
        connect(&server).unwrap().batch_execute(&create).unwrap();
        let mut url = Url::parse(&server).unwrap();
        url.set_path(&name);
        let url = url.into();
        Self { url, name, server }
    }

    pub fn connect(&self) -> Client {
        connect(&self.url).unwrap()
    }

    /// Every value in every table, as the bytes that PostgreSQL holds.
    pub fn contents(&self) -> Vec<u8> {
        let mut client = self.connect();
        let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";
        let mut contents = Vec::new();
        for table in client.query(tables, &[]).unwrap() {
            let name: &str = table.get(0);
            let copy = format!("COPY {name} TO STDOUT (FORMAT binary)");
            std::io::copy(&mut client.copy_out(&copy).unwrap(), &mut contents).unwrap();
        }
        contents
    }

    /// Cuts every connection to it, and lets new ones in only if `is_reachable`.
    pub fn set_reachable(&self, is_reachable: bool) {
        let (name, mut server) = (&self.name, connect(&self.server).unwrap());
        let allow = format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {is_reachable}");
        let cut =
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = $1";
        server.batch_execute(&allow).unwrap();
        server.execute(cut, &[name]).unwrap();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let drop = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        // A panic here would hide the test's own.
        let _ = connect(&self.server).and_then(|mut server| server.batch_execute(&drop));
    }
}
