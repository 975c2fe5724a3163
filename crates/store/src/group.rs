//! Group commit: the items that arrive while one transaction commits are written together in the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::db::Job;
use crate::store::contained;
use crate::{Error, Result, Store, Tx};

/// The write that is done for a group of items, and the limits of its queue.
pub trait Work: Send + Sync + 'static {
    type Item: Send + 'static;
    type Output: Send + 'static;

    /// The most bytes that may be waiting; more is refused with [`Error::Overloaded`].
    const ROOM: usize;
    /// The most items that may be waiting.
    const MOST_WAITING: usize = usize::MAX;
    /// New items are refused once the oldest has waited this long.
    const LONGEST_WAIT: Duration = Duration::MAX;
    /// While transactions take longer than this, the queue's capacity shrinks. Otherwise overload would make each
    /// group larger and slower than the last, until none was stored before its callers had given up.
    const COMMIT_WITHIN: Option<Duration> = None;

    /// Writes the items, and returns one output for each, in order.
    fn run(&self, tx: &mut Tx<'_>, items: &[Self::Item]) -> Result<Vec<Self::Output>>;

    /// Called once the outputs are on disk, even if no caller still waits for them.
    fn committed(&self, outputs: &[Self::Output]);

    /// Called after each transaction, with how long it took to commit, or `None` if it failed.
    fn ended(&self, _took: Option<Duration>) {}
}

/// The capacity never shrinks below this. A commit can be slow whatever its size, and smaller
/// groups would only store less.
const LEAST_CAPACITY: usize = 256;

/// Callers that are answered together come back together, which leaves the store idle in between. So when at least
/// this many items find the store idle, they are split into two groups, which then alternate.
const FEWEST_TO_HALVE: usize = 32;

/// Returns the queue's new capacity, given that committing `items` took `took` and should take `aim`.
fn capacity_after(capacity: usize, items: usize, took: Duration, aim: Duration) -> usize {
    let fitting = (items as f64 * aim.div_duration_f64(took)) as usize;
    match took > aim {
        true => fitting.max(LEAST_CAPACITY),
        // A small group's time is mostly the sync, so it is no reason to lower the capacity.
        false => fitting.max(capacity),
    }
}

type Answer<W> = oneshot::Sender<Result<<W as Work>::Output>>;

pub struct Group<W: Work>(Arc<Shared<W>>);

struct Shared<W: Work> {
    store: Store,
    work: W,
    waiting: Mutex<Waiting<W>>,
}

struct Waiting<W: Work> {
    items: Vec<W::Item>,
    answers: Vec<Answer<W>>,
    bytes: usize,
    capacity: usize,
    /// When the oldest waiting item arrived.
    since: Option<Instant>,
    has_job: bool,
    /// Nothing was waiting when the last transaction ended.
    was_idle: bool,
}

impl<W: Work> Waiting<W> {
    fn is_full(&self) -> bool {
        self.bytes > W::ROOM
            || self.items.len() >= self.capacity.min(W::MOST_WAITING)
            || self.since.is_some_and(|at| at.elapsed() > W::LONGEST_WAIT)
    }
}

impl<W: Work> Clone for Group<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<W: Work> Group<W> {
    pub fn new(store: Store, work: W) -> Self {
        let waiting = Waiting {
            items: Vec::new(),
            answers: Vec::new(),
            bytes: 0,
            capacity: W::MOST_WAITING,
            since: None,
            has_job: false,
            was_idle: true,
        };
        Self(Arc::new(Shared {
            store,
            work,
            waiting: Mutex::new(waiting),
        }))
    }

    /// Returns how many items are waiting for the next transaction.
    pub fn waiting(&self) -> usize {
        self.0.waiting.lock().items.len()
    }

    /// Whether [`write`](Self::write) would refuse an item now.
    pub fn is_full(&self) -> bool {
        self.0.waiting.lock().is_full()
    }

    /// Resolves when the item's transaction has committed.
    pub async fn write(&self, item: W::Item, bytes: usize) -> Result<W::Output> {
        let (answer, answered) = oneshot::channel();
        let needs_job = {
            let mut waiting = self.0.waiting.lock();
            if waiting.is_full() {
                return Err(Error::Overloaded);
            }
            waiting.items.push(item);
            waiting.answers.push(answer);
            waiting.bytes += bytes;
            waiting.since.get_or_insert_with(Instant::now);
            !std::mem::replace(&mut waiting.has_job, true)
        };
        if needs_job {
            submit(&self.0, None);
        }
        answered.await.unwrap_or(Err(Error::Closed))
    }
}

/// Queues a job that writes `alone`, or else whatever is waiting when the job runs.
fn submit<W: Work>(shared: &Arc<Shared<W>>, alone: Option<(W::Item, Answer<W>)>) {
    let takes_waiting = alone.is_none();
    let (items, answers) = alone.into_iter().unzip();
    shared.store.submit(Box::new(GroupJob {
        shared: shared.clone(),
        takes_waiting,
        items,
        answers,
        began: None,
        result: None,
    }));
}

struct GroupJob<W: Work> {
    shared: Arc<Shared<W>>,
    takes_waiting: bool,
    items: Vec<W::Item>,
    answers: Vec<Answer<W>>,
    began: Option<Instant>,
    result: Option<Result<Vec<W::Output>>>,
}

impl<W: Work> GroupJob<W> {
    fn take_waiting(&mut self) {
        if self.items.is_empty() {
            let mut waiting = self.shared.waiting.lock();
            let mut count = waiting.items.len();
            if waiting.was_idle && count >= FEWEST_TO_HALVE {
                count /= 2;
            }
            self.items = waiting.items.drain(..count).collect();
            self.answers = waiting.answers.drain(..count).collect();
            waiting.was_idle = false;
            if waiting.items.is_empty() {
                waiting.bytes = 0;
                waiting.since = None;
            }
        }
    }
}

impl<W: Work> Job for GroupJob<W> {
    fn run(&mut self, tx: &mut Tx<'_>) -> bool {
        self.take_waiting();
        self.began = Some(Instant::now());
        self.result = Some(contained(|| self.shared.work.run(tx, &self.items)));
        matches!(self.result, Some(Ok(_)))
    }

    fn finish(mut self: Box<Self>, ended: Result<()>) {
        self.take_waiting();
        let Self {
            shared,
            takes_waiting,
            items,
            answers,
            began,
            result,
        } = *self;
        let has_committed = matches!((&result, &ended), (Some(Ok(_)), Ok(())));
        let took = began.filter(|_| has_committed).map(|at| at.elapsed());
        shared.work.ended(took);
        if let (Some(took), Some(aim)) = (took, W::COMMIT_WITHIN) {
            let mut waiting = shared.waiting.lock();
            waiting.capacity = capacity_after(waiting.capacity, items.len(), took, aim);
        }
        match (result.unwrap_or(Err(Error::Closed)), ended) {
            (Ok(outputs), Ok(())) => {
                shared.work.committed(&outputs);
                for (answer, output) in answers.into_iter().zip(outputs) {
                    drop(answer.send(Ok(output)));
                }
            }
            // Each item is tried alone, so that a bad one fails no other.
            (Err(_), Ok(())) if items.len() > 1 => {
                for one in items.into_iter().zip(answers) {
                    submit(&shared, Some(one));
                }
            }
            (_, Err(error)) | (Err(error), _) => {
                for answer in answers {
                    drop(answer.send(Err(error.clone())));
                }
            }
        }
        if takes_waiting {
            let mut waiting = shared.waiting.lock();
            waiting.has_job = !waiting.items.is_empty();
            waiting.was_idle = !waiting.has_job;
            if waiting.has_job {
                drop(waiting);
                submit(&shared, None);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_capacity_follows_what_the_store_can_commit_in_time() {
        let ms = Duration::from_millis;
        let after = |capacity, items, took| capacity_after(capacity, items, ms(took), ms(250));
        assert_eq!(after(4_096, 2_000, 1_000), 500);
        assert_eq!(after(500, 500, 125), 1_000);
        assert_eq!(after(1_000, 1, 5), 1_000);
        assert_eq!(after(1_000, 1, 9_000), LEAST_CAPACITY);
    }
}
