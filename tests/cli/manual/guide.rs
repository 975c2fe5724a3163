//! The getting-started guide, done as a reader would do it.
//!
//! A `console` block is run through a shell, and any output that it shows is compared. Another block
//! is a file, which its first line names. Only the ports differ from the page, as they may be taken.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use regex_lite::{Captures, Regex};
use sha2::Sha256;

use super::page::Page;
use super::{assert_none, found};
use crate::harness::{Outcome, Project, Receiver, Running, eventually};

const SERVER: &str = "127.0.0.1:4700";
const INGEST: &str = "127.0.0.1:4701";
const APP: &str = "http://localhost:3000";
const ANY_PORT: &str = "127.0.0.1:0";
const ID: &str = r"\b(evt|run|err|bat)_[0-9a-z]{12,}";
const TIME: &str = r"\d{4}.\d\d.\d\d \d\d:\d\d:\d\d";

#[test]
fn the_guide_works_as_written() {
    let mut reader = Reader::new();
    for block in Page::read("docs/getting-started.md").blocks() {
        match block.language.as_str() {
            "console" => reader.follow(&block.text),
            _ => reader.save(&block.text),
        }
    }
    assert!(reader.read("rehook.toml").contains(SERVER));

    let forwards = reader.app.requests("/webhooks/shopify");
    assert_eq!(forwards.len(), 1);
    let secret = found(r"SHOPIFY_SECRET=(\S+)", &reader.read(".env")).pop_first();
    let mac = Hmac::<Sha256>::new_from_slice(secret.unwrap().as_bytes()).unwrap();
    let signature = mac.chain_update(&forwards[0].body).finalize().into_bytes();
    assert_eq!(
        forwards[0].headers["x-shopify-hmac-sha256"],
        BASE64_STANDARD.encode(signature)
    );
}

#[test]
fn the_guide_keeps_its_commands_in_blocks_where_they_are_run() {
    let guide = Page::read("docs/getting-started.md");
    let in_prose = guide.spans().filter(|it| it.starts_with("rehook "));
    assert_none("commands in prose", in_prose);
}

struct Reader {
    server: Option<Running>,
    app: Receiver,
    /// The shell's working folder.
    folder: PathBuf,
    /// The real id for each of the page's.
    ids: HashMap<String, String>,
    home: Project,
}

impl Reader {
    fn new() -> Self {
        let home = Project::empty();
        fs::create_dir(home.path.join("bin")).unwrap();
        symlink(home.command("").get_program(), home.path.join("bin/rehook")).unwrap();
        Self {
            server: None,
            app: Receiver::start(),
            folder: home.path.clone(),
            ids: HashMap::new(),
            home,
        }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    fn save(&self, text: &str) {
        let first = text.lines().next().unwrap();
        let (file, before) = match (first.strip_prefix("// "), first.strip_prefix("# Add to ")) {
            (Some(file), _) => (file, String::new()),
            (_, Some(file)) => (file, self.read(file)),
            _ => panic!("this block does not name its file:\n{text}"),
        };
        let text = before + &text.replace(APP, &self.app.url);
        fs::write(self.folder.join(file), text).unwrap();
    }

    fn follow(&mut self, session: &str) {
        for step in session.strip_prefix("$ ").unwrap().split("\n$ ") {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let line = self.with_real_ids(line).replace(INGEST, ANY_PORT);
            let printed = match line.starts_with("rehook serve") {
                true => self.serve(&line, shown),
                false => self.run(&line),
            };
            if !shown.is_empty() {
                self.compare(&line, shown, &printed);
            }
        }
    }

    fn shell(&self, script: &str) -> Command {
        let path = format!("{}/bin:/usr/bin:/bin", self.home.path.display());
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", script]).current_dir(&self.folder);
        shell.env_clear().env("PATH", path).stdin(Stdio::null());
        shell.env("HOME", &self.home.path);
        shell.env("REHOOK_LISTEN", ANY_PORT);
        shell
    }

    fn serve(&mut self, line: &str, shown: &str) -> String {
        if let Some(earlier) = self.server.take() {
            earlier.stop().succeeds();
        }
        let mut server = Running::server(&mut self.shell(&format!("exec {line}")));
        let printed = eventually("the server's addresses", || {
            Some(server.so_far().stdout).filter(|it| it.lines().count() >= shown.lines().count())
        });
        self.server = Some(server);
        printed
    }

    fn run(&mut self, line: &str) -> String {
        let script = format!("exec 2>&1\n{line}\nprintf %s \"$PWD\" >\"$HOME/folder\"");
        let outcome = Outcome::of(&mut self.shell(&script));
        assert_eq!(outcome.status, Some(0), "$ {line}\n{}", outcome.stdout);
        self.folder = self.home.read("folder").into();
        // A reader types more slowly than a hook runs.
        if self.server.is_some() {
            eventually("the runs to finish", || {
                let mut list = self.shell("rehook runs --status pending,running --json");
                let page = Outcome::of(&mut list).succeeds().json();
                page["items"][0].is_null().then_some(())
            });
        }
        outcome.stdout
    }

    fn with_real_ids(&self, text: &str) -> String {
        let real = |id: &Captures| self.ids.get(&id[0]).cloned().unwrap_or(id[0].to_owned());
        Regex::new(ID).unwrap().replace_all(text, real).into_owned()
    }

    /// `…` stands for any text, or alone for any lines. An id takes its value where it is first shown.
    fn compare(&mut self, line: &str, shown: &str, printed: &str) {
        let pattern = regex_lite::escape(&without_padding(shown));
        let pattern = Regex::new(r"\d{4}\\-\d\d\\-\d\d \d\d:\d\d:\d\d")
            .unwrap()
            .replace_all(&pattern, TIME);
        let ids = Regex::new(ID).unwrap();
        let pattern = ids.replace_all(&pattern, r"(${1}_\w+)");
        let pattern = pattern.replace(&regex_lite::escape(SERVER), r"127\.0\.0\.1:\d+");
        let lines = pattern.lines().map(|line| match line {
            "…" => r"(?:.*\n)*".to_owned(),
            line => line.replace('…', ".*") + r"\n",
        });
        let pattern = Regex::new(&format!("^{}$", lines.collect::<String>())).unwrap();
        let differs = format!("$ {line}\nThe guide shows:\n{shown}\nIt printed:\n{printed}");
        let printed = without_padding(printed);
        let captures = pattern.captures(&printed);
        let captures = captures.unwrap_or_else(|| panic!("{differs}"));
        for (id, real) in ids.find_iter(shown).zip(captures.iter().flatten().skip(1)) {
            let known = self.ids.entry(id.as_str().to_owned());
            let known = known.or_insert_with(|| real.as_str().to_owned());
            assert_eq!(known, real.as_str(), "{differs}");
        }
    }
}

/// The width of a column depends on what is in it.
fn without_padding(text: &str) -> String {
    let tidy = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
    text.lines().map(tidy).collect()
}
