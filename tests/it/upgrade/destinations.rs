//! All that a fixture's server sends to: an app, a mail server, Shopify, Stripe and the polled APIs. The program
//! that makes fixtures shares this module.
//!
//! A journal knows a write by its whole URL, so the destinations must listen on the ports that they had when the
//! store was made. Tests of one fixture therefore run one after another: each waits until the ports are free.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use url::Url;

use super::mailbox::{Mail, Mailbox};
use crate::harness::{Receiver, Reply, Request};

const PORT_PATIENCE: Duration = Duration::from_secs(300);
const PAGE: usize = 2;
const GRAPHQL: &str = "/shopify/admin/api/2026-10/graphql.json";
pub const LARGE_BODY: &str = r#"{"id":81,"topic":"Product","action":"update","query_variables":{"productId":"gid://shopify/Product/81"}}"#;

/// A request or an email that a destination received.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sent {
    /// An email's is `MAIL`.
    pub method: String,
    /// The path with its query, or an email's subject.
    pub target: String,
    pub body: String,
    /// What a destination would know a repeat by: the `Idempotency-Key`, a forward's event, or the `Message-ID`.
    pub key: Option<String>,
}

impl From<&Request> for Sent {
    fn from(request: &Request) -> Self {
        let names = ["idempotency-key", "rehook-event-id"];
        let name = names.iter().find(|it| request.headers.contains_key(**it));
        Self {
            method: request.method.clone(),
            target: request.path.clone(),
            body: String::from_utf8_lossy(&request.body).into_owned(),
            key: name.map(|name| request.header(name).to_owned()),
        }
    }
}

impl From<&Mail> for Sent {
    fn from(mail: &Mail) -> Self {
        Self {
            method: "MAIL".to_owned(),
            target: mail.header("Subject").unwrap_or_default().to_owned(),
            body: mail.body.clone(),
            key: mail.header("Message-ID").map(str::to_owned),
        }
    }
}

pub struct Destinations {
    // Fields drop in this order: whoever gets the receiver's port next finds the mail server's free too.
    _mail_relay: Runtime,
    mail_port: u16,
    pub mailbox: Mailbox,
    pub receiver: Receiver,
}

fn once_free<T>(port: u16, bind: impl Fn() -> io::Result<T>) -> T {
    let deadline = Instant::now() + PORT_PATIENCE;
    loop {
        match bind() {
            Ok(bound) => return bound,
            Err(error) if error.kind() == ErrorKind::AddrInUse && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(50));
            }
            Err(error) => panic!("the fixture needs port {port} of 127.0.0.1: {error}"),
        }
    }
}

/// Passes the connections to `port` on to the mailbox, until the runtime is dropped.
fn relay_mail(port: u16, mailbox: &Mailbox) -> Runtime {
    let config = mailbox.config();
    let url = Url::parse(config.split('"').nth(1).unwrap()).unwrap();
    let mailbox = ("127.0.0.1", url.port().unwrap());
    let mut runtime = Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).enable_io().build().unwrap();
    let bind = || runtime.block_on(TcpListener::bind(("127.0.0.1", port)));
    let listener = once_free(port, bind);
    runtime.spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut server = TcpStream::connect(mailbox).await?;
                client.set_nodelay(true)?;
                server.set_nodelay(true)?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    runtime
}

fn parameter(request: &Request, name: &str) -> Option<String> {
    let url = Url::parse(&format!("http://api{}", request.path)).unwrap();
    let found = url.query_pairs().find(|(each, _)| each == name);
    found.map(|(_, value)| value.into_owned())
}

fn number(request: &Request, name: &str) -> Option<i64> {
    parameter(request, name).map(|it| it.parse().unwrap())
}

impl Destinations {
    /// Takes `port` and the next one. Replies hold `era`, so a reply from the journal differs from a fresh one.
    pub fn on(port: u16, era: &'static str) -> Self {
        let receiver = once_free(port, || Receiver::on(port));
        let notes = "/shopify/admin/api/2026-10/notes.json";
        for path in ["/price", "/pack/box", "/pack/lid", notes] {
            receiver.answer(path, Reply::json(json!({ "era": era })));
        }
        let data = json!({ "shop": { "name": era }, "tagsAdd": { "userErrors": [] } });
        receiver.answer(GRAPHQL, Reply::json(json!({ "data": data })));
        let binary = [b"\0\xff", era.as_bytes()].concat();
        receiver.answer("/binary", Reply::ok().body(binary));
        receiver.answer("/refuse", Reply::status(422).body(era));
        receiver.answer("/vanish", Reply::hang_up());
        receiver.answer("/blob", Reply::ok().body(LARGE_BODY));
        receiver.answer("/rates", Reply::json(json!([])));
        let nothing = Reply::json(json!({ "data": [], "has_more": false }));
        for source in ["pay", "billing", "plans"] {
            receiver.answer(&format!("/{source}/v1/events"), nothing.clone());
            let endpoints = format!("/{source}/v1/webhook_endpoints");
            receiver.answer(&endpoints, Reply::status(403));
        }
        let mailbox = Mailbox::start();
        Self {
            _mail_relay: relay_mail(port + 1, &mailbox),
            mail_port: port + 1,
            mailbox,
            receiver,
        }
    }

    #[allow(dead_code, reason = "the program that makes fixtures uses it")]
    pub fn smtp_url(&self) -> String {
        format!("smtp://mailer:invented@127.0.0.1:{}", self.mail_port)
    }

    /// Lists the items 1 to `last` in pages. The page that follows the item `held_after` gets no answer.
    pub fn serve_feed(&self, path: &str, last: i64, held_after: Option<i64>) {
        let url = format!("{}{path}", self.receiver.url);
        self.receiver.answer_with(path, move |request| {
            let since = number(request, "since").unwrap();
            let page_after = number(request, "after");
            let ids = page_after.unwrap_or(since) + 1..=last;
            let ids: Vec<_> = ids.take(PAGE).collect();
            let end = ids.last().filter(|id| **id < last);
            let next = end.map(|id| format!("{url}?since={since}&after={id}"));
            let data: Vec<_> = ids.iter().map(|id| json!({ "id": id })).collect();
            let reply = Reply::json(json!({ "data": data, "next": next }));
            match page_after.zip(held_after) {
                Some((after, held)) if after >= held => reply.held(),
                _ => reply,
            }
        });
    }

    /// Lists six events as Stripe does, newest first and in pages. With `holds`, only the first page is answered.
    /// The event `evt_N` is about the invoice `in_N`, and they are listed as 6, 4, 5, 3, 2, 1.
    pub fn serve_invoices(&self, source: &str, created: i64, holds: bool) {
        let events = [6, 4, 5, 3, 2, 1].map(|number| {
            let invoice = json!({ "id": format!("in_{number}"), "object": "invoice" });
            json!({
                "id": format!("evt_{number}"),
                "type": "invoice.paid",
                "created": created,
                "data": { "object": invoice },
            })
        });
        let path = format!("/{source}/v1/events");
        self.receiver.answer_with(&path, move |request| {
            if request.header("authorization") != "Bearer sk_invented" {
                return Reply::status(401);
            }
            let from = number(request, "created[gte]").unwrap();
            let to = number(request, "created[lt]").unwrap();
            let mut listed = events.iter().filter(|_| (from..to).contains(&created));
            let after = parameter(request, "starting_after");
            if let Some(after) = &after {
                listed.find(|it| it["id"] == **after);
            }
            let data: Vec<&Value> = listed.by_ref().take(PAGE).collect();
            let reply = Reply::json(json!({ "data": data, "has_more": listed.next().is_some() }));
            match holds && after.is_some() {
                true => reply.held(),
                false => reply,
            }
        });
    }

    /// Gives the requests so far, and then the emails.
    pub fn sent(&self) -> Vec<Sent> {
        let requests = self.receiver.requests("/");
        let mails = self.mailbox.mails();
        let requests = requests.iter().map(Sent::from);
        requests.chain(mails.iter().map(Sent::from)).collect()
    }
}
