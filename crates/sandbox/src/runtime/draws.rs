//! Hands out clock readings and random seeds: the recorded ones first, then new ones.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use rehook_model::script::{Draws, Scope, Stream};
use sha2::{Digest, Sha256};

use super::Budget;
use super::scopes::{ScopeId, Scopes};

pub struct Recorder {
    /// These values move to a cursor when their scope first draws.
    recorded: HashMap<(Scope, Stream), Vec<Draws>>,
    cursors: HashMap<(ScopeId, Stream), Cursor>,
    /// The values that were drawn for the first time in this turn.
    new: Vec<Draws>,
    new_bytes: usize,
    turn: u64,
}

struct Cursor {
    index: u32,
    /// The values still to be replayed, in reverse order.
    recorded: Vec<Draws>,
    /// The turn of the cursor's latest new value, and that value's index in [`Recorder::new`].
    latest: Option<(u64, usize)>,
}

impl Recorder {
    pub fn new(draws: Vec<Draws>) -> Self {
        let mut recorded: HashMap<_, Vec<_>> = HashMap::new();
        for draws in draws {
            let key = (draws.scope.clone(), draws.stream);
            recorded.entry(key).or_default().push(draws);
        }
        Self {
            recorded,
            cursors: HashMap::new(),
            new: Vec::new(),
            new_bytes: 0,
            turn: 0,
        }
    }

    pub fn next(&mut self, scopes: &Scopes, stream: Stream, budget: &Budget) -> (u128, u32) {
        let scope = scopes.current();
        let cursor = self.cursors.entry((scope, stream)).or_insert_with(|| {
            let key = (scopes.path(scope), stream);
            let mut recorded = self.recorded.remove(&key).unwrap_or_default();
            recorded.sort_by_key(|draws| Reverse(draws.first));
            budget.charge(size_of::<Cursor>());
            Cursor {
                index: 0,
                recorded,
                latest: None,
            }
        });
        let index = cursor.index;
        cursor.index = index.wrapping_add(1);

        while cursor.recorded.pop_if(|it| end(it) <= index).is_some() {}
        if let Some(recorded) = cursor.recorded.last().filter(|it| it.first <= index) {
            return (recorded.value, index);
        }

        let reading = (stream == Stream::Clock).then(|| now_ms() as u128);
        if let Some((turn, at)) = cursor.latest
            && turn == self.turn
            && let latest = &mut self.new[at]
            && end(latest) == index
            && reading.is_none_or(|reading| reading == latest.value)
        {
            latest.count += 1;
            return (latest.value, index);
        }

        let value = reading.unwrap_or_else(seed);
        let scope = scopes.path(scope);
        let bytes = size_of::<Draws>() + scope.as_str().len();
        budget.charge(bytes);
        self.new_bytes += bytes;
        cursor.latest = Some((self.turn, self.new.len()));
        self.new.push(Draws {
            scope,
            stream,
            value,
            first: index,
            count: 1,
        });
        (value, index)
    }

    pub fn take_new(&mut self, budget: &Budget) -> Vec<Draws> {
        self.turn += 1;
        budget.refund(std::mem::take(&mut self.new_bytes));
        std::mem::take(&mut self.new)
    }
}

fn end(draws: &Draws) -> u32 {
    draws.first.saturating_add(draws.count)
}

pub fn seed() -> u128 {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    u128::from_le_bytes(bytes)
}

/// Returns the random value at an index. Stored journals rely on this function never changing.
pub fn expand((seed, index): (u128, u32)) -> [u8; 32] {
    let hash = Sha256::new().chain_update(seed.to_le_bytes());
    hash.chain_update(index.to_le_bytes()).finalize().into()
}

pub fn now_ms() -> i64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_millis() as i64
}
