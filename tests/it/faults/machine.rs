//! One server on SQLite, on a faulty disk, with a ledger.

use std::time::Instant;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use super::disk::Disk;
use super::ledger::{Ledger, Report};
use crate::harness::{Api, App, Database, Running, follow, until};

pub struct Machine {
    server: Option<Running>,
    pub ledger: Ledger,
    pub disk: Disk,
    pub random: SmallRng,
    /// When the latest server was started.
    pub started_at: Instant,
    app: App,
}

impl Machine {
    /// Its folder is deployed, and its server is not running.
    pub fn new(seed: u64) -> Self {
        let ledger = Ledger::new(seed);
        let mut app = App::serve(Database::Sqlite, &ledger.config(), Ledger::FILES);
        app.kill();
        Self {
            server: None,
            ledger,
            disk: Disk::new(app.folder.path.join(".rehook")),
            random: SmallRng::seed_from_u64(seed),
            started_at: Instant::now(),
            app,
        }
    }

    pub fn launch(&mut self) {
        let mut command = self.app.folder.command("serve --listen 127.0.0.1:0");
        self.disk.attach(&mut command);
        self.started_at = Instant::now();
        self.server = Some(Running::start(&mut command));
    }

    /// Launches the server, and aims the senders at it once it listens.
    pub fn start(&mut self) -> Api {
        self.launch();
        let printed = self.server.as_mut().unwrap().wait_for("/in/").stdout;
        let url = printed.split_whitespace().find(|it| it.starts_with("http"));
        let api = Api::new(url.unwrap().to_owned(), self.app.token.clone());
        self.ledger.aim([&api.url]);
        api
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        self.server.as_ref().unwrap().signal(Signal::KILL);
        self.wait_for_death();
    }

    pub fn wait_for_death(&mut self) {
        let ended = self.server.take().unwrap().end();
        self.ledger.aim([]);
        // The status of a process that a signal ended.
        ended.exits(-1);
    }

    pub fn wait_for_acknowledged(&self, count: u64) {
        let acknowledged = || self.ledger.acknowledged();
        follow("2xx answers", acknowledged, |it| *it >= count);
    }

    /// Waits for the disk's plan to strike so many more calls.
    pub fn wait_for_strikes(&self, count: u64) {
        let before = self.disk.struck();
        until("the fault", || self.disk.struck() >= before + count);
    }

    /// Keeps none, half or nearly all of what was not synced. Gives how many such changes there were.
    pub fn cut_power(&mut self) -> usize {
        let share = [0.0, 0.5, 0.98][self.random.random_range(0..3)];
        self.disk.cut_power(|| self.random.random_bool(share))
    }

    /// Fails unless every promise was kept and the database is sound.
    pub fn verdict(mut self, api: &Api) -> Report {
        let report = self.ledger.audit(api);
        report.assert_kept();
        assert_eq!(report.not_stored, 0, "{report}");
        self.kill();
        let file = self.app.folder.path.join(".rehook/rehook.db");
        let database = rusqlite::Connection::open(file).unwrap();
        let found = database.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
        assert_eq!(found.unwrap(), "ok");
        report
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if let (true, Some(server)) = (std::thread::panicking(), &mut self.server) {
            eprintln!("The latest server's log:\n{}", server.so_far().stderr);
        }
    }
}
