//! The state of one execution that lives outside QuickJS.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use rehook_model::script::{Op, OpId, Request, ScriptError, Start, Stream, Turn};
use rquickjs::function::IntoArgs;
use rquickjs::{Ctx, Exception, FromJs, Function, Object, Result};

use super::draws::Recorder;
use super::failure::Rejection;
use super::logs::Logs;
use super::pooled::RuntimeData;
use super::scopes::{ScopeId, Scopes};
use super::{Budget, CachedProgram};
use crate::limits;

/// No borrow of a field may be held across a call into JavaScript, which can call back.
pub struct Host {
    pub script: Arc<CachedProgram>,
    pub start: Start,
    pub budget: Arc<Budget>,
    pub scopes: Scopes,
    pub logs: RefCell<Logs>,
    /// The run's output or error. Only the first one that is set counts.
    pub end: RefCell<Option<std::result::Result<Option<String>, ScriptError>>>,
    pub unhandled: RefCell<Vec<Rejection>>,
    draws: RefCell<Recorder>,
    requests: RefCell<Requests>,
}

/// The form in which the script expects the answer to a request.
pub enum Expecting {
    Value,
    /// `{status, headers, data}`, or an error that names this method and URL.
    Data {
        method: String,
        url: String,
    },
    /// The parts from which `fetch` builds a `Response`.
    Response,
}

#[derive(Default)]
struct Requests {
    last_id: OpId,
    unanswered: HashMap<OpId, Expecting>,
    of_this_turn: Vec<Request>,
    bytes_of_this_turn: usize,
}

impl Host {
    pub fn new(script: Arc<CachedProgram>, mut start: Start, budget: Arc<Budget>) -> Self {
        Self {
            scopes: Scopes::new(std::mem::take(&mut start.completed_steps)),
            draws: RefCell::new(Recorder::new(std::mem::take(&mut start.draws))),
            script,
            start,
            budget,
            logs: RefCell::default(),
            end: RefCell::default(),
            unhandled: RefCell::default(),
            requests: RefCell::default(),
        }
    }

    pub fn of(ctx: &Ctx) -> Rc<Self> {
        RuntimeData::of(ctx).host()
    }

    /// Calls a function of a library, loading the library first if necessary.
    pub fn call<'js, R: FromJs<'js>>(
        &self,
        ctx: &Ctx<'js>,
        (library, function): (&str, &str),
        arguments: impl IntoArgs<'js>,
    ) -> Result<R> {
        let load: Function = RuntimeData::core(ctx)?.get("load")?;
        let library: Object = load.call((library,))?;
        library.get::<_, Function>(function)?.call(arguments)
    }

    /// Makes a request in the current scope, and charges `bytes` to the budget until the turn ends.
    pub fn request(&self, ctx: &Ctx, op: Op, bytes: usize, answer: Expecting) -> Result<OpId> {
        self.request_in(ctx, self.scopes.current(), op, bytes, Some(answer))
    }

    pub fn request_in(
        &self,
        ctx: &Ctx,
        scope: ScopeId,
        op: Op,
        bytes: usize,
        answer: Option<Expecting>,
    ) -> Result<OpId> {
        let scope = self.scopes.path(scope);
        let mut requests = self.requests.borrow_mut();
        if requests.of_this_turn.len() >= limits::REQUESTS
            || (answer.is_some() && requests.unanswered.len() >= limits::REQUESTS)
        {
            drop(requests);
            let message = format!(
                "A script can have at most {} actions, steps and timers under way at once. \
                 Await some before starting more.",
                limits::REQUESTS
            );
            return Err(Exception::throw_range(ctx, &message));
        }

        let bytes = bytes + scope.as_str().len() + size_of::<Request>();
        self.budget.charge(bytes);
        requests.bytes_of_this_turn += bytes;
        requests.last_id += 1;
        let id = requests.last_id;
        requests
            .unanswered
            .extend(answer.map(|answer| (id, answer)));
        requests.of_this_turn.push(Request { id, scope, op });
        Ok(id)
    }

    /// Stops waiting for a request, and returns the form of answer that was expected.
    pub fn withdraw(&self, id: OpId) -> Option<Expecting> {
        self.requests.borrow_mut().unanswered.remove(&id)
    }

    /// Returns the current scope's next value from a stream, and the index of that value.
    pub fn draw(&self, stream: Stream) -> (u128, u32) {
        let mut draws = self.draws.borrow_mut();
        draws.next(&self.scopes, stream, &self.budget)
    }

    pub fn take_turn(&self) -> Turn {
        let mut requests = self.requests.borrow_mut();
        let bytes = std::mem::take(&mut requests.bytes_of_this_turn);
        self.budget.refund(bytes);
        Turn {
            draws: self.draws.borrow_mut().take_new(&self.budget),
            requests: std::mem::take(&mut requests.of_this_turn),
            logs: self.logs.borrow_mut().take(),
            end: self.end.take(),
        }
    }
}
