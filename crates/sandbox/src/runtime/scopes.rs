//! The steps that an execution has opened, and which one its code is in.
//!
//! Every microtask starts outside any step. Code that was suspended inside one gets back there in
//! one of two ways (see `js/steps.js`): a callback enters its step itself, and an `await` has the
//! microtask just ahead of it call [`Scopes::enter_next`].

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use rehook_model::script::Scope;

use super::Budget;

/// The number by which JavaScript refers to a scope.
pub type ScopeId = u32;
const ROOT: ScopeId = 0;

pub struct Scopes {
    paths: RefCell<Vec<Scope>>,
    occurrences: RefCell<HashMap<(ScopeId, String), u32>>,
    completed: HashSet<Scope>,
    current: Cell<ScopeId>,
    next: Cell<ScopeId>,
}

impl Scopes {
    pub fn new(completed: Vec<Scope>) -> Self {
        Self {
            paths: RefCell::new(vec![Scope::default()]),
            occurrences: RefCell::default(),
            completed: completed.into_iter().collect(),
            current: Cell::new(ROOT),
            next: Cell::new(ROOT),
        }
    }

    pub fn current(&self) -> ScopeId {
        self.current.get()
    }

    /// Enters a scope, and returns the scope that was left.
    pub fn enter(&self, scope: ScopeId) -> ScopeId {
        self.current.replace(scope)
    }

    pub fn enter_next(&self, scope: ScopeId) {
        self.next.set(scope);
    }

    pub fn begin_microtask(&self) {
        self.current.set(self.next.replace(ROOT));
    }

    /// Opens the next step of this name in the current scope.
    pub fn open(&self, name: String, budget: &Budget) -> ScopeId {
        let parent = self.current();
        let mut paths = self.paths.borrow_mut();
        let mut occurrences = self.occurrences.borrow_mut();
        let earlier = occurrences.entry((parent, name.clone())).or_default();
        let parent_path = paths.get(parent as usize).unwrap_or(&paths[0]);
        let path = parent_path.step(&name, *earlier);
        *earlier += 1;

        budget.charge(path.as_str().len() + name.len() + 2 * size_of::<(Scope, String)>());
        paths.push(path);
        (paths.len() - 1) as ScopeId
    }

    pub fn path(&self, scope: ScopeId) -> Scope {
        let paths = self.paths.borrow();
        paths.get(scope as usize).cloned().unwrap_or_default()
    }

    pub fn is_completed(&self, scope: ScopeId) -> bool {
        !self.completed.is_empty() && self.completed.contains(&self.path(scope))
    }
}
