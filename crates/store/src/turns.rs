//! Has workspaces take turns at the database's threads.
//!
//! A thread is sent a ticket, not a job. The ticket stands for whichever job's turn it is when the thread gets to it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rehook_model::{Rota, WorkspaceId};

use crate::db::Job;
use crate::{Result, Tx};

/// `None` is the line for work that serves all workspaces, such as storing deliveries.
type Lines = Rota<Option<WorkspaceId>, VecDeque<Box<dyn Job>>>;

#[derive(Default, Clone)]
pub(crate) struct Turns(Arc<Mutex<Lines>>);

impl Turns {
    pub fn ticket(&self, workspace: Option<WorkspaceId>, job: Box<dyn Job>) -> Box<dyn Job> {
        self.0.lock().line(workspace).push_back(job);
        Box::new(Ticket {
            turns: self.clone(),
            job: None,
        })
    }

    fn next(&self) -> Option<Box<dyn Job>> {
        self.0.lock().serve(VecDeque::pop_front)
    }
}

struct Ticket {
    turns: Turns,
    job: Option<Box<dyn Job>>,
}

impl Job for Ticket {
    fn run(&mut self, tx: &mut Tx<'_>) -> bool {
        self.job = self.job.take().or_else(|| self.turns.next());
        self.job.as_mut().is_some_and(|job| job.run(tx))
    }

    fn empties_log(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.empties_log())
    }

    fn finish(self: Box<Self>, ended: Result<()>) {
        if let Some(job) = self.job.or_else(|| self.turns.next()) {
            job.finish(ended);
        }
    }
}
