//! One topic of one shop, over one window.

use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::tz::TimeZone;
use rehook_model::journal::Failure;
use rehook_model::{Time, digest};
use serde_json::{Value, json};

use super::listing::Listing;
use super::payload::{self, digits, items, time};
use super::session::Session;
use super::topic::{Evidence, List, Occurrence, Topic};
use super::{fetch, rest};
use crate::scan::{Access, Record, Scan, Window};
use crate::shopify::{API_VERSION, classic};
use crate::{Delivery, Draft};

const ORDERS_VISIBLE: Duration = Duration::from_secs(60 * 86_400);
const EVENTS_KEPT: Duration = Duration::from_secs(365 * 86_400);
const SCOPES: &str = "{ currentAppInstallation { accessScopes { handle } } }";
const TIME_ZONE: &str = "{ shop { ianaTimezone } }";

pub(super) struct ShopScan {
    session: Session,
    account: String,
    topic: Topic,
    listing: Listing,
    needs_all_orders: bool,
    has_begun: bool,
    zone: Option<TimeZone>,
}

fn beyond_records(message: &str) -> Failure {
    Failure::refused("beyond_records", message)
}

impl ShopScan {
    pub fn new(access: Access, topic: Topic, window: Window, now: Time) -> Result<Self, Failure> {
        let age = now.since(window.from);
        if topic.list == List::Events && age > EVENTS_KEPT {
            return Err(beyond_records(
                "Shopify logs deletions for one year; begin the window later",
            ));
        }
        let reconcile = access.source.reconcile.as_ref();
        let filter = reconcile.and_then(|it| it.filter.get(topic.name));
        Ok(Self {
            session: Session::new(&access)?,
            listing: Listing::new(topic, window, filter.cloned(), now),
            account: access.account,
            topic,
            needs_all_orders: topic.list == List::Orders && age > ORDERS_VISIBLE,
            has_begun: false,
            zone: None,
        })
    }

    async fn begin(&mut self) -> Result<(), Failure> {
        // Without the scope, older orders are left out with no error.
        if self.needs_all_orders {
            let has_scope = |data: Value| {
                let scopes = data["currentAppInstallation"].get("accessScopes")?;
                Some(items(scopes).any(|it| it["handle"] == "read_all_orders"))
            };
            if !self.session.ask_once(SCOPES, json!({}), has_scope).await? {
                return Err(beyond_records(
                    "Shopify hides orders older than 60 days; begin the window later, or grant the app read_all_orders",
                ));
            }
        }
        if self.topic.list == List::Levels {
            self.listing.at_each_location(&self.session).await?;
        }
        self.has_begun = true;
        Ok(())
    }

    fn record(&self, occurrence: Occurrence) -> Record {
        let version_at = Some(occurrence.at).filter(|_| self.topic.carries_state());
        let version = version_at.map_or(0, Time::ms).to_string();
        let fact = [
            &self.account,
            self.topic.name,
            &occurrence.resource_id,
            &version,
        ];
        let id = uuid::Builder::from_custom_bytes(digest(&fact.map(str::as_bytes)).to_be_bytes());
        Record {
            event_type: self.topic.name.to_owned(),
            provider_id: id.into_uuid().to_string(),
            resource_id: Some(occurrence.resource_id),
            version_at,
            occurred_at: occurrence.at,
            handle: occurrence.gid,
        }
    }

    async fn zone(&mut self) -> Result<TimeZone, Failure> {
        if let Some(zone) = &self.zone {
            return Ok(zone.clone());
        }
        // If this machine does not know the shop's zone, UTC names the same instants.
        let read = |data: Value| {
            Some(TimeZone::get(data["shop"]["ianaTimezone"].as_str()?).unwrap_or(TimeZone::UTC))
        };
        let zone = self.session.ask_once(TIME_ZONE, json!({}), read).await?;
        Ok(self.zone.insert(zone).clone())
    }

    async fn deliveries(&mut self, gaps: &[Record]) -> Result<Vec<Option<Delivery>>, Failure> {
        if self.topic.evidence == Evidence::Destroyed {
            let deletion = |gap: &Record| {
                let body = json!({ "id": digits(&gap.handle.as_str().into()) });
                self.delivery(gap, &body, API_VERSION)
            };
            return Ok(gaps.iter().map(deletion).collect());
        }
        let bodies = rest::bodies(&self.session, self.topic, gaps).await;
        let version = &self.session.admin.version;
        let by_rest = |gap: &Record| self.delivery(gap, bodies.get(&gap.handle)?, version);
        let mut deliveries: Vec<_> = gaps.iter().map(by_rest).collect();

        let lacking = gaps.iter().zip(&deliveries).filter(|(_, it)| it.is_none());
        let ids: Vec<&str> = lacking.map(|(gap, _)| gap.handle.as_str()).collect();
        if ids.is_empty() {
            return Ok(deliveries);
        }
        let zone = self.zone().await?;
        let nodes = fetch::in_full(&self.session, &ids).await?;
        for (gap, delivery) in gaps.iter().zip(&mut deliveries) {
            if let Some(node) = nodes.get(&gap.handle) {
                *delivery = self.delivery(gap, &payload::body(node, &zone), API_VERSION);
            }
        }
        Ok(deliveries)
    }

    /// Builds a gap's delivery. Returns `None` if the state has changed since it was listed: a
    /// later window has the newer one.
    fn delivery(&self, gap: &Record, body: &Value, version: &str) -> Option<Delivery> {
        if gap.version_at.is_some() && time(&body["updated_at"]) != gap.version_at {
            return None;
        }
        let draft = Draft {
            event_type: self.topic.name,
            account: Some(&self.account),
            body: body.to_string().into(),
            now: gap.occurred_at,
        };
        let mut delivery = classic::FORMAT.compose(&draft, self.topic.name);
        delivery.set_header(classic::FORMAT.delivery_id, gap.provider_id.as_str());
        delivery.set_header(classic::FORMAT.api_version, version);
        Some(delivery)
    }
}

impl Scan for ShopScan {
    fn next_page(&mut self) -> BoxFuture<'_, Result<Option<Vec<Record>>, Failure>> {
        Box::pin(async {
            if !self.has_begun {
                self.begin().await?;
            }
            let page = self.listing.next_page(&self.session).await?;
            Ok(page.map(|all| all.into_iter().map(|it| self.record(it)).collect()))
        })
    }

    fn fetch<'a>(
        &'a mut self,
        gaps: &'a [Record],
    ) -> BoxFuture<'a, Result<Vec<Option<Delivery>>, Failure>> {
        Box::pin(self.deliveries(gaps))
    }
}
