//! What holds for every way of signing, on any body.

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rehook_providers::{describe, provider};
use serde_json::{Value, json};

use crate::sender::*;

fn any_json() -> impl Strategy<Value = Value> {
    let key = || select(&["a", "0", "1", "", "a/b", "~"][..]).prop_map(String::from);
    any::<i64>()
        .prop_map(Value::from)
        .prop_recursive(3, 40, 5, move |inner| {
            prop_oneof![
                vec(inner.clone(), 0..4).prop_map(Value::from),
                vec((key(), inner), 0..6).prop_map(Value::from_iter),
            ]
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_secret_of_a_source_verifies_and_no_changed_bit_does(
        (mut source, event_type) in select(signing_sources()),
        mut body in vec(any::<u8>(), 1..200),
        (at, bit) in (any::<Index>(), 0..8u8),
    ) {
        let mut delivery = signed(&source, event_type, &body);
        source.secrets = vec![OTHER_SECRET.into()];
        prop_assert_eq!(verdict(&source, &delivery, NOW), "signature_mismatch");
        source.secrets.push(SECRET.into());
        prop_assert_eq!(verdict(&source, &delivery, NOW), "accepted");

        *at.get_mut(&mut body) ^= 1 << bit;
        delivery.body = body.into();
        prop_assert_eq!(verdict(&source, &delivery, NOW), "signature_mismatch");
    }

    #[test]
    fn signing_again_leaves_only_the_new_signature(
        (mut source, event_type) in select(signing_sources()),
        body in vec(any::<u8>(), 0..200),
        age in 0..30 * 86_400u64,
    ) {
        let first = signed(&source, event_type, body);
        let later = NOW + Duration::from_secs(age);
        let mut again = first.clone();
        provider(source.provider).sign(&source, &mut again, OTHER_SECRET, later);
        prop_assert_eq!(again.headers.len(), first.headers.len());
        prop_assert_eq!(describe(&source, &again), describe(&source, &first));
        prop_assert_eq!(verdict(&source, &again, later), "signature_mismatch");
        source.secrets = vec![OTHER_SECRET.into()];
        prop_assert_eq!(verdict(&source, &again, later), "accepted");
    }

    #[test]
    fn a_pointer_finds_what_serde_json_does(
        body in any_json(),
        steps in vec(select(&["/a", "/0", "/1", "/01", "/", "/a~1b", "/~0"][..]), 1..4),
    ) {
        let pointer = steps.concat();
        let sent = delivery(&[], format!("{body:#}"));
        let expected = body.pointer(&pointer).filter(|it| it.is_number());
        let facts = describe(&generic(json!({ "resource": pointer })), &sent);
        prop_assert_eq!(facts.resource_id, expected.map(Value::to_string));
    }
}
