//! Puts a fixture's store in place, and opens it with this build.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use rehook_engine::Clock;
use serde_json::Value;

use super::destinations::Destinations;
use super::fixture::{Fixture, Kind, unpack};
use crate::harness::{Api, Database, Node, Project, SECRET_KEY, Scratch, eventually};

/// How the store reaches the new build.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// The server starts on it.
    InPlace(Database),
    /// `rehook move` copies the SQLite store to PostgreSQL.
    Moved,
    /// `rehook restore --resume` loads the backup into this database.
    Resumed(Database),
    /// `rehook restore` loads the backup into SQLite.
    Restored,
}

impl Route {
    fn fixture(self) -> Kind {
        match self {
            Self::InPlace(Database::Sqlite) | Self::Moved => Kind::Sqlite,
            Self::InPlace(Database::Postgres) => Kind::Postgres,
            Self::Resumed(_) | Self::Restored => Kind::Backup,
        }
    }

    pub fn files(self, format: &str) -> PathBuf {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        fixtures.join(format).join(self.fixture().folder())
    }

    fn database(self) -> Database {
        match self {
            Self::InPlace(database) | Self::Resumed(database) => database,
            Self::Moved => Database::Postgres,
            Self::Restored => Database::Sqlite,
        }
    }

    /// Gives the action under which the audit log has the copy, if there is one.
    pub fn copied_by(self) -> Option<&'static str> {
        match self {
            Self::InPlace(_) => None,
            Self::Moved => Some("move"),
            Self::Resumed(_) | Self::Restored => Some("restore"),
        }
    }
}

/// A server on an old store. It answers requests, and runs nothing until it is told to start its work.
///
/// Nothing is deployed, so the settings and the compiled scripts are the ones that the release stored.
pub struct Upgraded {
    // Fields drop in this order: the server stops sending before another test can take the destinations' ports.
    pub node: Node,
    pub destinations: Destinations,
    _postgres: Option<Scratch>,
    _folder: Project,
    pub clock: Clock,
    pub fixture: Fixture,
    pub route: Route,
    /// The writes that the test has expected so far.
    pub expected: Vec<String>,
}

impl Deref for Upgraded {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.node
    }
}

/// The server's time goes on from the kill, so nothing has expired or come due, whenever the test runs.
fn clock_at(time: Timestamp) -> Clock {
    let age = Timestamp::now().duration_since(time);
    if age.is_positive() {
        return Clock::behind(age.unsigned_abs());
    }
    let clock = Clock::system();
    clock.advance(age.unsigned_abs());
    clock
}

pub fn load(files: &Path, route: Route, folder: &Project, postgres: Option<&Scratch>) {
    folder.write("rehook.toml", "[server]\n");
    folder.write(".rehook/secret.key", BASE64_STANDARD.encode(SECRET_KEY));
    match route.fixture() {
        Kind::Sqlite => {
            for file in ["rehook.db", "rehook.db-wal"] {
                folder.write(&format!(".rehook/{file}"), unpack(files, file));
            }
        }
        Kind::Postgres => {
            let sql = String::from_utf8(unpack(files, "dump.sql")).unwrap();
            postgres.unwrap().connect().batch_execute(&sql).unwrap();
        }
        Kind::Backup => folder.write("backup.db", unpack(files, "backup.db")),
    }
    let command = match (route, postgres.map(|it| &it.url)) {
        (Route::InPlace(_), _) => return,
        (Route::Moved, url) => format!("move --to {}", url.unwrap()),
        (Route::Resumed(_), Some(url)) => format!("restore backup.db --resume --database {url}"),
        (Route::Resumed(_), None) => "restore backup.db --resume".to_owned(),
        (Route::Restored, _) => "restore backup.db".to_owned(),
    };
    folder.run(&command).succeeds();
}

impl Upgraded {
    pub fn open(format: &str, route: Route) -> Self {
        let files = route.files(format);
        let fixture = Fixture::read(&files);
        let folder = Project::empty();
        let postgres = (route.database() == Database::Postgres).then(Scratch::create);
        load(&files, route, &folder, postgres.as_ref());

        let destinations = Destinations::on(fixture.port, "after");
        destinations.serve_feed("/crm", 8, None);
        destinations.serve_feed("/stock", 5, None);
        for source in ["pay", "billing", "plans"] {
            destinations.serve_invoices(source, fixture.invoiced_at(), false);
        }
        let clock = clock_at(fixture.killed_at);
        let url = postgres.as_ref().map(|it| it.url.as_str());
        Self {
            node: Node::embed_idle(&folder, url, clock.clone()),
            destinations,
            _postgres: postgres,
            _folder: folder,
            clock,
            fixture,
            route,
            expected: Vec::new(),
        }
    }

    #[track_caller]
    pub fn note(&self, name: &str) -> &str {
        self.fixture.note(name)
    }

    /// Gives a client with the token that the fixture has for this workspace or role.
    pub fn client(&self, name: &str) -> Api {
        self.fixture.client(self, name)
    }

    /// Waits for the end of the reconciliation or recovery that is noted under `name`.
    pub fn ended(&self, list: &str, name: &str) -> Value {
        let path = format!("/api/{list}/{}", self.note(name));
        eventually(&format!("the {name} to end"), || {
            Some(self.get(&path).ok()).filter(|it| it["state"] != "running")
        })
    }
}
