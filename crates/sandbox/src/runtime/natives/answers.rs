//! Hands the server's answer to the code that waits for it.

use rehook_model::script::{Answer, OpId, Reply};
use rquickjs::prelude::List;
use rquickjs::{Ctx, Error, Function, IntoJs, Object, Result, Value};
use url::{Position, Url};

use crate::runtime::convert::{self, bytes_to_js, headers_to_js};
use crate::runtime::host::{Expecting, Host};
use crate::runtime::json;
use crate::runtime::pooled::RuntimeData;

enum Outcome<'js> {
    Value(Value<'js>),
    /// The properties of the error to throw.
    Failure(Object<'js>),
}

pub fn settle<'js>(ctx: &Ctx<'js>, host: &Host, id: OpId, answer: Answer) -> Result<()> {
    let Some(expecting) = host.withdraw(id) else {
        return Ok(());
    };
    let outcome = match interpret(ctx, answer, expecting) {
        // An unreadable answer, such as JSON that is nested too deeply, fails the call that asked.
        Err(Error::Exception) if !host.budget.must_stop() => {
            let cause = ctx.catch();
            let failure = Object::new(ctx.clone())?;
            let reason = cause.get::<convert::Text>()?.0;
            failure.set("message", format!("The answer cannot be read: {reason}"))?;
            Outcome::Failure(failure)
        }
        outcome => outcome?,
    };
    let settle: Function = RuntimeData::core(ctx)?.get("settle")?;
    match outcome {
        Outcome::Value(value) => settle.call((id, value)),
        Outcome::Failure(failure) => settle.call((id, rquickjs::Undefined, failure)),
    }
}

fn interpret<'js>(ctx: &Ctx<'js>, answer: Answer, expecting: Expecting) -> Result<Outcome<'js>> {
    match (answer, expecting) {
        (Answer::Value(json), _) => {
            let value = json.map(|json| json::parse(ctx, &json)).transpose()?;
            Ok(Outcome::Value(value.into_js(ctx)?))
        }
        (
            Answer::Error {
                code,
                message,
                details,
            },
            _,
        ) => {
            let failure = Object::new(ctx.clone())?;
            failure.set("message", message)?;
            failure.set("code", code)?;
            if let Some(details) = details {
                failure.set("details", json::try_parse(ctx, &details)?)?;
            }
            Ok(Outcome::Failure(failure))
        }
        (Answer::Reply(reply), Expecting::Response) => {
            let headers: Vec<_> = reply.headers.into_iter().map(List).collect();
            let status = http::StatusCode::from_u16(reply.status).ok();
            let reason = status.and_then(|status| status.canonical_reason());
            let body = bytes_to_js(ctx, &reply.body)?;
            let parts = (reply.status, headers, body, reason);
            Ok(Outcome::Value(List(parts).into_js(ctx)?))
        }
        (Answer::Reply(reply), Expecting::Data { method, url }) if !is_success(&reply) => {
            let failure = with_data(ctx, &reply)?;
            let message = format!("{method} {} answered {}", target(&url), reply.status);
            failure.set("message", message)?;
            Ok(Outcome::Failure(failure))
        }
        (Answer::Reply(reply), _) => Ok(Outcome::Value(with_data(ctx, &reply)?.into_value())),
    }
}

fn is_success(reply: &Reply) -> bool {
    (200..300).contains(&reply.status)
}

fn with_data<'js>(ctx: &Ctx<'js>, reply: &Reply) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    object.set("status", reply.status)?;
    object.set("headers", headers_to_js(ctx, &reply.headers)?)?;
    let text = convert::decode(&reply.body);
    match json::try_parse(ctx, &text)? {
        Some(data) => object.set("data", data)?,
        None => object.set("data", text.as_ref())?,
    }
    Ok(object)
}

/// Returns the URL without the parts that tend to hold credentials.
fn target(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) => {
            let host_and_path = &url[Position::BeforeHost..Position::AfterPath];
            format!("{}://{host_and_path}", url.scheme())
        }
        Err(_) => url.split(['?', '#']).next().unwrap_or(url).to_owned(),
    }
}
