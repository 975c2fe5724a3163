//! Lets the watchdog read a thread's CPU time and lower its priority.
//!
//! Only Linux offers either for a single thread.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct ThreadHandle {
    #[cfg(target_os = "linux")]
    id: libc::id_t,
    #[cfg(target_os = "linux")]
    clock: libc::clockid_t,
}

thread_local! {
    static CURRENT: ThreadHandle = ThreadHandle::look_up();
}

impl ThreadHandle {
    pub fn current() -> Self {
        CURRENT.with(|handle| *handle)
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
impl ThreadHandle {
    fn look_up() -> Self {
        let mut clock = libc::CLOCK_MONOTONIC;
        // SAFETY: the thread is the calling one, and the pointer is to a live value.
        let id = unsafe {
            libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock);
            libc::gettid() as libc::id_t
        };
        Self { id, clock }
    }

    pub fn cpu_time(self) -> Option<Duration> {
        // SAFETY: all zeroes is a valid `timespec`, and the pointer is to that value.
        let (status, time) = unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            (libc::clock_gettime(self.clock, &mut time), time)
        };
        (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// The thread cannot get its priority back without privileges.
    pub fn lower_priority(self) {
        // SAFETY: neither call takes a pointer.
        unsafe {
            let niceness = libc::getpriority(libc::PRIO_PROCESS, self.id);
            libc::setpriority(libc::PRIO_PROCESS, self.id, niceness + 10);
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl ThreadHandle {
    fn look_up() -> Self {
        Self {}
    }

    pub fn cpu_time(self) -> Option<Duration> {
        None
    }

    pub fn lower_priority(self) {}
}
