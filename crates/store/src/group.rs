//! Writes many callers' items in one transaction: whatever came while the last one was committing.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::db::Job;
use crate::store::contained;
use crate::{Error, Result, Store, Tx};

/// What is done for a group of items.
pub trait Work: Send + Sync + 'static {
    type Item: Send + 'static;
    type Output: Send + 'static;

    /// The most bytes that may be waiting; more is refused with [`Error::Overloaded`].
    const ROOM: usize;

    /// Gives one output for each item, in order.
    fn run(&self, tx: &mut Tx<'_>, items: &[Self::Item]) -> Result<Vec<Self::Output>>;

    /// Called once the outputs are on disk, even if no caller still waits for them.
    fn committed(&self, outputs: &[Self::Output]);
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
    has_job: bool,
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
            has_job: false,
        };
        Self(Arc::new(Shared {
            store,
            work,
            waiting: Mutex::new(waiting),
        }))
    }

    /// Resolves when the item's transaction has committed.
    pub async fn write(&self, item: W::Item, bytes: usize) -> Result<W::Output> {
        let (answer, answered) = oneshot::channel();
        let needs_job = {
            let mut waiting = self.0.waiting.lock();
            if waiting.bytes > W::ROOM {
                return Err(Error::Overloaded);
            }
            waiting.items.push(item);
            waiting.answers.push(answer);
            waiting.bytes += bytes;
            !std::mem::replace(&mut waiting.has_job, true)
        };
        if needs_job {
            submit(&self.0, None);
        }
        answered.await.unwrap_or(Err(Error::Closed))
    }
}

/// Queues a job for one item, or for whatever is waiting when the job's turn comes.
fn submit<W: Work>(shared: &Arc<Shared<W>>, alone: Option<(W::Item, Answer<W>)>) {
    let takes_waiting = alone.is_none();
    let (items, answers) = alone.into_iter().unzip();
    shared.store.submit(Box::new(GroupJob {
        shared: shared.clone(),
        takes_waiting,
        items,
        answers,
        result: None,
    }));
}

struct GroupJob<W: Work> {
    shared: Arc<Shared<W>>,
    takes_waiting: bool,
    items: Vec<W::Item>,
    answers: Vec<Answer<W>>,
    result: Option<Result<Vec<W::Output>>>,
}

impl<W: Work> GroupJob<W> {
    fn take_waiting(&mut self) {
        if self.items.is_empty() {
            let mut waiting = self.shared.waiting.lock();
            (self.items, self.answers) = (
                std::mem::take(&mut waiting.items),
                std::mem::take(&mut waiting.answers),
            );
            waiting.bytes = 0;
        }
    }
}

impl<W: Work> Job for GroupJob<W> {
    fn run(&mut self, tx: &mut Tx<'_>) -> bool {
        self.take_waiting();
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
            result,
        } = *self;
        match (result.unwrap_or(Err(Error::Closed)), ended) {
            (Ok(outputs), Ok(())) => {
                shared.work.committed(&outputs);
                answers
                    .into_iter()
                    .zip(outputs)
                    .for_each(|(answer, output)| drop(answer.send(Ok(output))));
            }
            // One bad item must not fail its neighbours.
            (Err(_), Ok(())) if items.len() > 1 => items
                .into_iter()
                .zip(answers)
                .for_each(|one| submit(&shared, Some(one))),
            (_, Err(error)) | (Err(error), _) => answers
                .into_iter()
                .for_each(|answer| drop(answer.send(Err(error.clone())))),
        }
        if takes_waiting {
            let mut waiting = shared.waiting.lock();
            waiting.has_job = !waiting.items.is_empty();
            if waiting.has_job {
                drop(waiting);
                submit(&shared, None);
            }
        }
    }
}
