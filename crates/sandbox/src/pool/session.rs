//! One execution of a script, as the server sees it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::script::{Answer, OpId, Start, Turn};
use tokio::time::{Instant, timeout_at};

use super::Script;
use super::link::{Link, Turns};
use crate::limits;
use crate::wire::{RunKey, ToWorker};

/// A worker has this long after a run's deadline to report. Its watchdog acts sooner.
const GRACE: Duration = Duration::from_millis(800);

/// The execution was lost, and its own script is not known to be the cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Lost {
    #[error("the script's worker was stopped because of another run")]
    Bystander,
    #[error("the script's worker crashed, or could not be started")]
    Crashed,
}

/// One execution of a script. Dropping the session stops the script and frees its runtime.
pub struct Session(Phase);

enum Phase {
    Running(Running),
    Ended,
    Lost(Lost),
}

struct Running {
    link: Arc<Link>,
    run: RunKey,
    turns: Turns,
    timeout: Duration,
    deadline: Instant,
    /// When the server sent the message whose turn it is still waiting for.
    asked_at: Option<Instant>,
    /// The answers that wait to be sent, because a run has only one message in flight.
    held: VecDeque<(OpId, Answer)>,
}

impl Session {
    pub(super) fn start(link: Arc<Link>, script: &Script, start: Start) -> Self {
        let now = Instant::now();
        let timeout = Duration::from_millis(start.timeout_ms).min(limits::DURATION);
        let (run, turns) = link.start(script, start);
        Self(Phase::Running(Running {
            link,
            run,
            turns,
            timeout,
            deadline: now + timeout,
            asked_at: Some(now),
            held: VecDeque::new(),
        }))
    }

    pub(super) fn lost() -> Self {
        Self(Phase::Lost(Lost::Crashed))
    }

    /// Returns the next turn: the one after the start, then one for each answer, in order.
    ///
    /// The call resolves within the run's timeout plus a second, whatever happens to the worker,
    /// and is safe to cancel. After the script has ended, every turn is empty.
    pub async fn turn(&mut self) -> Result<Turn, Lost> {
        let turn = match &mut self.0 {
            Phase::Running(running) => running.turn().await,
            Phase::Ended => return Ok(Turn::default()),
            Phase::Lost(lost) => return Err(*lost),
        };
        match &turn {
            Ok(Turn { end: None, .. }) => {}
            Ok(_) => self.0 = Phase::Ended,
            Err(lost) => self.0 = Phase::Lost(*lost),
        }
        turn
    }

    /// Answers a request. If the script no longer waits for it, the resulting turn is empty.
    pub fn answer(&mut self, id: OpId, answer: Answer) {
        if let Phase::Running(running) = &mut self.0 {
            running.held.push_back((id, answer));
            running.send_next();
        }
    }
}

impl Running {
    async fn turn(&mut self) -> Result<Turn, Lost> {
        let due = self.deadline.max(self.asked_at.unwrap_or(self.deadline));
        let Ok(received) = timeout_at(due + GRACE, self.turns.recv()).await else {
            if self.asked_at.is_some() {
                self.link.kill_if_silent_since(due);
            }
            return Ok(limits::failed_turn(limits::out_of_time(self.timeout)));
        };
        let turn = *received.unwrap_or(Err(Lost::Crashed))?;
        self.asked_at = None;
        if turn.end.is_none() {
            self.send_next();
        }
        Ok(turn)
    }

    fn send_next(&mut self) {
        if self.asked_at.is_none()
            && let Some((id, answer)) = self.held.pop_front()
        {
            self.asked_at = Some(Instant::now());
            self.link.send(&ToWorker::Answer(self.run, id, answer));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.link.forget(self.run);
    }
}
