//! Sends an event on to an app, as its provider would have.

use std::sync::Arc;

use rehook_egress::{Request, destination, judge, public_form};
use rehook_model::api::{ActionKind, Repeat};
use rehook_model::event::Delivery;
use rehook_model::journal::{FailureKind, Forwarded, Record};
use rehook_model::{EventId, Problem, RunError, Secret, Time};
use rehook_store::journal::Part;
use tokio::time::Instant;

use super::attempt::{Attempt, AttemptResult};
use crate::base::{Result, Source, Verdict};

/// A longer reply is cut off, which costs its connection.
const LARGEST_REPLY: usize = 64 << 10;
const KEPT_REPLY: usize = 2 << 10;

/// Whether a header is about the way that the delivery came here, and so is not passed on.
pub(crate) fn is_about_the_hop(name: &str) -> bool {
    let names = [
        "trailer",
        "accept-encoding",
        "forwarded",
        "via",
        "x-real-ip",
        "cdn-loop",
    ];
    rehook_egress::FRAMING.contains(&name)
        || names.contains(&name)
        || ["x-forwarded-", "cf-", "proxy-", "rehook-"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// Signs a delivery afresh, with `secret` or else with its source's first.
pub(crate) fn ready_to_send(
    delivery: &mut Delivery,
    source: Option<&Arc<Source>>,
    secret: Option<&Secret>,
    event: EventId,
    now: Time,
) {
    delivery.headers.retain(|(name, _)| !is_about_the_hop(name));
    // A scheme that signs a delivery id takes this one where the event has no other.
    delivery
        .headers
        .push(("rehook-event-id".to_owned(), event.to_string()));
    if let Some(source) = source
        && let Some(secret) = secret.or(source.config.secrets.first())
    {
        source
            .provider()
            .sign(&source.config, delivery, secret.expose(), now);
    }
}

pub(super) async fn run(attempt: &Attempt, mut delivery: Delivery) -> Result<AttemptResult> {
    let Attempt {
        services,
        catalog,
        hook,
        run,
        ..
    } = attempt;
    let mut result = AttemptResult::released(run);
    let url = hook
        .forward
        .as_ref()
        .ok_or_else(|| Problem::not_found("code for this hook"))?;
    if run.is_already_forwarded() {
        result.change.verdict = Verdict::Succeeded;
        return Ok(result);
    }
    let number = run.next_attempt();
    let at = services.db.now();
    let started = Instant::now();
    let source = catalog
        .source(run.source)
        .or_else(|| catalog.source_of(hook));
    ready_to_send(
        &mut delivery,
        source,
        hook.config.signing_secret.as_ref(),
        run.event,
        at,
    );
    delivery.headers.extend([
        ("rehook-run-id".to_owned(), run.entry.lease.run.to_string()),
        ("rehook-attempt".to_owned(), number.to_string()),
        ("rehook-origin".to_owned(), run.origin.as_str().to_owned()),
    ]);
    let request = Request {
        method: http::Method::POST,
        url: url.clone(),
        headers: delivery.headers,
        body: delivery.body,
        deadline: started + hook.config.timeout.0,
        follow_redirects: false,
        largest_reply: LARGEST_REPLY,
    };
    if !attempt.may_send() {
        return Ok(result);
    }
    let client = catalog.client_for_settings(hook.row.workspace, &services.guarded);
    let sent = client.send(request).await;
    let mut failure = judge("POST", url, true, &sent, services.db.now());
    if let (Some(failure), Ok(reply)) = (&mut failure, &sent)
        && Forwarded::may_be_a_bad_signature(reply.status)
        && hook.config.signing_secret.is_none()
        && source.is_some_and(|source| source.config.secrets.len() > 1)
    {
        failure.message +=
            "; it was signed with the first of the source's secrets, so put the app's own first";
    }
    let error = failure
        .as_ref()
        .map(|failure| RunError::new(&failure.code, &failure.message));
    let reply = sent.ok();
    let shown_url = public_form(url);

    result.change.usage = 1;
    match failure.as_mut().zip(error.clone()) {
        Some((failure, error)) => {
            // A forward is delivered at least once, so every kind of failure goes along the curve.
            failure.kind = FailureKind::Unavailable;
            result.change.verdict = attempt.after_failure(error, Some(failure));
            result.down = failure.down.take();
        }
        None => {
            let delivered = Repeat {
                kind: ActionKind::Forward,
                target: Forwarded::target(&shown_url),
                count: 1,
            };
            result.change.verdict = Verdict::Succeeded;
            result.change.writes = attempt.chain_writes(vec![delivered]);
            result.reached.push(destination(url));
        }
    }
    let record = Record::Forwarded(Forwarded {
        attempt: number,
        version: hook.row.version,
        at,
        duration_ms: started.elapsed().as_millis() as u64,
        url: shown_url,
        status: reply.as_ref().map(|reply| reply.status),
        reply: reply
            .map(|reply| {
                String::from_utf8_lossy(&reply.body[..reply.body.len().min(KEPT_REPLY)]).into()
            })
            .unwrap_or_default(),
        error,
    });
    result.parts.push(Part::new(result.lease, 0, &[record])?);
    Ok(result)
}
