//! A client of one node: its ingest route, and its API with the admin's token.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{Delivery, RUNTIME, at_once, eventually, follow, id, text};

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    /// Integers keep their digits as far as 2^64.
    #[track_caller]
    pub fn json(&self) -> Value {
        let parsed = serde_json::from_slice(&self.body);
        parsed.unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{:?}", self.body);
        self.json()
    }

    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> Value {
        assert_eq!(self.status, status, "{:?}", self.body);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        let problem = self.json();
        assert_eq!(problem["code"], code, "{problem}");
        problem
    }

    #[track_caller]
    pub fn refused(&self, code: &str) -> Value {
        self.problem(409, code)
    }

    /// A 400 whose detail has `cause` in it.
    #[track_caller]
    pub fn invalid(&self, cause: &str) {
        let problem = self.problem(400, "invalid_request");
        let names_it = text(&problem["detail"]).contains(cause);
        assert!(names_it, "no {cause:?} in {problem}");
    }
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
    http: Client,
}

impl Api {
    pub fn new(url: String, token: String) -> Self {
        // This fails only if a provider is installed already.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let builder = Client::builder().no_proxy().tls_certs_only([]);
        let http = builder.timeout(Duration::from_secs(60)).build().unwrap();
        Self { url, token, http }
    }

    /// With no token.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.url);
        self.http.request(method.parse().unwrap(), url)
    }

    pub fn authorized(&self, method: &str, path: &str) -> RequestBuilder {
        self.request(method, path).bearer_auth(&self.token)
    }

    pub fn try_send(&self, request: RequestBuilder) -> reqwest::Result<Answer> {
        RUNTIME.block_on(async {
            let response = request.send().await?;
            Ok(Answer {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body: response.bytes().await?,
            })
        })
    }

    #[track_caller]
    pub fn send(&self, request: RequestBuilder) -> Answer {
        self.try_send(request).unwrap()
    }

    /// For a stream: a success is left unread, and has an empty body.
    pub fn open(&self, request: RequestBuilder, query: &str) -> Answer {
        let mut request = request.build().unwrap();
        request.url_mut().set_query(Some(query));
        RUNTIME.block_on(async {
            let response = self.http.execute(request).await.unwrap();
            Answer {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body: match response.status().is_success() {
                    true => Bytes::new(),
                    false => response.bytes().await.unwrap(),
                },
            }
        })
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(self.authorized("GET", path))
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send(self.authorized("POST", path).json(&body))
    }

    /// Every page of a list.
    #[track_caller]
    pub fn list(&self, path: &str, query: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{path}?limit=1000&{query}{cursor}")).ok();
            items.extend_from_slice(page["items"].as_array().unwrap());
            match page["nextCursor"].as_str() {
                Some(next) => cursor = format!("&cursor={next}"),
                None => return items,
            }
        }
    }

    pub fn try_deliver(&self, delivery: &Delivery) -> reqwest::Result<Answer> {
        let mut request = self.request("POST", &format!("/in/{}", delivery.source));
        for (name, value) in &delivery.headers {
            request = request.header(name, value.as_bytes());
        }
        self.try_send(request.body(delivery.body.clone()))
    }

    #[track_caller]
    pub fn offer(&self, delivery: &Delivery) -> Answer {
        self.try_deliver(delivery).unwrap()
    }

    /// Gives the event's id. A busy machine may have to be asked again.
    #[track_caller]
    pub fn deliver(&self, delivery: &Delivery) -> String {
        let is_overloaded = |it: &Answer| it.status == 503 && it.json()["code"] == "overloaded";
        let answer = eventually("room for a delivery", || {
            Some(self.offer(delivery)).filter(|it| !is_overloaded(it))
        });
        id(&answer.ok()).to_owned()
    }

    /// Gives the id of the event's only run, which may not have started.
    #[track_caller]
    pub fn start(&self, delivery: &Delivery) -> String {
        let runs = self.runs(&format!("eventId={}", self.deliver(delivery)));
        assert_eq!(runs.len(), 1, "{runs:?}");
        id(&runs[0]).to_owned()
    }

    /// In no particular order.
    pub fn deliver_orders(&self, ids: RangeInclusive<u64>) {
        const SENDERS: usize = 16;
        at_once(SENDERS, |sender| {
            for id in ids.clone().skip(sender).step_by(SENDERS) {
                self.deliver(&Delivery::order(id));
            }
        });
    }

    /// Newest first.
    #[track_caller]
    pub fn runs(&self, query: &str) -> Vec<Value> {
        self.list("/api/runs", query)
    }

    #[track_caller]
    pub fn count(&self, query: &str) -> u64 {
        let answer = self.get(&format!("/api/runs/count?{query}")).ok();
        answer["count"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn run(&self, id: &str) -> Value {
        self.get(&format!("/api/runs/{id}")).ok()
    }

    pub fn replay(&self, run: &str, options: Value) -> Answer {
        self.post(&format!("/api/runs/{run}/replay"), options)
    }

    pub fn retry(&self, run: &str, options: Value) -> Answer {
        self.post(&format!("/api/runs/{run}/retry"), options)
    }

    pub fn cancel(&self, run: &str) -> Answer {
        self.post(&format!("/api/runs/{run}/cancel"), json!({}))
    }

    pub fn switch(&self, hook: &str, enabled: bool) {
        let path = format!("/api/hooks/{hook}");
        let hook = self.patch(&path, json!({ "enabled": enabled })).ok();
        assert_eq!(hook["enabled"], enabled);
    }

    /// Waits for the run to have `status`, and fails at once if it finishes with another.
    #[track_caller]
    pub fn wait_for(&self, run: &str, status: &str) -> Value {
        let run = eventually(&format!("{run} to be {status}"), || {
            let run = self.run(run);
            (run["status"] == status || !run["finishedAt"].is_null()).then_some(run)
        });
        assert_eq!(run["status"], status, "{run:#}");
        run
    }

    /// Waits for the attempt of this number to end, however it does.
    pub fn wait_for_attempt(&self, run: &str, number: u64) -> Value {
        eventually(&format!("attempt {number} of {run}"), || {
            let run = self.run(run);
            let is_idle = run["status"] != "pending" && run["status"] != "running";
            (is_idle && run["attempt"].as_u64() >= Some(number)).then_some(run)
        })
    }

    /// Waits until no run is pending or running.
    pub fn settle(&self) {
        let busy = || self.count("status=pending,running");
        follow("the runs to settle", busy, |busy| *busy == 0);
    }
}
