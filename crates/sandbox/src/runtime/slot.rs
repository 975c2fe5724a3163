//! A runtime that serves one run after another, each from the very bytes that it was built with.
//!
//! A slot is built with no run and no script in it: only the engine, and the libraries that its
//! scripts mention. Its heap is then recorded. After a run nothing is unwound or finalised: what
//! the run allocated is freed, and the record is written over the rest.
//!
//! That is sound because QuickJS keeps all of a runtime's state in the blocks that it gets from
//! the allocator, and because of what lies on Rust's side:
//!
//! | Held by Rust | Why it still matches the restored heap |
//! |---|---|
//! | The closures behind natives | All are made during the build, and [`Fixtures`] holds each one, so no run can have one finalised |
//! | [`Fixtures`], the context, and rquickjs's cache of class prototypes | They take their references before the record is made, and give them up only after a restore |
//! | The [`Host`], with its rejections | It is dropped while the run's heap is whole |
//! | The loader, the interrupt handler and the rejection tracker | They have no state, and look up the current host |
//!
//! So code that executes during a run must not put Rust's memory in the engine's care, as
//! `Function::new`, `Class::instance` and `ArrayBuffer::new` do: it would leak.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rquickjs::function::IntoJsFunc;
use rquickjs::runtime::UserDataGuard;
use rquickjs::{Context, Ctx, Function, JsLifetime, Object, Persistent, Result, Runtime};

use super::heap::Heap;
use super::host::Host;
use super::image::{Image, Pattern};
use super::library::{self, Mentions};
use super::{bytecode, failure, intrinsics};
use crate::limits::{self, MB};

/// A typical run ends before it has allocated this much, and never pays for a collection.
const FIRST_COLLECTION_BYTES: usize = MB;

pub struct Slot {
    pub mentions: Mentions,
    context: Context,
    heap: Heap,
    image: Image,
    seat: Seat,
    /// What [`Fixtures::intrinsics`] was when the heap was recorded.
    intrinsics: u8,
    /// Whether a run has left the heap in pieces, which only a restore may touch.
    is_swept: bool,
}

// SAFETY: every `Rc` and every engine value of a runtime is reachable only through its `Slot`, so
// they change threads together. Each turn tells the engine which stack it is on.
#[allow(unsafe_code)]
unsafe impl Send for Slot {}

type Seat = Rc<RefCell<Option<Rc<Host>>>>;

/// What natives find through their context. The runtime drops it before it frees itself.
#[derive(Default)]
pub struct Fixtures {
    seat: Seat,
    /// Set last, as the mark of a finished build.
    core: OnceCell<Persistent<Object<'static>>>,
    functions: RefCell<Vec<Persistent<Function<'static>>>>,
    /// The natives of each library.
    pub natives: OnceCell<Vec<Persistent<Object<'static>>>>,
    /// One bit for each optional built-in that has been added.
    pub intrinsics: Cell<u8>,
}

// SAFETY: the type has no lifetime to change.
#[allow(unsafe_code)]
unsafe impl JsLifetime<'_> for Fixtures {
    type Changed<'to> = Self;
}

impl Fixtures {
    pub fn of<'a>(ctx: &'a Ctx) -> UserDataGuard<'a, Self> {
        ctx.userdata().expect("fixtures are attached first thing")
    }

    pub fn host(&self) -> Rc<Host> {
        let host = self.seat.borrow().clone();
        host.expect("no library calls a native while it is loaded")
    }

    pub fn core<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
        let core = Self::of(ctx).core.get().cloned();
        core.ok_or(rquickjs::Error::Unknown)?.restore(ctx)
    }

    /// The only way to give JavaScript a Rust function.
    pub fn function<'js, P>(
        ctx: &Ctx<'js>,
        function: impl IntoJsFunc<'js, P> + 'js,
    ) -> Result<Function<'js>> {
        let fixtures = Self::of(ctx);
        assert!(fixtures.core.get().is_none(), "the slot is already built");
        let function = Function::new(ctx.clone(), function)?;
        let held = Persistent::save(ctx, function.clone());
        fixtures.functions.borrow_mut().push(held);
        Ok(function)
    }
}

#[allow(unsafe_code)]
impl Slot {
    /// `pattern` is that of another slot with the same mentions.
    pub fn build(mentions: &Mentions, pattern: Option<Arc<Pattern>>) -> Result<Self> {
        let (heap, fixtures) = (Heap::default(), Fixtures::default());
        let seat = fixtures.seat.clone();
        let context = new_context(heap.clone(), seat.clone())?;
        let intrinsics = context.with(|ctx| -> Result<u8> {
            let stored = ctx.store_userdata(fixtures);
            assert!(stored.is_ok(), "nothing reads user data this early");
            let core = library::set_up(&ctx, mentions)?;
            let fixtures = Fixtures::of(&ctx);
            fixtures.core.get_or_init(|| Persistent::save(&ctx, core));
            Ok(fixtures.intrinsics.get())
        })?;

        heap.keep();
        // SAFETY: the engine is not running, and the blocks are only read.
        let image = unsafe { heap.with_kept(|blocks| Image::of(blocks, pattern)) };
        Ok(Self {
            mentions: mentions.clone(),
            context,
            heap,
            image,
            seat,
            intrinsics,
            is_swept: false,
        })
    }

    pub fn pattern(&self) -> &Arc<Pattern> {
        self.image.pattern()
    }

    /// Begins a run, in the heap as it was built.
    pub fn admit(&mut self, host: Host) {
        self.restore();
        let first_collection = FIRST_COLLECTION_BYTES.min(host.budget.memory_limit() / 2);
        self.context.runtime().set_gc_threshold(first_collection);
        self.heap.meter(host.budget.clone());
        self.seat.replace(Some(Rc::new(host)));
        self.enter(|ctx, _| Fixtures::of(ctx).intrinsics.set(self.intrinsics));
    }

    /// Calls into the run that was admitted.
    pub fn enter<T>(&self, work: impl for<'js> FnOnce(&Ctx<'js>, &Host) -> T) -> T {
        let host = self.seat.borrow().clone().expect("a run was admitted");
        self.context.with(|ctx| {
            // SAFETY: the context is live, as a seat is taken only while the heap is whole.
            unsafe {
                rquickjs::qjs::JS_UpdateStackTop(rquickjs::qjs::JS_GetRuntime(
                    ctx.as_raw().as_ptr(),
                ));
            }
            work(&ctx, &host)
        })
    }

    /// Ends the run, if there is one, and frees all that it allocated.
    pub fn vacate(&mut self) {
        let Some(host) = self.seat.take() else { return };
        drop(Rc::into_inner(host).expect("only a turn borrows the host"));
        self.is_swept = true;
        // SAFETY: only `admit` and `drop` lead to the engine from here, and both restore first.
        unsafe { self.heap.sweep() };
    }

    fn restore(&mut self) {
        self.vacate();
        if std::mem::take(&mut self.is_swept) {
            // SAFETY: the engine is not running, and gets back the state that it had at the build.
            unsafe { self.heap.with_kept(|blocks| self.image.restore(blocks)) };
        }
    }
}

impl Drop for Slot {
    /// The runtime is then freed in the ordinary way, which gives back Rust's side of it.
    fn drop(&mut self) {
        self.restore();
    }
}

fn new_context(heap: Heap, seat: Seat) -> Result<Context> {
    let runtime = Runtime::new_with_alloc(heap)?;
    runtime.set_max_stack_size(limits::STACK_BYTES);
    runtime.set_gc_threshold(FIRST_COLLECTION_BYTES);
    let must_stop = move || (seat.borrow().as_ref()).is_some_and(|host| host.budget.must_stop());
    runtime.set_interrupt_handler(Some(Box::new(must_stop)));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(failure::track_rejection)));
    bytecode::serve_imports(&runtime);
    Context::custom::<intrinsics::Always>(&runtime)
}
