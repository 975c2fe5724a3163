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
use rquickjs::{Context, Ctx, Function, JsLifetime, Object, Persistent, Result, Runtime, qjs};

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

type CurrentHost = Rc<RefCell<Option<Rc<Host>>>>;

/// The data that natives reach through their context. rquickjs drops it before it frees the
/// runtime.
#[derive(Default)]
pub struct RuntimeData {
    current_host: CurrentHost,
    /// The core library. It is set last, so it also marks the build as finished.
    core: OnceCell<Persistent<Object<'static>>>,
    functions: RefCell<Vec<Persistent<Function<'static>>>>,
    /// The natives of each library.
    pub natives: OnceCell<Vec<Persistent<Object<'static>>>>,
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

    pub fn host(&self) -> Rc<Host> {
        let host = self.current_host.borrow().clone();
        host.expect("no library calls a native while it is loaded")
    }

    pub fn core<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
        let core = Self::of(ctx).core.get().cloned();
        core.ok_or(rquickjs::Error::Unknown)?.restore(ctx)
    }

    /// Wraps a Rust function for JavaScript. It panics once the build has finished.
    pub fn function<'js, P>(
        ctx: &Ctx<'js>,
        function: impl IntoJsFunc<'js, P> + 'js,
    ) -> Result<Function<'js>> {
        let data = Self::of(ctx);
        assert!(data.core.get().is_none(), "the runtime is already built");
        let function = Function::new(ctx.clone(), function)?;
        let held = Persistent::save(ctx, function.clone());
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
            let stored = ctx.store_userdata(data);
            assert!(stored.is_ok(), "nothing reads user data this early");
            let core = library::set_up(&ctx, required)?;
            let data = RuntimeData::of(&ctx);
            data.core.get_or_init(|| Persistent::save(&ctx, core));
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
