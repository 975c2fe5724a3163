//! A runtime that serves one run after another, and begins each with exactly the same heap.
//!
//! # Terms
//!
//! - The *build* creates the runtime, with its built-ins, natives and libraries, but no script.
//! - A *pinned block* is an allocation that exists at the end of the build. It is never moved or
//!   freed while the runtime lives, even if QuickJS asks, so it can be rewritten in place.
//! - A *transient block* is any later allocation. It belongs to the current run.
//! - The *image* is a record of the pinned blocks' bytes at the end of the build.
//! - To *restore* the heap is to write the image over the pinned blocks.
//!
//! # States
//!
//! ```text
//! build --> clean --> running --> dirty
//!           |  ^                    |
//!    drop <-+  +----- restore ------+
//! ```
//!
//! `begin_run` restores a dirty heap, and enters the running state. `end_run` drops the [`Host`]
//! and frees every transient block, without unwinding the script or running any finalizer. The
//! heap is then dirty: its pinned blocks point to freed memory, and QuickJS must not touch it.
//!
//! # Invariants
//!
//! A restore is sound only because QuickJS keeps all of a runtime's state in the blocks that it
//! gets from the allocator, and because the Rust side follows these rules:
//!
//! 1. A run gives QuickJS no Rust memory to own, such as a closure or a buffer. No finalizer would
//!    free it. The build creates all closures, through [`RuntimeData::function`].
//! 2. No reference that Rust takes to a QuickJS value during a run outlives that run. It would
//!    dangle, or release a count that the restore has already undone. Only the [`Host`] holds such
//!    references between turns, and it is dropped before the transient blocks are freed.
//! 3. Rust releases the references that it took during the build only when the runtime is dropped,
//!    after a restore. [`RuntimeData`] holds one to each closure, so no run can finalize one.
//! 4. Rust state that describes the heap is reset with it. Only [`RuntimeData::intrinsics`] is of
//!    that kind. The loader, interrupt handler and rejection tracker only look up the current host.
//!
//! This crate's `clippy.toml` disallows the parts of rquickjs that would break rules 1 to 3. Before
//! raising the versions pinned in `Cargo.toml`, check what state QuickJS and rquickjs now keep
//! outside the heap, and run `scripts/valgrind`.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rquickjs::function::IntoJsFunc;
use rquickjs::runtime::UserDataGuard;
use rquickjs::{Context, Ctx, Function, JsLifetime, Object, Result, Runtime, qjs};

use super::heap::Heap;
use super::host::Host;
use super::image::{Image, Pattern};
use super::library::{self, RequiredGlobals};
use super::{failure, intrinsics, program};
use crate::limits::{self, MB};

/// A typical run ends before it has allocated this much, and so never collects garbage.
const GC_THRESHOLD_BYTES: usize = MB;

pub struct PooledRuntime {
    pub required: RequiredGlobals,
    context: Context,
    heap: Heap,
    image: Image,
    current_host: CurrentHost,
    /// The value of [`RuntimeData::intrinsics`] when the image was recorded.
    intrinsics: u8,
    /// Whether the runtime is in the dirty state.
    needs_restore: bool,
}

// SAFETY: every `Rc` and every QuickJS value of a runtime is reachable only through this struct, so
// they change threads together. Each turn tells QuickJS which stack it is on.
#[allow(unsafe_code)]
unsafe impl Send for PooledRuntime {}

#[expect(clippy::disallowed_types, reason = "only the build saves values")]
type Saved<T> = rquickjs::Persistent<T>;
type CurrentHost = Rc<RefCell<Option<Rc<Host>>>>;

/// The data that natives reach through their context. rquickjs drops it before it frees the
/// runtime.
#[derive(Default)]
pub struct RuntimeData {
    current_host: CurrentHost,
    /// The core library. It is set last, so it also marks the build as finished.
    core: OnceCell<Saved<Object<'static>>>,
    functions: RefCell<Vec<Saved<Function<'static>>>>,
    /// The natives of each library.
    natives: RefCell<Vec<Saved<Object<'static>>>>,
    /// This has one bit for each optional built-in that has been added.
    pub intrinsics: Cell<u8>,
}

// SAFETY: the type has no lifetime to change.
#[allow(unsafe_code)]
unsafe impl JsLifetime<'_> for RuntimeData {
    type Changed<'to> = Self;
}

impl RuntimeData {
    pub fn of<'a>(ctx: &'a Ctx) -> UserDataGuard<'a, Self> {
        ctx.userdata().expect("the build attaches the data first")
    }

    fn during_build<'a>(ctx: &'a Ctx) -> UserDataGuard<'a, Self> {
        let data = Self::of(ctx);
        assert!(data.core.get().is_none(), "the runtime is already built");
        data
    }

    pub fn host(&self) -> Rc<Host> {
        let host = self.current_host.borrow().clone();
        host.expect("no library calls a native while it is loaded")
    }

    pub fn core<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
        let core = Self::of(ctx).core.get().cloned();
        core.ok_or(rquickjs::Error::Unknown)?.restore(ctx)
    }

    /// Keeps the natives of the next library. It panics once the build has finished.
    pub fn add_natives(natives: Object) {
        let ctx = natives.ctx().clone();
        let data = Self::during_build(&ctx);
        data.natives.borrow_mut().push(Saved::save(&ctx, natives));
    }

    pub fn natives<'js>(ctx: &Ctx<'js>, library: usize) -> Result<Object<'js>> {
        Self::of(ctx).natives.borrow()[library].clone().restore(ctx)
    }

    /// Wraps a Rust function for JavaScript. It panics once the build has finished.
    pub fn function<'js, P>(
        ctx: &Ctx<'js>,
        function: impl IntoJsFunc<'js, P> + 'js,
    ) -> Result<Function<'js>> {
        let data = Self::during_build(ctx);
        #[expect(clippy::disallowed_methods, reason = "the build is not finished")]
        let function = Function::new(ctx.clone(), function)?;
        let held = Saved::save(ctx, function.clone());
        data.functions.borrow_mut().push(held);
        Ok(function)
    }
}

#[allow(unsafe_code)]
impl PooledRuntime {
    /// Builds a runtime. `pattern` comes from another runtime with the same required globals.
    pub fn build(required: &RequiredGlobals, pattern: Option<Arc<Pattern>>) -> Result<Self> {
        let heap = Heap::default();
        let data = RuntimeData::default();
        let current_host = data.current_host.clone();
        let context = new_context(heap.clone(), current_host.clone())?;
        let intrinsics = context.with(|ctx| -> Result<u8> {
            #[expect(clippy::disallowed_methods, reason = "this is the build")]
            let stored = ctx.store_userdata(data);
            assert!(stored.is_ok(), "nothing reads user data this early");
            let core = library::set_up(&ctx, required)?;
            let data = RuntimeData::of(&ctx);
            data.core.get_or_init(|| Saved::save(&ctx, core));
            Ok(data.intrinsics.get())
        })?;

        heap.pin();
        // SAFETY: QuickJS is not running, and the blocks are only read.
        let image = unsafe { heap.with_pinned(|blocks| Image::of(blocks, pattern)) };
        Ok(Self {
            required: required.clone(),
            context,
            heap,
            image,
            current_host,
            intrinsics,
            needs_restore: false,
        })
    }

    pub fn pattern(&self) -> &Arc<Pattern> {
        self.image.pattern()
    }

    /// Restores the heap, and begins a run in it.
    pub fn begin_run(&mut self, host: Host) {
        self.restore();
        let threshold = GC_THRESHOLD_BYTES.min(host.budget.memory_limit() / 2);
        self.context.runtime().set_gc_threshold(threshold);
        self.heap.set_budget(host.budget.clone());
        self.current_host.replace(Some(Rc::new(host)));
        self.enter(|ctx, _| RuntimeData::of(ctx).intrinsics.set(self.intrinsics));
    }

    /// Calls into the current run.
    pub fn enter<T>(&self, work: impl for<'js> FnOnce(&Ctx<'js>, &Host) -> T) -> T {
        let host = self.current_host.borrow().clone().expect("a run has begun");
        self.context.with(|ctx| {
            // SAFETY: the context is live, because there is a host only in the running state.
            unsafe { qjs::JS_UpdateStackTop(qjs::JS_GetRuntime(ctx.as_raw().as_ptr())) };
            work(&ctx, &host)
        })
    }

    /// Ends the run, if there is one, and frees all that it allocated.
    pub fn end_run(&mut self) {
        let Some(host) = self.current_host.take() else {
            return;
        };
        drop(Rc::into_inner(host).expect("only a turn borrows the host"));
        self.needs_restore = true;
        // SAFETY: only `begin_run` and `drop` lead to QuickJS from here, and both restore first.
        unsafe { self.heap.free_transient() };
    }

    fn restore(&mut self) {
        self.end_run();
        if std::mem::take(&mut self.needs_restore) {
            // SAFETY: QuickJS is not running, and gets back the state that it had after the build.
            unsafe { self.heap.with_pinned(|blocks| self.image.restore(blocks)) };
        }
    }
}

impl Drop for PooledRuntime {
    /// After the restore, rquickjs frees the runtime in the ordinary way, with its Rust closures.
    fn drop(&mut self) {
        self.restore();
    }
}

fn new_context(heap: Heap, current_host: CurrentHost) -> Result<Context> {
    let runtime = Runtime::new_with_alloc(heap)?;
    runtime.set_max_stack_size(limits::STACK_BYTES);
    runtime.set_gc_threshold(GC_THRESHOLD_BYTES);
    let must_stop =
        move || (current_host.borrow().as_ref()).is_some_and(|host| host.budget.must_stop());
    runtime.set_interrupt_handler(Some(Box::new(must_stop)));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(failure::track_rejection)));
    program::serve_imports(&runtime);
    Context::custom::<intrinsics::Always>(&runtime)
}
