//! Stripe's list of events.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rehook_egress::public_form;
use rehook_model::journal::Failure;
use rehook_model::{Period, Time};
use serde_json::value::RawValue;
use url::Url;

use super::rest::{Rest, malformed};
use super::stripe_account::{
    DIALECT, List, account_id, is_connected, list_if_allowed, sending_here,
};
use super::{Access, Finding, Record, Records, Scan, Window};
use crate::stripe::Stripe;
use crate::{Delivery, Provider};

const REACH: Duration = Period::days(30).0;
const MOST_TYPES: usize = 20;

impl Records for Stripe {
    fn lists_events(&self) -> bool {
        true
    }

    fn reach(&self, _: &Access) -> Option<Duration> {
        Some(REACH)
    }

    fn check_type(&self, event_type: &str) -> Result<(), String> {
        match crate::stripe::is_thin(event_type) {
            true => Err(
                "thin events are not in the list that Rehook reads; name a snapshot event's type"
                    .into(),
            ),
            false => Ok(()),
        }
    }

    fn scan(&self, access: Access, window: Window, now: Time) -> Result<Box<dyn Scan>, Failure> {
        window.check_reach(REACH, now)?;
        Ok(Box::new(Events {
            rest: Rest::new(&DIALECT, &access)?,
            access,
            window,
            connected_id: None,
            types: None,
            after: None,
            is_done: false,
            page: HashMap::new(),
        }))
    }

    fn check_subscriptions<'a>(
        &self,
        access: &'a Access,
        address: Option<&'a Url>,
    ) -> BoxFuture<'a, Result<Vec<Finding>, Failure>> {
        async move {
            let mut rest = Rest::new(&DIALECT, access)?;
            let all = list_if_allowed(&mut rest, "v1/webhook_endpoints").await?;
            let Some(all) = all else { return Ok(Vec::new()) };
            let here = sending_here(&all, access, address);
            let message = match (here.is_empty(), address) {
                _ if here.iter().any(|it| it.status == "enabled") => return Ok(Vec::new()),
                (false, _) => "Stripe's endpoint for this source is disabled; enable it in Stripe's dashboard".to_owned(),
                (true, Some(address)) => format!("Stripe has no endpoint that sends to {}; add one in Stripe's dashboard, and its secret to secrets", public_form(address)),
                // A proxy or Stripe's CLI may be passing deliveries on.
                (true, None) => return Ok(Vec::new()),
            };
            Ok(vec![Finding { subject: "endpoint".to_owned(), message, is_repaired: false }])
        }
        .boxed()
    }
}

/// Stripe's list holds the events themselves, so a gap costs no further read.
struct Events {
    rest: Rest,
    access: Access,
    window: Window,
    connected_id: Option<String>,
    /// The event types that the endpoint receives, or `None` for all.
    types: Option<BTreeSet<String>>,
    after: Option<String>,
    is_done: bool,
    page: HashMap<String, Delivery>,
}

impl Events {
    async fn prepare(&mut self) -> Result<(), Failure> {
        let access = &self.access;
        if is_connected(access) {
            self.connected_id = Some(account_id(&mut self.rest, &access.account).await?);
        }
        let all = list_if_allowed(&mut self.rest, "v1/webhook_endpoints").await?;
        let all = all.unwrap_or_default();
        let mut here = sending_here(&all, access, access.address.as_ref());
        if here.iter().any(|it| it.status == "enabled") {
            here.retain(|it| it.status == "enabled");
        }
        // The endpoint may have been deleted, or be hidden from this key.
        if here.is_empty() && !self.window.delivered.is_empty() {
            self.types = Some(self.window.delivered.iter().cloned().collect());
        }
        let enabled = || here.iter().flat_map(|it| &it.enabled_events);
        if !here.is_empty() && !enabled().any(|it| it == "*") {
            let wanted = enabled().filter(|it| self.window.has_type(it));
            self.types = Some(wanted.cloned().collect());
        }
        Ok(())
    }

    fn url(&self) -> Url {
        let second = |time: Time| (time.ms() as u64).div_ceil(1_000).to_string();
        let mut query = vec![
            ("limit", "100".to_owned()),
            ("created[gte]", second(self.window.from)),
            ("created[lt]", second(self.window.to)),
        ];
        match &self.types {
            Some(types) if types.len() <= MOST_TYPES => {
                query.extend(types.iter().map(|it| ("types[]", it.clone())))
            }
            _ if self.window.event_type == "*" => {}
            _ => query.push(("type", self.window.event_type.to_lowercase())),
        }
        query.extend(self.after.clone().map(|id| ("starting_after", id)));
        self.rest.url("v1/events", &query)
    }

    async fn read_page(&mut self) -> Result<Option<Vec<Record>>, Failure> {
        if self.after.is_none() && !self.is_done {
            self.prepare().await?;
        }
        if self.is_done || self.types.as_ref().is_some_and(BTreeSet::is_empty) {
            return Ok(None);
        }
        let url = self.url();
        let account = self.connected_id.as_deref();
        let header = account.map(|id| ("stripe-account", id));
        let (list, _): (List<Box<RawValue>>, _) = self.rest.get(url, header).await?;
        let mut records = Vec::new();
        let mut last = None;
        self.page.clear();
        for event in list.data {
            let content_type = "application/json; charset=utf-8";
            let delivery = Delivery {
                headers: vec![("content-type".into(), content_type.into())],
                body: Bytes::copy_from_slice(event.get().as_bytes()),
            };
            let facts = Stripe.describe(&self.access.source, &delivery);
            let (Some(id), Some(at)) = (facts.provider_id, facts.occurred_at) else {
                return Err(malformed(
                    "Stripe listed an event with no id or no time".into(),
                ));
            };
            last = Some(id.clone());
            let types = self.types.as_ref();
            let is_enabled = types.is_none_or(|types| types.contains(&facts.event_type));
            if is_enabled && self.window.holds(&facts.event_type, at) {
                self.page.insert(id.clone(), delivery);
                records.push(Record {
                    event_type: facts.event_type,
                    provider_id: id,
                    resource_id: facts.resource_id,
                    version_at: None,
                    occurred_at: at,
                    handle: String::new(),
                });
            }
        }
        if list.has_more && (last.is_none() || last == self.after) {
            return Err(malformed(
                "Stripe's list of events says that it has more, and does not move on".into(),
            ));
        }
        self.after = last;
        self.is_done = !list.has_more;
        Ok(Some(records))
    }
}

impl Scan for Events {
    fn next_page(&mut self) -> BoxFuture<'_, Result<Option<Vec<Record>>, Failure>> {
        self.read_page().boxed()
    }

    fn fetch<'a>(
        &'a mut self,
        gaps: &'a [Record],
    ) -> BoxFuture<'a, Result<Vec<Option<Delivery>>, Failure>> {
        let found = gaps
            .iter()
            .map(|gap| self.page.get(&gap.provider_id).cloned());
        std::future::ready(Ok(found.collect())).boxed()
    }
}
