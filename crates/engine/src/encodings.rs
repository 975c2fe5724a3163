//! A snapshot of every value that is stored as JSON. The store's `packing` tests have the binary ones.
//!
//! A change to the snapshot is a change to the stored format. It is safe only if each sample here, which is in a
//! released form, still reads as it did.

use rehook_model::api::{BatchRequest, QuarantineTotals, Reconciliation, Repeat};
use rehook_model::batch::BatchProgress;
use rehook_model::config::{AccountConfig, HookConfig, SourceConfig};
use rehook_model::pace::Pace;
use rehook_model::plan::PlanConfig;
use rehook_model::stored::{Stored, from_json, to_json};
use rehook_model::traffic::Traffic;
use serde_json::Value;

use crate::base::catalog::Settings;
use crate::base::erasures::state::ErasureState;
use crate::features::alerts::baseline::Baseline;
use crate::features::poller::state::PollerState;
use crate::features::reconcile::order::Order;
use crate::features::recovery_state::RecoveryState;

/// One line for each sample: the name of its type, and its JSON.
const SAMPLES: &str = include_str!("encodings.txt");

fn rewritten<T: Stored>(sample: &str) -> String {
    let value: T = from_json(sample).unwrap_or_else(|error| panic!("{error}: {sample}"));
    to_json(&value).unwrap()
}

fn rewrite(name: &str, sample: &str) -> String {
    macro_rules! one_of {
        ($($kind:ty),+) => {
            match name {
                $(stringify!($kind) => rewritten::<$kind>(sample),)+
                _ => panic!("{name} is not a stored type"),
            }
        };
    }
    one_of!(
        AccountConfig,
        Baseline,
        BatchProgress,
        BatchRequest,
        ErasureState,
        HookConfig,
        Order,
        Pace,
        PlanConfig,
        PollerState,
        QuarantineTotals,
        Reconciliation,
        RecoveryState,
        Repeat,
        Settings,
        SourceConfig,
        Traffic
    )
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), _) => part.iter().all(|(key, it)| is_within(it, &whole[key])),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(a, b)| is_within(a, b))
        }
        _ => part == whole,
    }
}

#[test]
fn each_sample_keeps_its_values_and_is_written_as_the_snapshot_shows() {
    let mut written = String::new();
    for (name, sample) in SAMPLES.lines().map(|line| line.split_once(' ').unwrap()) {
        let json = rewrite(name, sample);
        let [before, after] = [sample, &json].map(|it| serde_json::from_str(it).unwrap());
        assert!(is_within(&before, &after), "{sample}\n{json}");
        written += &format!("{name} {json}\n");
    }
    insta::assert_snapshot!(written);
}
