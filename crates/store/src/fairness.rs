//! Serves the workspaces' writes round robin.
//!
//! A database thread is sent a placeholder instead of a job. The placeholder becomes whichever job is next in the
//! fair queue when the thread gets to it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rehook_model::{FairQueue, WorkspaceId};

use crate::db::Job;
use crate::{Result, Tx};

/// The fair queue. `None` stands for work that serves all workspaces, such as storing deliveries.
type Lines = FairQueue<Option<WorkspaceId>, VecDeque<Box<dyn Job>>>;

#[derive(Default, Clone)]
pub(crate) struct FairWrites(Arc<Mutex<Lines>>);

impl FairWrites {
    pub fn enqueue(&self, workspace: Option<WorkspaceId>, job: Box<dyn Job>) -> Box<dyn Job> {
        self.0.lock().line(workspace).push_back(job);
        Box::new(Placeholder {
            writes: self.clone(),
            job: None,
        })
    }

    fn next(&self) -> Option<Box<dyn Job>> {
        self.0.lock().serve(VecDeque::pop_front)
    }
}

struct Placeholder {
    writes: FairWrites,
    job: Option<Box<dyn Job>>,
}

impl Job for Placeholder {
    fn run(&mut self, tx: &mut Tx<'_>) -> bool {
        self.job = self.job.take().or_else(|| self.writes.next());
        self.job.as_mut().is_some_and(|job| job.run(tx))
    }

    fn empties_log(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.empties_log())
    }

    fn finish(self: Box<Self>, ended: Result<()>) {
        if let Some(job) = self.job.or_else(|| self.writes.next()) {
            job.finish(ended);
        }
    }
}
