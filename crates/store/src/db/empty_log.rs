//! Getting what has been deleted out of SQLite's files.

use tokio::sync::oneshot;

use super::Job;
use crate::{Error, Result, Store, Tx};

struct EmptyLog(oneshot::Sender<Result<()>>);

impl Job for EmptyLog {
    fn run(&mut self, _: &mut Tx<'_>) -> bool {
        true
    }

    fn empties_log(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>, ended: Result<()>) {
        // The caller may have stopped waiting.
        drop(self.0.send(ended));
    }
}

impl Store {
    /// Once this gives `true`, nothing that was deleted before it is left in SQLite's file or its log:
    /// `secure_delete` has zeroed it in the newest pages, and the older ones are gone. It gives `false` if
    /// a read was in the way. On PostgreSQL it does nothing.
    pub async fn empty_log(&self) -> Result<bool> {
        let (answer, answered) = oneshot::channel();
        self.submit(Box::new(EmptyLog(answer)));
        match answered.await.unwrap_or(Err(Error::Closed)) {
            Err(Error::Deadline) => Ok(false),
            ended => ended.map(|()| true),
        }
    }
}
