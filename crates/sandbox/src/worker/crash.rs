//! Reports which run crashed the process, so that the server fails only that run.

use std::cell::Cell;
use std::io::Write;

use crate::wire::{CULPRIT_MARK, RunKey};

thread_local! {
    static EXECUTING: Cell<Option<RunKey>> = const { Cell::new(None) };
}

/// Blames `run` if this thread crashes during `work`.
pub fn blaming<T>(run: RunKey, work: impl FnOnce() -> T) -> T {
    EXECUTING.set(Some(run));
    let result = work();
    EXECUTING.set(None);
    result
}

#[allow(unsafe_code)]
pub fn prepare() {
    // A thread that unwound would leave its runs waiting for ever.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));

    // A core file would put secrets and payloads on the disk.
    let no_core = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointers are to live values, all zeroes is a valid `sigaction`, and the handler
    // neither allocates nor locks. Rust gives each thread the stack that `SA_ONSTACK` asks for.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
        // A service manager signals every process, and runs must finish while the server drains.
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = name_culprit as extern "C" fn(libc::c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// The handler uses stderr, because another thread may be halfway through a frame on stdout.
#[allow(unsafe_code)]
extern "C" fn name_culprit(signal: libc::c_int) {
    let mut line = std::io::Cursor::new([0; 64]);
    if let Some(run) = EXECUTING.get() {
        let _ = writeln!(line, "{CULPRIT_MARK}{run}");
    }
    let length = line.position() as usize;
    // SAFETY: both calls are async-signal-safe, and `length` is within the buffer.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), length);
        libc::raise(signal);
    }
}

/// Ends the process at once. Exit handlers could wait on a thread that is stuck in a script.
#[allow(unsafe_code)]
pub fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}
