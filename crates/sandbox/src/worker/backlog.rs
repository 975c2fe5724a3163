//! Queues the work that a worker has received, and chooses what it executes next.

use std::collections::VecDeque;
use std::sync::Arc;

use rehook_model::FairQueue;
use rehook_model::script::{Answer, OpId, Start};

use crate::runtime::{Budget, CachedProgram};
use crate::wire::{RunKey, ScriptKey};

/// Answers go before starts, because fewer live runtimes need less memory and stay in the CPU
/// cache. To avoid starving new runs, one of them starts after this many answers.
const ANSWERS_PER_START: usize = 16;

/// The workspace and script whose queue a run's work waits in.
#[derive(Clone, Copy, Default)]
pub struct Owner {
    pub workspace: i64,
    pub script: ScriptKey,
}

pub struct Unstarted {
    pub script: Arc<CachedProgram>,
    pub start: Box<Start>,
    pub budget: Arc<Budget>,
}

pub enum Work {
    Start(Unstarted),
    Answer(OpId, Answer),
}

type Item = (RunKey, Owner, Work);

#[derive(Default)]
struct Line {
    starts: VecDeque<Item>,
    answers: VecDeque<Item>,
    answers_since_start: usize,
}

impl Line {
    fn next(&mut self) -> Option<Item> {
        let is_overdue = self.answers_since_start >= ANSWERS_PER_START;
        if (is_overdue || self.answers.is_empty())
            && let Some(start) = self.starts.pop_front()
        {
            self.answers_since_start = 0;
            return Some(start);
        }
        self.answers_since_start += 1;
        self.answers.pop_front()
    }
}

/// Workspaces take turns, and within each, its scripts.
#[derive(Default)]
pub struct Backlog(FairQueue<i64, FairQueue<ScriptKey, Line>>);

impl Backlog {
    pub fn add(&mut self, run: RunKey, owner: Owner, work: Work) {
        let line = self.0.line(owner.workspace).line(owner.script);
        match work {
            Work::Start(_) => line.starts.push_back((run, owner, work)),
            Work::Answer(..) => line.answers.push_back((run, owner, work)),
        }
    }

    pub fn next(&mut self) -> Option<Item> {
        self.0.serve(|scripts| scripts.serve(Line::next))
    }

    /// Removes a run's start. A queued answer may stay: it finds its run gone, which is harmless.
    pub fn cancel_start(&mut self, run: RunKey) {
        for line in self.0.lines().flat_map(FairQueue::lines) {
            line.starts.retain(|(each, ..)| *each != run);
        }
    }
}
