//! `fetch` and `ctx.http`.

use std::time::Duration;

use bytes::Bytes;
use rehook_egress::{Error, Reply, Request, destination, judge, public_form};
use rehook_model::api::{ActionKind, header_map};
use rehook_model::journal::{Ask, Class, Failure, Outcome, Permit};
use rehook_model::mask::Masker;
use rehook_model::script::{self, Answer, HttpRequest, Scope};
use tokio::time::Instant;
use url::{Position, Url};

use super::action::{Action, Performed, Performing, Unmasked};
use super::context::ActionContext;
use crate::base::Result;

/// 8 MiB.
pub(super) const LARGEST_REPLY: usize = 8 << 20;

pub(super) fn class_of(method: &str, has_own_key: bool) -> Class {
    match method {
        "GET" | "HEAD" => Class::Read,
        _ => Class::Write {
            repeatable: has_own_key || matches!(method, "PUT" | "DELETE"),
        },
    }
}

pub(super) fn before_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

pub(super) fn method_of(method: &str) -> Result<http::Method, Failure> {
    method.parse().map_err(|_| {
        Failure::refused(
            "invalid_request",
            format!("{method:?} is not an HTTP method"),
        )
    })
}

impl Action for HttpRequest {
    fn ask(&self, scope: Scope, masker: &Masker) -> Ask {
        let HttpRequest {
            method,
            headers,
            body,
            ..
        } = self;
        // Masking comes before parsing, which would respell a secret. A login in a URL is no more content than one in a header.
        let parsed = Url::parse(&masker.mask(self.url.clone())).ok();
        let has_login = |url: &&Url| !url.username().is_empty() || url.password().is_some();
        let without_login = parsed
            .as_ref()
            .filter(has_login)
            .map(|url| format!("{}{}", public_form(url), &url[Position::AfterPath..]));
        let url = without_login.as_ref().unwrap_or(&self.url);
        let host = parsed.as_ref().map_or(before_query(url), |url| {
            &url[Position::BeforeHost..Position::AfterPort]
        });
        let has_own_key = headers
            .iter()
            .any(|(name, value)| name == "idempotency-key" && !value.is_empty());
        let class = if self.unrecorded {
            Class::Unrecorded
        } else {
            class_of(method, has_own_key)
        };

        Unmasked {
            kind: ActionKind::Http,
            class,
            method,
            url,
            aim: before_query(url),
            target: format!("{method} {host}"),
            headers: header_map(headers),
            body,
        }
        .ask(scope, masker)
    }

    fn placeholder(&self) -> Outcome {
        empty_reply()
    }

    fn perform<'a>(
        &'a self,
        context: &'a ActionContext,
        permit: &'a Permit,
        deadline: Instant,
    ) -> Performing<'a> {
        Box::pin(async move {
            let url: Url = self.url.parse().map_err(|error| {
                let shown = self.url.split('?').next().unwrap_or_default();
                Failure::refused(
                    "invalid_request",
                    format!("{shown:?} is not a URL ({error})"),
                )
            })?;
            let mut headers = self.headers.clone();
            if let Some(key) = permit.idempotency
                && headers.iter().all(|(name, _)| name != "idempotency-key")
            {
                headers.push(("idempotency-key".to_owned(), format!("{key:032x}")));
            }
            let timeout = self.timeout_ms.map(Duration::from_millis);
            let own_deadline = timeout.and_then(|it| Instant::now().checked_add(it));
            let request = Request {
                method: method_of(&self.method)?,
                url: url.clone(),
                headers,
                body: self.body.clone(),
                deadline: own_deadline.map_or(deadline, |own| own.min(deadline)),
                follow_redirects: self.follow_redirects,
                largest_reply: LARGEST_REPLY,
            };
            let is_secret = |value: &str| context.hook.masker.finds_secret(value);
            let result = context.guarded.send_with_secrets(request, is_secret).await;
            Ok(Performed::Done(outcome_of(
                context,
                &self.method,
                &url,
                permit,
                result,
            )))
        })
    }
}

/// A 200 whose body is `{}`.
pub(super) fn empty_reply() -> Outcome {
    let reply = script::Reply {
        status: 200,
        headers: vec![("content-type".to_owned(), "application/json".to_owned())],
        body: Bytes::from_static(b"{}"),
    };
    Outcome {
        answer: Answer::Reply(reply),
        failure: None,
    }
}

pub(super) fn outcome_of(
    context: &ActionContext,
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
        context.db.now(),
    );
    if failure.is_none() {
        context.note_reached(destination(url));
    }
    let reply = match (result, &failure) {
        (Ok(reply), None) => reply,
        (Ok(reply), Some(_)) if !(200..300).contains(&reply.status) => reply,
        (_, Some(failure)) => return failure.clone().into(),
        (Err(error), None) => return Failure::refused("invalid_request", error.to_string()).into(),
    };
    let answer = match reply.cut.filter(|_| (200..300).contains(&reply.status)) {
        Some(why) => Answer::Error {
            code: "reply_incomplete".to_owned(),
            message: format!("{method} {} succeeded, but {why}", public_form(url)),
            details: None,
        },
        None => Answer::Reply(script::Reply {
            status: reply.status,
            headers: reply.headers,
            body: reply.body,
        }),
    };
    Outcome { answer, failure }
}
