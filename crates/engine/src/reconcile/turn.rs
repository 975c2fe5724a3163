//! One account's way through its scans. A failure ends one scan, and leaves its watermark where it was.

use std::collections::VecDeque;

use rehook_model::api::{AccountError, SubscriptionFinding};
use rehook_model::journal::Failure;
use rehook_providers::scan::{Access, MOST_FETCHED, Record, Scan};
use rehook_store::accounts::Watermark;
use rehook_store::reconciliations::Tally;

use super::job::{Halt, Job};
use super::outcome::Outcome;
use super::plan::Leg;

/// A resource in full costs a second or so of a shop's budget, and a turn should be short.
const RESOURCES_PER_TURN: usize = 10;

pub(super) struct Account {
    name: String,
    has_begun: bool,
    legs: VecDeque<Leg>,
    /// Of the first leg.
    scan: Option<Box<dyn Scan>>,
    /// Those of its last page that have yet to be fetched.
    gaps: Vec<Record>,
    /// Gaps whose resources no longer exist.
    gone: u64,
    has_scans: bool,
    check_error: Option<AccountError>,
    outcome: Outcome,
}

impl Account {
    pub fn new(name: String, legs: Vec<Leg>) -> Self {
        Self {
            name,
            has_begun: false,
            has_scans: !legs.is_empty(),
            legs: legs.into(),
            scan: None,
            gaps: Vec::new(),
            gone: 0,
            check_error: None,
            outcome: Outcome::default(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.legs.is_empty()
    }

    fn error(&self, event_type: Option<String>, code: &str, message: String) -> AccountError {
        AccountError {
            account: self.name.clone(),
            event_type,
            code: code.to_owned(),
            message,
        }
    }

    pub fn into_outcome(mut self) -> Outcome {
        if self.gone > 0 {
            let message = format!(
                "{} of the gaps were deleted, or changed again, before they could be fetched",
                self.gone
            );
            self.outcome
                .omissions
                .push(self.error(None, "gone", message));
        }
        let mut outcome = self.outcome;
        if let Some(error) = self.check_error {
            outcome.has_unchecked = true;
            // A dead token is told of once. A key that may only read records still reconciles.
            match outcome.failures.iter().any(|it| it.code == error.code) {
                true => {}
                false if self.has_scans => outcome.omissions.push(error),
                false => outcome.failures.push(error),
            }
        }
        outcome.has_success = outcome.failures.is_empty();
        outcome
    }

    /// With the credentials as they are now, which may be newer than the job.
    fn access(&self, job: &Job) -> Access {
        let (core, row) = (&job.engine.core, &job.source.row);
        let catalog = core.catalog();
        let source = catalog.source(Some(row.id)).unwrap_or(&job.source);
        super::access(core, &catalog, source, &self.name)
    }

    pub async fn take_turn(mut self, job: &Job) -> Result<Self, Halt> {
        // Subscriptions are repaired first, so that no new gap opens behind the scan.
        if !std::mem::replace(&mut self.has_begun, true) && !job.is_dry_run {
            self.check_subscriptions(job).await;
        }
        let Some(leg) = self.legs.pop_front() else {
            return Ok(self);
        };
        match self.go_on(job, &leg).await? {
            Ok(true) => self.legs.push_front(leg),
            Ok(false) => self.end(job, leg, None).await?,
            Err(failure) => self.end(job, leg, Some(failure)).await?,
        }
        Ok(self)
    }

    async fn check_subscriptions(&mut self, job: &Job) {
        let access = self.access(job);
        let address = access.address.as_ref();
        match job.records.check_subscriptions(&access, address).await {
            Ok(findings) => {
                let findings = findings.into_iter().map(|it| SubscriptionFinding {
                    account: self.name.clone(),
                    subject: it.subject,
                    message: it.message,
                    repaired: it.is_repaired,
                });
                self.outcome.findings.extend(findings);
            }
            Err(failure) => {
                let message = format!("cannot check its subscriptions: {}", failure.message);
                self.check_error = Some(self.error(None, &failure.code, message));
            }
        }
    }

    /// Reads a page if the last one is done with, and recovers some of its gaps. Gives whether the scan has more.
    async fn go_on(&mut self, job: &Job, leg: &Leg) -> Result<Result<bool, Failure>, Halt> {
        let now = job.engine.core.clock.now();
        let scan = self.scan.take().map(Ok);
        let begin = || job.records.scan(self.access(job), leg.window.clone(), now);
        let mut scan = match scan.unwrap_or_else(begin) {
            Ok(scan) => scan,
            Err(failure) => return Ok(Err(failure)),
        };
        if self.gaps.is_empty() {
            match scan.next_page().await {
                Ok(Some(page)) => self.gaps = job.compare(&self.name, page).await?,
                ended => return Ok(ended.map(|_| false)),
            }
        }
        let most = match job.records.lists_events() {
            true => MOST_FETCHED,
            false => RESOURCES_PER_TURN,
        };
        let gaps: Vec<_> = self.gaps.drain(..most.min(self.gaps.len())).collect();
        if !gaps.is_empty() {
            match scan.fetch(&gaps).await {
                Ok(found) => self.gone += job.recover(&self.name, gaps, found).await?,
                Err(failure) => return Ok(Err(failure)),
            }
        }
        self.scan = Some(scan);
        Ok(Ok(true))
    }

    async fn end(&mut self, job: &Job, leg: Leg, failure: Option<Failure>) -> Result<(), Halt> {
        self.gaps.clear();
        let mark = leg.through.map(|through| Watermark {
            account: self.name.clone(),
            event_type: leg.window.event_type.clone(),
            through: failure.is_none().then_some(through),
            error: failure.as_ref().map(|it| it.message.clone()),
        });
        job.note(Tally::default(), mark).await?;
        if let Some(failure) = failure {
            let error = self.error(Some(leg.window.event_type), &failure.code, failure.message);
            self.outcome.failures.push(error);
        }
        Ok(())
    }
}
