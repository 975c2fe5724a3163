//! Everything about one shop.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::access::Access;
use crate::budget::Budget;
use crate::records::{Kind, Record};
use crate::{Counters, Fault, Subscription};

/// Above 2^53, so that an id which passes through a float comes out wrong.
const FIRST_ID: u64 = 820_982_911_946_154_501;
const ORDERS_VISIBLE: SignedDuration = SignedDuration::from_hours(60 * 24);

pub(crate) struct State {
    pub records: BTreeMap<(Kind, u64), Record>,
    /// Maps the id of each refund and fulfillment to the id of its order.
    pub parents: HashMap<u64, u64>,
    pub locations: BTreeSet<u64>,
    pub subscriptions: Vec<Subscription>,
    pub access: Access,
    pub budget: Budget,
    /// Whether the bucket is emptied just before the current request, as if by the app's other requests.
    pub is_drained: bool,
    pub cost_factor: u64,
    pub search_lag: Duration,
    pub allows_rest: bool,
    /// What happens to each of the next requests.
    pub faults: VecDeque<Option<Fault>>,
    pub recurring_faults: Vec<(u64, Fault)>,
    pub counters: Counters,
    pub documents: BTreeSet<String>,
    pub last_id: u64,
}

impl State {
    pub fn new(token: String) -> Self {
        Self {
            records: BTreeMap::new(),
            parents: HashMap::new(),
            locations: BTreeSet::new(),
            subscriptions: Vec::new(),
            access: Access::new(token),
            budget: Budget::new(2_000.0, 100_000.0),
            is_drained: false,
            cost_factor: 1,
            search_lag: Duration::ZERO,
            allows_rest: false,
            faults: VecDeque::new(),
            recurring_faults: Vec::new(),
            counters: Counters::default(),
            documents: BTreeSet::new(),
            last_id: FIRST_ID - 1,
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Orders created before this are hidden from the app.
    fn oldest_visible(&self, kind: Kind) -> Timestamp {
        if kind == Kind::Order && !self.access.has("read_all_orders") {
            Timestamp::now() - ORDERS_VISIBLE
        } else {
            Timestamp::MIN
        }
    }

    pub fn visible(&self, kind: Kind) -> impl Iterator<Item = &Record> {
        let oldest_visible = self.oldest_visible(kind);
        let all = self.records.range((kind, 0)..=(kind, u64::MAX));
        all.map(|(_, it)| it)
            .filter(move |it| it.created >= oldest_visible)
    }

    pub fn find(&self, kind: Kind, id: u64) -> Option<&Record> {
        let record = self.records.get(&(kind, id));
        record.filter(|it| it.created >= self.oldest_visible(kind))
    }

    /// Counts a request, and returns the fault to inject into it, if any.
    pub fn next_fault(&mut self) -> Option<Fault> {
        self.counters.requests += 1;
        let mut recurring = self.recurring_faults.iter();
        let due = recurring.find(|(every, _)| self.counters.requests.is_multiple_of(*every));
        let fault = self.faults.pop_front().flatten().or(due.map(|it| it.1));
        self.counters.faults += u64::from(fault.is_some());
        fault
    }
}
