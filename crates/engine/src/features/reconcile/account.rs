//! One account's way through its scans. A failure ends one scan, and leaves its watermark where it was.

use std::collections::VecDeque;

use rehook_model::api::{AccountError, SubscriptionFinding};
use rehook_model::journal::Failure;
use rehook_providers::scan::{Access, MOST_FETCHED, Record, Scan};
use rehook_store::accounts::Watermark;
use rehook_store::reconciliations::Counts;

use super::gaps::Gaps;
use super::outcome::Outcome;
use super::plan::PlannedScan;
use crate::base::Result;

/// A resource in full costs a second or so of a shop's budget, and other accounts are waiting.
const RESOURCES_AT_ONCE: usize = 10;

#[derive(Default)]
pub(super) struct Account {
    name: String,
    has_begun: bool,
    scans: VecDeque<PlannedScan>,
    /// The scan of the first window.
    scan: Option<Box<dyn Scan>>,
    /// The gaps of its last page that have yet to be fetched.
    gaps: Vec<Record>,
    /// Gaps whose resources no longer exist.
    gone: u64,
    has_scans: bool,
    check_error: Option<AccountError>,
    outcome: Outcome,
}

impl Account {
    pub fn new(name: String, scans: Vec<PlannedScan>) -> Self {
        Self {
            name,
            has_scans: !scans.is_empty(),
            scans: scans.into(),
            ..Self::default()
        }
    }

    pub fn is_done(&self) -> bool {
        self.scans.is_empty()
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
            let error = self.error(None, "gone", message);
            self.outcome.omissions.push(error);
        }
        let mut outcome = self.outcome;
        if let Some(error) = self.check_error {
            outcome.has_unchecked = true;
            // A dead token is reported only once. A key that may only read records still reconciles.
            match outcome.failures.iter().any(|it| it.code == error.code) {
                true => {}
                false if self.has_scans => outcome.omissions.push(error),
                false => outcome.failures.push(error),
            }
        }
        outcome.has_success = outcome.failures.is_empty();
        outcome
    }

    /// Uses the credentials as they are now, which may be newer than the job.
    fn access(&self, job: &Gaps) -> Access {
        let catalog = job.db.catalog();
        let source = catalog.source(Some(job.source.row.id));
        let source = source.unwrap_or(&job.source);
        job.apis.access(&catalog, source, &self.name)
    }

    pub async fn read_page(mut self, job: &Gaps) -> Result<Self> {
        // Subscriptions are repaired first, so that no new gap opens behind the scan.
        if !std::mem::replace(&mut self.has_begun, true) && !job.is_dry_run {
            self.check_subscriptions(job).await;
        }
        let Some(planned) = self.scans.pop_front() else {
            return Ok(self);
        };
        match self.go_on(job, &planned).await? {
            Ok(true) => self.scans.push_front(planned),
            Ok(false) => self.end(job, planned, None).await?,
            Err(failure) => self.end(job, planned, Some(failure)).await?,
        }
        Ok(self)
    }

    async fn check_subscriptions(&mut self, job: &Gaps) {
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
    async fn go_on(&mut self, job: &Gaps, planned: &PlannedScan) -> Result<Result<bool, Failure>> {
        let now = job.db.now();
        let scan = self.scan.take().map(Ok);
        let window = &planned.window;
        let begin = || job.records.scan(self.access(job), window.clone(), now);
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
            false => RESOURCES_AT_ONCE,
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

    async fn end(&mut self, job: &Gaps, scan: PlannedScan, failure: Option<Failure>) -> Result<()> {
        self.gaps.clear();
        let mark = scan.through.map(|through| Watermark {
            account: self.name.clone(),
            event_type: scan.window.event_type.clone(),
            through: failure.is_none().then_some(through),
            error: failure.as_ref().map(|it| it.message.clone()),
        });
        job.note(Counts::default(), mark).await?;
        if let Some(failure) = failure {
            let event_type = Some(scan.window.event_type);
            let error = self.error(event_type, &failure.code, failure.message);
            self.outcome.failures.push(error);
        }
        Ok(())
    }
}
