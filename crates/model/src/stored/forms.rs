//! The stored form of each of the model's types that is stored.

use std::collections::BTreeMap;

use super::form::Stored;
use crate::api::*;
use crate::batch::BatchProgress;
use crate::config::{AccountConfig, HookConfig, SourceConfig};
use crate::eligibility::Refusal;
use crate::pace::Pace;
use crate::plan::PlanConfig;
use crate::script::Location;
use crate::traffic::Traffic;
use crate::*;

// These are stored as one word each.
stored_as_is!(BatchId, ReconciliationId, RecoveryId, RunId, Time, Rate);
stored_as_is!(
    ActionKind,
    JobState,
    Mode,
    Origin,
    RecoveryStep,
    Refusal,
    RunStatus,
    UnknownCause
);
// These exist only to be stored.
stored_as_is!(BatchProgress, Pace, Skipped, Traffic);
// Settings are stored under the keys that users write, which a release may not take back either.
stored_as_is!(AccountConfig, HookConfig, PlanConfig, SourceConfig);

/// Gives each struct a form with these fields.
macro_rules! forms {
    ($($name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)+ })+) => {$(
        const _: () = {
            #[derive(serde::Serialize, serde::Deserialize)]
            #[serde(rename_all = "camelCase")]
            pub struct Form {
                $($(#[$meta])* $field: <$kind as Stored>::Form,)+
            }

            impl Stored for $name {
                type Form = Form;

                fn to_form(&self) -> Form {
                    Form { $($field: self.$field.to_form(),)+ }
                }

                fn from_form(form: Form) -> Self {
                    Self { $($field: Stored::from_form(form.$field),)+ }
                }
            }
        };
    )+};
}

// The journal stores these by position, so their order is fixed.
forms! {
    RunError {
        code: String,
        message: String,
        location: Option<Location>,
        stack: Option<String>,
    }
    Location {
        file: String,
        line: u32,
        column: u32,
        text: String,
    }
    ActionRequest {
        method: String,
        url: String,
        headers: BTreeMap<String, String>,
        body: String,
    }
}

// These are stored as JSON. A new field needs `#[serde(default)]`, unless it is an `Option`.
forms! {
    Repeat {
        kind: ActionKind,
        target: String,
        count: u64,
    }
    Filter {
        #[serde(default, with = "joined")] status: Vec<RunStatus>,
        #[serde(default, with = "joined")] origin: Vec<Origin>,
        resource_id: Option<String>,
        account: Option<String>,
        #[serde(rename = "type")] event_type: Option<String>,
        from: Option<Time>,
        to: Option<Time>,
        unresolved: Option<bool>,
        replayable: Option<bool>,
        error_group: Option<String>,
        has_failed_actions: Option<bool>,
        event_id: Option<String>,
        batch: Option<BatchId>,
        recovery: Option<RecoveryId>,
        first_run: Option<RunId>,
        last_run: Option<RunId>,
    }
    BatchRequest {
        filter: Filter,
        mode: Mode,
        skip_completed: bool,
        allow_changed: bool,
        include: Vec<Refusal>,
        as_of: Option<Time>,
        count: Option<u64>,
        rate: Option<Rate>,
        pause_on_failures: Option<bool>,
    }
    Tally {
        succeeded: u64,
        failed: u64,
        retrying: u64,
        running: u64,
        queued: u64,
        skipped: u64,
        dropped: u64,
    }
    QuarantineTotals {
        count: u64,
        bytes: u64,
        unsigned_bytes: u64,
        dropped: u64,
        last_dropped_at: Option<Time>,
        expired: u64,
        released: u64,
    }
    Poll {
        at: Time,
        requests: u64,
        new_items: u64,
        events: u64,
        error: Option<String>,
        warning: Option<String>,
    }
    Erased {
        events: u64,
        runs: u64,
        cancelled: u64,
        quarantined: u64,
    }
    ReconcileRequest {
        from: Option<Time>,
        to: Option<Time>,
        types: Vec<String>,
        account: Option<String>,
        dry_run: bool,
        backfill: bool,
        known_ids: Vec<String>,
    }
    Reconciliation {
        id: ReconciliationId,
        source: String,
        state: JobState,
        scheduled: bool,
        dry_run: bool,
        from: Option<Time>,
        to: Time,
        checked: u64,
        gaps: u64,
        recovered: u64,
        duration_ms: u64,
        errors: Vec<AccountError>,
        subscriptions: Vec<SubscriptionFinding>,
        created_at: Time,
    }
    AccountError {
        account: String,
        #[serde(rename = "type")] event_type: Option<String>,
        code: String,
        message: String,
    }
    SubscriptionFinding {
        account: String,
        subject: String,
        message: String,
        repaired: bool,
    }
    Recovery {
        id: RecoveryId,
        state: JobState,
        step: Option<RecoveryStep>,
        dry_run: bool,
        from: Time,
        to: Time,
        source: Option<String>,
        hook: Option<String>,
        account: Option<String>,
        rate: Option<Rate>,
        sources: Vec<SourceRecovery>,
        hooks: Vec<HookRecovery>,
        awaited: u64,
        error: Option<String>,
        receipt: Option<Receipt>,
        created_at: Time,
        ended_at: Option<Time>,
    }
    SourceRecovery {
        source: String,
        quarantined: u64,
        reconciliation_id: Option<ReconciliationId>,
        checked: u64,
        gaps: u64,
        recovered: u64,
        subscriptions: Vec<SubscriptionFinding>,
    }
    HookRecovery {
        hook: String,
        replayed: u64,
        retried: u64,
        queued: u64,
        skipped: Skipped,
        batches: Vec<BatchId>,
        waiting_for: Option<BatchId>,
        obstacles: Vec<Obstacle>,
    }
    Obstacle {
        code: String,
        message: String,
        runs: u64,
    }
    Receipt {
        total: u64,
        #[serde(flatten)] events: Outcomes,
        error_groups: Vec<FailingRuns>,
        unknown: Vec<Unknown>,
    }
    Outcomes {
        succeeded: u64,
        released: u64,
        recovered: u64,
        retried: u64,
        superseded: u64,
        still_failing: u64,
        under_way: u64,
        cancelled: u64,
        no_hook: u64,
        late_duplicates: u64,
    }
    FailingRuns {
        hook: String,
        id: String,
        code: String,
        message: String,
        count: u64,
        run_id: RunId,
        status: RunStatus,
    }
    Unknown {
        code: UnknownCause,
        source: String,
        account: Option<String>,
        #[serde(rename = "type")] event_type: Option<String>,
        message: String,
    }
}

/// A list of words as one string with commas.
mod joined {
    use std::str::FromStr;

    use serde::{Deserialize, Deserializer, de};

    pub(super) use crate::filter::joined as serialize;

    pub fn deserialize<'de, T, D>(from: D) -> Result<Vec<T>, D::Error>
    where
        T: FromStr<Err = String>,
        D: Deserializer<'de>,
    {
        let text = String::deserialize(from)?;
        let words = text.split_terminator(',').map(str::parse);
        words.collect::<Result<_, _>>().map_err(de::Error::custom)
    }
}
