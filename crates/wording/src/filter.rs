//! A filter as a phrase.

use easy_ext::ext;
use jiff::tz::TimeZone;
use rehook_model::{Filter, Time};

fn any_of(items: &[impl ToString]) -> String {
    let words: Vec<_> = items.iter().map(ToString::to_string).collect();
    words.join(" or ")
}

#[ext(FilterWords)]
pub impl Filter {
    /// The filter as a phrase, such as "runs that are failed, of type orders/create".
    fn in_words(&self, zone: &TimeZone) -> String {
        match self.clauses(zone) {
            clauses if clauses.is_empty() => "all runs".to_owned(),
            clauses => format!("runs {}", clauses.join(", ")),
        }
    }

    /// A few words for each filter that is set.
    fn clauses(&self, zone: &TimeZone) -> Vec<String> {
        let local = |time: Time| {
            time.timestamp()
                .to_zoned_datetime(zone.clone())
                .strftime("%Y-%m-%d %H:%M:%S %Z")
                .to_string()
        };
        let either = |flag: Option<bool>, yes: &str, no: &str| {
            flag.map(|on| if on { yes } else { no }.to_owned())
        };
        let parts = [
            (!self.status.is_empty())
                .then(|| format!("with status {}", any_of(&self.status)).replace('_', " ")),
            either(self.unresolved, "still unresolved", "not unresolved"),
            either(self.replayable, "replayable", "not replayable"),
            either(
                self.has_failed_actions,
                "with failed actions",
                "with no failed action",
            ),
            (!self.origin.is_empty()).then(|| format!("of origin {}", any_of(&self.origin))),
            self.event_type
                .as_ref()
                .map(|name| format!("of type {name}")),
            self.account
                .as_ref()
                .map(|name| format!("for account {name}")),
            self.resource_id
                .as_ref()
                .map(|id| format!("for resource {id}")),
            self.event_id.as_ref().map(|id| format!("of event {id}")),
            self.error_group
                .as_ref()
                .map(|id| format!("in error group {id}")),
            self.batch.map(|id| format!("in batch {id}")),
            self.recovery.map(|id| format!("in the window of {id}")),
            self.first_run.map(|id| format!("from {id}")),
            self.last_run.map(|id| format!("up to {id}")),
            self.from.map(|time| format!("from {}", local(time))),
            self.to.map(|time| format!("up to {}", local(time))),
        ];
        parts.into_iter().flatten().collect()
    }
}
