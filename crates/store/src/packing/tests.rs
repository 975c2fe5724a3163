//! Snapshots of the values that are stored in binary, and of the numbers that stand for states.
//!
//! Each field has a value of its own, so that a change of their order changes a snapshot.

use std::sync::Arc;

use rehook_model::api::{ActionKind, ActionRequest, AlertKind, AlertState, Role};
use rehook_model::event::{Carries, Facts};
use rehook_model::journal::*;
use rehook_model::script::*;
use rehook_model::{EventId, Lane, Origin, RunError, RunStatus, Time};

use super::*;

fn records() -> Vec<Record> {
    let at = Time::from_ms(1_800_000_000_000);
    let scope = Scope::default().step("step", 0);
    let location = Location {
        file: "file".into(),
        line: 1,
        column: 2,
        text: "text".into(),
    };
    let error = RunError {
        location: Some(location),
        stack: Some("stack".into()),
        ..RunError::new("code", "message")
    };
    let request = ActionRequest {
        method: "method".into(),
        url: "url".into(),
        headers: [("name".into(), "value".into())].into(),
        body: "body".into(),
    };
    let action = Arc::new(Description {
        kind: ActionKind::Http,
        target: "target".into(),
        aim: 3,
        request,
    });
    let issued = |class| {
        let ask = Ask {
            scope: scope.clone(),
            class,
            content: 4,
            action: Some(action.clone()),
        };
        Record::Issued(Issued {
            key: 5,
            at,
            ask,
            idempotency: Some(6),
        })
    };
    let settled = |outcome| Record::Settled {
        key: 5,
        at,
        outcome,
    };
    let failed = |kind| {
        let failure = Failure {
            retry_after_ms: Some(7),
            down: Some("down".into()),
            ..Failure::new(kind, "code", "message")
        };
        settled(failure.into())
    };
    let begin = |bits| {
        Record::Begin(Begin {
            run: 8,
            attempt: 9,
            version: 10,
            at,
            consent: Consent::from_bits(bits),
        })
    };
    let draws = |stream| {
        Record::Draws(Draws {
            scope: scope.clone(),
            stream,
            value: 11,
            first: 12,
            count: 13,
        })
    };
    let reply = Reply {
        status: 200,
        headers: vec![("name".into(), "value".into())],
        body: "body".into(),
    };
    let repeatable = true;

    let mut all = Vec::from([1, 2, 4, 8].map(begin));
    all.extend([Stream::Clock, Stream::Math, Stream::Crypto].map(draws));
    all.extend([Class::Read, Class::Write { repeatable }].map(issued));
    all.extend([Class::Call, Class::Unrecorded].map(issued));
    all.extend([Class::Timer, Class::Step, Class::Sleep { until: at }].map(issued));
    all.extend([FailureKind::Refused, FailureKind::Unavailable].map(failed));
    all.extend([FailureKind::RateLimited, FailureKind::Unknown].map(failed));
    all.extend([
        settled(Outcome::value(Some("json".into()))),
        settled(Outcome {
            answer: Answer::Reply(reply),
            failure: None,
        }),
        Record::Child { key: 5, run: 14 },
        Record::Delivered { key: 5 },
        Record::Fatal { key: 5 },
        Record::Adopted {
            from: 5,
            to: 15,
            scope: scope.clone(),
        },
        Record::Reused { key: 5 },
        Record::StepFailed {
            scope,
            at,
            message: "message".into(),
        },
        Record::Log(LogLine {
            at_ms: 16,
            level: "level".into(),
            message: "message".into(),
        }),
        Record::Suspended,
        Record::End {
            at,
            result: Ok(Some("json".into())),
        },
        Record::End {
            at,
            result: Err(error.clone()),
        },
        Record::Forwarded(Forwarded {
            attempt: 17,
            version: 18,
            at,
            duration_ms: 19,
            url: "url".into(),
            status: Some(500),
            reply: "reply".into(),
            error: Some(error),
        }),
    ]);
    all
}

#[test]
fn journal_records() {
    let mut written = String::new();
    for record in records() {
        let list = vec![record];
        let packed = pack(&list).unwrap();
        written += &format!("{}\n", packed.escape_ascii());
        assert_eq!(unpack::<Vec<Record>>(packed).unwrap(), list);
    }
    insta::assert_snapshot!(written);
}

#[test]
fn a_program_and_a_payload() {
    let module = Module {
        source: "source".into(),
        javascript: "javascript".into(),
        source_map: "map".into(),
    };
    let program = Program {
        entry: "entry".into(),
        modules: [("path".into(), module)].into(),
    };
    let delivery = Delivery {
        headers: vec![("name".into(), "value".into())],
        body: "body".into(),
    };
    let payload = Payload::of(&delivery).unwrap();
    let [program, payload] =
        [&pack(&program).unwrap(), &*payload.packed()].map(|it| it.escape_ascii().to_string());
    insta::assert_snapshot!(format!("{program}\n{payload}"));
}

#[test]
fn a_value_with_no_version_is_of_the_first_and_an_unknown_version_is_refused() {
    let unversioned = rmp_serde::to_vec(&records()).unwrap();
    for stored in [unversioned.clone(), compress(unversioned.clone())] {
        assert_eq!(unpack::<Vec<Record>>(stored).unwrap(), records());
    }
    let later = [&[VERSION + 1], &unversioned[..]].concat();
    let error = unpack::<Vec<Record>>(later).unwrap_err().to_string();
    assert!(error.contains("its version, 2, is unknown"), "{error}");
}

#[test]
fn the_numbers_in_columns() {
    macro_rules! codes {
        ($($kind:ty),+) => {[$(
            format!("{}: {:?}", stringify!($kind), Vec::from_iter(<$kind>::ALL.iter().map(|it| (it.code(), it.as_str()))))
        ),+]};
    }
    let codes = codes!(
        AlertKind, AlertState, Carries, Lane, Origin, Role, RunStatus
    )
    .join("\n");
    let facts = Facts {
        account: Some("account".into()),
        resource_kind: Some("kind".into()),
        resource_id: Some("id".into()),
        ..Facts::default()
    };
    let id = EventId::first_at(Time::from_ms(1_800_000_000_000)).0;
    insta::assert_snapshot!(format!(
        "{codes}\nresource: {:?}\nid: {id}",
        facts.resource()
    ));
}
