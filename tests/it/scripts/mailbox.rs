//! An SMTP server that keeps what it accepts.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Debug, Clone, Default)]
pub struct Mail {
    /// The argument of `AUTH`.
    pub login: String,
    pub recipients: Vec<String>,
    pub headers: Vec<String>,
    pub body: String,
}

impl Mail {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

#[derive(Default)]
struct Shared {
    mails: Vec<Mail>,
    verdicts: VecDeque<&'static str>,
}

pub struct Mailbox {
    address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

impl Mailbox {
    /// Keeps the mail, and closes the connection without saying so.
    pub const HANG_UP: &str = "";

    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, shared) = (
            listener.local_addr().unwrap(),
            Arc::<Mutex<Shared>>::default(),
        );
        let state = shared.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || converse(&socket, &state));
            }
        });
        Self { address, shared }
    }

    /// The `[email]` table.
    pub fn config(&self) -> String {
        let url = format!("smtp://postie:p%40ss@{}", self.address);
        format!("[email]\nsmtp_url = \"{url}\"\nfrom = \"hooks@shop.test\"\n")
    }

    /// The reply to the next message, in place of 250.
    pub fn answer_next(&self, verdict: &'static str) {
        self.shared.lock().unwrap().verdicts.push_back(verdict);
    }

    pub fn mails(&self) -> Vec<Mail> {
        self.shared.lock().unwrap().mails.clone()
    }
}

fn converse(mut socket: &TcpStream, shared: &Mutex<Shared>) -> io::Result<()> {
    let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
    let mut say = |reply: &str| socket.write_all(format!("{reply}\r\n").as_bytes());
    let mut mail = Mail::default();
    say("220 ready")?;
    while let Some(line) = lines.next() {
        match line.split_once([' ', ':']).unwrap_or((&line, "")) {
            ("EHLO", _) => say("250-hello\r\n250 AUTH PLAIN")?,
            ("AUTH", login) => {
                login.clone_into(&mut mail.login);
                say("235 welcome")?;
            }
            ("RCPT", to) => {
                mail.recipients
                    .push(to.trim_start_matches("TO:").to_owned());
                say("250 ok")?;
            }
            ("DATA", _) => {
                say("354 go on")?;
                mail.headers = lines.by_ref().take_while(|it| !it.is_empty()).collect();
                let body: Vec<_> = lines.by_ref().take_while(|it| it != ".").collect();
                mail.body = body.join("\n");
                let mut shared = shared.lock().unwrap();
                let verdict = shared.verdicts.pop_front().unwrap_or("250 kept");
                if !verdict.starts_with(['4', '5']) {
                    shared.mails.push(std::mem::take(&mut mail));
                }
                if verdict == Mailbox::HANG_UP {
                    break;
                }
                say(verdict)?;
            }
            ("QUIT", _) => return say("221 bye"),
            _ => say("250 ok")?,
        }
    }
    Ok(())
}
