//! A filter as a phrase.

use easy_ext::ext;
use jiff::tz::TimeZone;
use rehook_model::{Filter, Time};

fn any_of(items: &[impl ToString]) -> Option<String> {
    let words: Vec<_> = items.iter().map(ToString::to_string).collect();
    (!words.is_empty()).then(|| words.join(" or "))
}

#[ext(FilterWords)]
pub impl Filter {
    /// Returns the filter as a phrase, such as "runs that are failed, of type orders/create".
    fn in_words(&self, zone: &TimeZone) -> String {
        match self.clauses(zone) {
            clauses if clauses.is_empty() => "all runs".to_owned(),
            clauses => format!("runs {}", clauses.join(", ")),
        }
    }

    /// A few words for each filter that is set.
    fn clauses(&self, zone: &TimeZone) -> Vec<String> {
        let local = |time: Time| {
            let zoned = time.timestamp().to_zoned_datetime(zone.clone());
            zoned.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
        };
        let either = |flag: Option<bool>, yes: &str, no: &str| {
            flag.map(|on| if on { yes } else { no }.to_owned())
        };
        let named =
            |words: &str, name: &Option<String>| Some(format!("{words} {}", name.as_ref()?));
        let failed = self.has_failed_actions;
        let parts = [
            any_of(&self.status).map(|any| format!("with status {}", any.replace('_', " "))),
            either(self.unresolved, "still unresolved", "not unresolved"),
            either(self.replayable, "replayable", "not replayable"),
            either(failed, "with failed actions", "with no failed action"),
            named("of origin", &any_of(&self.origin)),
            named("of type", &self.event_type),
            named("for account", &self.account),
            named("for resource", &self.resource_id),
            named("of event", &self.event_id),
            named("in error group", &self.error_group),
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
