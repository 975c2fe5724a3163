//! Sends a script's requests, emails and Shopify calls.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rehook_egress::{Error, Reply, Request, destination, judge};
use rehook_model::SourceId;
use rehook_model::config::ProviderKind;
use rehook_model::journal::{Failure, Outcome, Permit};
use rehook_model::script::{self, Answer, Email, HttpRequest, Op};
use rehook_providers::shopify::{Admin, Call, Operation};
use tokio::time::Instant;
use url::Url;

use crate::Engine;
use crate::attempt::Mailer;
use crate::catalog::{Catalog, Hook, Source};

/// 8 MiB.
const LARGEST_REPLY: usize = 8 << 20;

pub(crate) enum Performed {
    Done(Outcome),
    /// The store failed, so the attempt must be taken up again.
    Interrupted,
    /// A called run has yet to finish.
    Waiting,
}

/// What one run's actions can reach.
pub(crate) struct World {
    pub engine: Engine,
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    source: Option<Arc<Source>>,
    account: Option<String>,
    reached: Mutex<Vec<String>>,
}

fn method_of(method: &str) -> Result<http::Method, Failure> {
    method.parse().map_err(|_| {
        Failure::refused(
            "invalid_request",
            format!("{method:?} is not an HTTP method"),
        )
    })
}

impl World {
    pub fn new(
        engine: &Engine,
        catalog: &Arc<Catalog>,
        hook: &Arc<Hook>,
        source: Option<SourceId>,
        account: Option<String>,
    ) -> Self {
        let source = catalog
            .source(source)
            .or_else(|| catalog.source_of(hook))
            .cloned();
        Self {
            engine: engine.clone(),
            catalog: catalog.clone(),
            hook: hook.clone(),
            source,
            account,
            reached: Mutex::default(),
        }
    }

    pub fn take_reached(&self) -> Vec<String> {
        std::mem::take(&mut self.reached.lock())
    }

    fn note_reached(&self, destination: String) {
        let mut reached = self.reached.lock();
        if !reached.contains(&destination) {
            reached.push(destination);
        }
    }

    /// Does any action but a call.
    pub async fn perform(&self, op: Op, permit: &Permit, deadline: Instant) -> Outcome {
        let result = match op {
            Op::Http(request) => self.http(request, permit, deadline).await,
            Op::Email(email) => Box::pin(self.email(email, permit, deadline)).await,
            op => Box::pin(self.shopify(op, permit, deadline)).await,
        };
        result.unwrap_or_else(Outcome::from)
    }

    async fn http(
        &self,
        request: HttpRequest,
        permit: &Permit,
        deadline: Instant,
    ) -> Result<Outcome, Failure> {
        let HttpRequest {
            method,
            mut headers,
            body,
            follow_redirects,
            ..
        } = request;
        let url: Url = request.url.parse().map_err(|error| {
            Failure::refused(
                "invalid_request",
                format!(
                    "{:?} is not a URL ({error})",
                    request.url.split('?').next().unwrap_or_default()
                ),
            )
        })?;
        if let Some(key) = permit
            .idempotency
            .filter(|_| headers.iter().all(|(name, _)| name != "idempotency-key"))
        {
            headers.push(("idempotency-key".to_owned(), format!("{key:032x}")));
        }
        let own_deadline = request
            .timeout_ms
            .and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
        let deadline = own_deadline.map_or(deadline, |own| own.min(deadline));
        let (largest_reply, sent_to) = (LARGEST_REPLY, url.clone());
        let request = Request {
            method: method_of(&method)?,
            url,
            headers,
            body,
            deadline,
            follow_redirects,
            largest_reply,
        };
        let is_secret = |value: &str| self.hook.masker.finds_secret(value);
        let result = self
            .engine
            .core
            .guarded
            .send_with_secrets(request, is_secret)
            .await;
        Ok(self.outcome(&method, &sent_to, permit, result))
    }

    fn outcome(
        &self,
        method: &str,
        url: &Url,
        permit: &Permit,
        result: Result<Reply, Error>,
    ) -> Outcome {
        let failure = judge(
            method,
            url,
            permit.class.writes(),
            &result,
            self.engine.core.clock.now(),
        );
        if failure.is_none() {
            self.note_reached(destination(url));
        }
        match (result, failure) {
            (
                Ok(Reply {
                    cut: Some(why),
                    status: 200..300,
                    ..
                }),
                None,
            ) => {
                let message = format!(
                    "{method} {} succeeded, but {why}",
                    rehook_egress::public_form(url)
                );
                Outcome {
                    answer: Answer::Error {
                        code: "reply_incomplete".to_owned(),
                        message,
                        details: None,
                    },
                    failure: None,
                }
            }
            (
                Ok(Reply {
                    status: 200..300, ..
                })
                | Err(_),
                Some(failure),
            ) => failure.into(),
            (
                Ok(Reply {
                    status,
                    headers,
                    body,
                    ..
                }),
                failure,
            ) => Outcome {
                answer: Answer::Reply(script::Reply {
                    status,
                    headers,
                    body,
                }),
                failure,
            },
            (Err(error), None) => Failure::refused("invalid_request", error.to_string()).into(),
        }
    }

    async fn email(
        &self,
        email: Email,
        permit: &Permit,
        deadline: Instant,
    ) -> Result<Outcome, Failure> {
        let workspace = self.hook.row.workspace;
        let config = self
            .catalog
            .workspace(workspace)
            .ok()
            .and_then(|workspace| workspace.settings.email.as_ref());
        let mailer = config
            .and_then(|config| Mailer::new(config).ok())
            .ok_or_else(|| {
                Failure::refused(
                    "email_not_configured",
                    "no mail server is set up; add [email] with smtp_url and from to rehook.toml",
                )
            })?;
        let client = self.engine.core.client_for_settings(workspace);
        let guard = client.guard_for(mailer.destination());
        mailer
            .send(
                email,
                permit.idempotency.unwrap_or_default(),
                &guard,
                deadline,
            )
            .await?;
        self.note_reached(mailer.destination());
        Ok(Outcome::value(None))
    }

    fn admin(&self) -> Result<Arc<Admin>, Failure> {
        let source = self
            .source
            .as_ref()
            .filter(|source| source.config.provider == ProviderKind::Shopify);
        let source = source.ok_or_else(|| {
            Failure::refused(
                "shopify_not_configured",
                "ctx.shopify needs an event from a Shopify source",
            )
        })?;
        let account = self.account.as_deref();
        let credentials = self.catalog.credentials(source, account);
        credentials.shops.get(&credentials.config, account)
    }

    async fn shopify(
        &self,
        op: Op,
        permit: &Permit,
        deadline: Instant,
    ) -> Result<Outcome, Failure> {
        let (admin, core, key) = (
            self.admin()?,
            &self.engine.core,
            permit.idempotency.map(|key| format!("{key:032x}")),
        );
        let client = core.client_for_settings(self.hook.row.workspace);
        let call = Call {
            client: &client,
            idempotency_key: key.as_deref(),
            deadline,
            largest_reply: LARGEST_REPLY,
            now: core.clock.now(),
        };
        match op {
            Op::ShopifyGraphql { query, variables } => {
                let outcome = admin
                    .graphql(call, &Operation::of(&query), &query, &variables)
                    .await?;
                self.note_reached(destination(&admin.graphql_url()?));
                Ok(outcome)
            }
            Op::ShopifyRest { method, path, body } => {
                let url = admin.rest_url(&path)?;
                let result = admin.rest(call, method_of(&method)?, &url, body).await?;
                Ok(self.outcome(&method, &url, permit, result))
            }
            _ => Err(Failure::refused("invalid_request", "this is not an action")),
        }
    }
}
