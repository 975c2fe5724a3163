//! Runs a random script in lockstep, as the real sandbox runs JavaScript.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::poll_fn;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use rehook_model::journal::Journal;
use rehook_model::script::{Answer, Draws, OpId, Scope, Stream};

use crate::script::{Node, Write};

#[derive(Debug, Clone)]
pub enum Op {
    Read,
    Write(Write, u64),
    Sleep,
    StepStarted,
    StepEnded(u64),
    StepResult,
}

/// The error is the request that failed.
pub type Ending = Result<(), OpId>;
type Task<T> = Pin<Box<dyn Future<Output = T>>>;

#[derive(Default)]
pub struct Turn {
    pub draws: Vec<Draws>,
    pub requests: Vec<(OpId, Scope, Op)>,
    pub end: Option<Ending>,
}

#[derive(Default)]
struct State {
    completed_steps: Vec<Scope>,
    recorded: Vec<Draws>,
    drawn: HashMap<(Scope, Stream), u32>,
    opened: HashMap<(Scope, u32), u32>,
    entropy: u64,
    last_id: OpId,
    answers: HashMap<OpId, Answer>,
    spawned: Vec<Task<()>>,
    has_moved: bool,
    /// The failures that a `finally` block held up.
    delayed: Vec<OpId>,
    turn: Turn,
}

/// Code in one step. Its branches share `seen`, which thus depends on the order of their answers.
#[derive(Clone)]
struct Frame {
    state: Rc<RefCell<State>>,
    scope: Scope,
    seen: Rc<Cell<u64>>,
}

impl Frame {
    fn see(&self, value: impl Hash) {
        let mut hasher = DefaultHasher::new();
        (self.seen.get(), value).hash(&mut hasher);
        self.seen.set(hasher.finish());
    }

    fn request(&self, scope: &Scope, op: Op) -> OpId {
        let mut state = self.state.borrow_mut();
        state.last_id += 1;
        let id = state.last_id;
        state.turn.requests.push((id, scope.clone(), op));
        id
    }

    async fn ask(&self, scope: &Scope, op: Op) -> Ending {
        let id = self.request(scope, op);
        let answer = poll_fn(|_| {
            self.state
                .borrow_mut()
                .answers
                .remove(&id)
                .map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        self.see(format!("{answer:?}"));
        if matches!(answer, Answer::Value(_)) {
            Ok(())
        } else {
            Err(id)
        }
    }

    fn draw(&self, stream: Stream) {
        let state = &mut *self.state.borrow_mut();
        let count = state.drawn.entry((self.scope.clone(), stream)).or_default();
        let first = std::mem::replace(count, *count + 1);
        let is_it = |it: &&Draws| (&it.scope, it.stream, it.first) == (&self.scope, stream, first);
        if let Some(recorded) = state.recorded.iter().find(is_it) {
            return self.see(recorded.value);
        }
        state.entropy += 1;
        let (scope, value) = (self.scope.clone(), state.entropy.into());
        state.turn.draws.push(Draws {
            scope,
            stream,
            value,
            first,
            count: 1,
        });
        self.see(value);
    }

    fn open(&self, name: u32) -> Scope {
        let mut state = self.state.borrow_mut();
        let count = state.opened.entry((self.scope.clone(), name)).or_default();
        self.scope
            .step(&name.to_string(), std::mem::replace(count, *count + 1))
    }

    async fn step(&self, name: u32, body: Vec<Node>) -> Ending {
        let scope = self.open(name);
        if self.state.borrow().completed_steps.contains(&scope) {
            return self.ask(&scope, Op::StepResult).await;
        }
        self.request(&scope, Op::StepStarted);
        let inner = Self {
            state: self.state.clone(),
            scope: scope.clone(),
            seen: Rc::new(Cell::new(self.seen.get())),
        };
        inner.clone().block(body).await?;
        self.ask(&scope, Op::StepEnded(inner.seen.get())).await
    }

    async fn all(&self, branches: Vec<Vec<Node>>) -> Ending {
        let (count, endings) = (branches.len(), Rc::new(RefCell::new(Vec::new())));
        for branch in branches {
            let (frame, endings) = (self.clone(), endings.clone());
            self.state.borrow_mut().spawned.push(Box::pin(async move {
                let ending = frame.clone().block(branch).await;
                endings.borrow_mut().push(ending);
                frame.state.borrow_mut().has_moved = true;
            }));
        }
        poll_fn(
            |_| match endings.borrow().iter().copied().collect::<Ending>() {
                Ok(()) if endings.borrow().len() < count => Poll::Pending,
                ending => Poll::Ready(ending),
            },
        )
        .await
    }

    fn block(self, nodes: Vec<Node>) -> Task<Ending> {
        Box::pin(async move {
            for node in nodes {
                match node {
                    Node::Read => self.ask(&self.scope, Op::Read).await?,
                    Node::Write(write) => {
                        let body = if write.varies { self.seen.get() } else { 0 };
                        self.ask(&self.scope, Op::Write(write, body)).await?;
                    }
                    Node::Draw(stream) => self.draw(stream),
                    Node::Sleep => self.ask(&self.open(0), Op::Sleep).await?,
                    Node::Step(name, body) => self.step(name, body).await?,
                    Node::All(branches) => self.all(branches).await?,
                    Node::Catch(body) => self.see(self.clone().block(body).await.is_ok()),
                    Node::Finally(body, last) => {
                        let ending = self.clone().block(body).await;
                        self.state.borrow_mut().delayed.extend(ending.err());
                        self.clone().block(last).await?;
                        ending?;
                    }
                }
            }
            Ok(())
        })
    }
}

pub struct Session {
    state: Rc<RefCell<State>>,
    tasks: Vec<Task<()>>,
}

impl Session {
    /// New clock readings and random numbers count up from `entropy`.
    pub fn start(body: &[Node], journal: &Journal, entropy: u64) -> Self {
        let state = Rc::new(RefCell::new(State {
            completed_steps: journal.completed_steps(),
            recorded: journal.draws(),
            entropy,
            ..State::default()
        }));
        let frame = Frame {
            state: state.clone(),
            scope: Scope::default(),
            seen: Rc::default(),
        };
        let body = body.to_vec();
        let main = Box::pin(async move {
            let ending = frame.clone().block(body).await;
            frame.state.borrow_mut().turn.end = Some(ending);
        });
        Self {
            state,
            tasks: vec![main],
        }
    }

    pub fn answer(&mut self, id: OpId, answer: Answer) {
        self.state.borrow_mut().answers.insert(id, answer);
    }

    pub fn was_delayed(&self, failure: OpId) -> bool {
        self.state.borrow().delayed.contains(&failure)
    }

    /// Runs the script until it can do nothing more.
    pub fn turn(&mut self) -> Turn {
        let mut context = Context::from_waker(Waker::noop());
        loop {
            self.tasks
                .retain_mut(|task| task.as_mut().poll(&mut context).is_pending());
            let mut state = self.state.borrow_mut();
            if !std::mem::take(&mut state.has_moved) && state.spawned.is_empty() {
                return std::mem::take(&mut state.turn);
            }
            self.tasks.append(&mut state.spawned);
        }
    }
}
