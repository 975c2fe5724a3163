//! Odd headers and bodies are read as their sender means them, or refused with the cause.

use rehook_providers::{data_of, describe};

use crate::sender::*;

const BODY: &str = r#"{"type":"café","data":{"id":12345678901234567890123}}"#;

#[test]
fn headers_count_in_any_case_padded_or_repeated() {
    for (source, event_type) in signing_sources() {
        let mut plain = signed(&source, event_type, sample_body(&source, event_type));
        let mut odd = plain.clone();
        odd.headers.clear();
        for (name, value) in &plain.headers {
            let values = [String::new(), format!(" {value}\t"), value.clone()];
            odd.headers
                .extend(values.map(|it| (name.to_uppercase(), it)));
        }
        assert_eq!(event(&source, &mut odd), event(&source, &mut plain));
    }
}

#[test]
fn one_right_signature_among_repeated_or_joined_headers_is_enough() {
    for (source, event_type) in signing_sources() {
        let good = signed(&source, event_type, "{}");
        let (name, value) = good.headers.last().unwrap();
        let mut repeated = good.clone();
        let mut joined = good.clone();
        repeated.headers.insert(0, (name.clone(), "junk".into()));
        joined.set_header(name, format!("{value}, junk"));
        assert_eq!(verdict(&source, &repeated, NOW), "accepted");
        assert_eq!(verdict(&source, &joined, NOW), "accepted");
        assert_eq!(
            verdict(&source, &delivery(&[], "{}"), NOW),
            "signature_missing"
        );
    }
}

#[test]
fn a_body_is_read_in_its_charset_and_past_a_byte_order_mark() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let marked = format!("\u{feff}{BODY}");
    let cases: [(&str, Vec<u8>); 6] = [
        ("application/json; charset=utf-8", BODY.into()),
        ("application/json", marked.clone().into()),
        ("application/json", utf16(&marked)),
        ("application/json;charset=UTF-16LE", utf16(BODY)),
        (
            "Application/JSON; Charset=\"ISO-8859-1\"",
            BODY.chars().map(|it| it as u8).collect(),
        ),
        ("application/json; charset=iso-8859-1", BODY.into()),
    ];
    for (content_type, body) in cases {
        let source = source("standard");
        let mut delivery = signed(&source, "other", &body);
        delivery.set_header("content-type", content_type);
        let facts = event(&source, &mut delivery);
        assert_eq!(facts.event_type, "café", "{content_type}");
        assert_eq!(facts.resource_id.unwrap(), "12345678901234567890123");
        assert_eq!(delivery.body, body);
        assert_eq!(data_of(&delivery).unwrap_or(delivery.body), BODY);
    }
}

#[test]
fn a_forms_fields_are_its_data() {
    for (parameter, name) in [("", "caf%C3%A9"), ("; charset=ISO-8859-1", "caf%E9")] {
        let content_type = format!("application/x-www-form-urlencoded{parameter}");
        let form = format!("a=1&&a=2+%2B&name={name}&payload=[]&z");
        let data = data_of(&delivery(&[("content-type", &content_type)], form));
        assert_eq!(
            data.unwrap(),
            r#"{"a":["1","2 +"],"name":"café","payload":"[]","z":""}"#
        );
    }
}

#[test]
fn deep_nesting_is_skipped_over() {
    let deep = "[{\"a\":".repeat(50_000) + "0" + &"}]".repeat(50_000);
    for (source, event_type) in signing_sources() {
        let body = sample_body(&source, event_type);
        let mut delivery = signed(&source, event_type, &body);
        let expected = describe(&source, &delivery);
        delivery.body = format!("{{\"deep\":{deep},{}", &body[1..]).into();
        assert_eq!(describe(&source, &delivery), expected);
    }
}

#[test]
fn gzip_that_the_signature_does_not_cover_is_taken_off() {
    for (source, event_type) in signing_sources() {
        let plain = signed(&source, event_type, sample_body(&source, event_type));
        let mut sent = plain.clone();
        sent.body = gzip(&plain.body);
        sent.set_header("content-encoding", "GZIP");
        sent.set_header("content-length", sent.body.len().to_string());
        assert_eq!(event(&source, &mut sent).event_type, event_type);
        assert_eq!(sent, plain);
    }
}

#[test]
fn gzip_that_the_signature_covers_is_kept_and_read_through() {
    let source = source("standard");
    let mut sent = signed(&source, "other", gzip(BODY));
    sent.set_header("content-encoding", "gzip");
    let mut kept = sent.clone();
    assert_eq!(event(&source, &mut kept).event_type, "café");
    assert_eq!(kept, sent);
    assert_eq!(data_of(&kept).unwrap(), BODY);
}

#[test]
fn gzip_that_is_forged_broken_or_too_large_is_refused_with_the_cause() {
    let cases = [
        (gzip("forged"), "signature_mismatch"),
        (gzip(BODY).slice(..20), "body_undecodable"),
        (gzip(vec![0; 1 << 20]).repeat(26).into(), "body_too_large"),
    ];
    for (body, code) in cases {
        let mut sent = signed(&source("github"), "push", BODY);
        sent.body = body;
        sent.set_header("content-encoding", "gzip");
        assert_eq!(verdict(&source("github"), &sent, NOW), code);
    }
}
