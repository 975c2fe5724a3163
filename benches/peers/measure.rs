//! One measurement: one system, one task, a fresh store.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::figures::memory;
use crate::load::Orders;
use crate::sink::Sink;
use crate::systems::{Contender, Setting, System, Tools};
use crate::workload::Task;

/// Untimed orders, which fill the pools of connections and let Node compile its hot code.
const WARM_UP: u64 = 1_000;
const FIRST_ORDER: u64 = 5_000_000_000_000;
/// For start-up to finish, and for a late repeat to arrive.
const SETTLING: Duration = Duration::from_secs(1);
/// Reading a large process's memory takes milliseconds, which looking more often would take from its rate.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Figures {
    /// Events a second.
    pub rate: f64,
    /// Of the time to an acknowledgement. A replay has none.
    pub p99: Option<Duration>,
    pub idle_memory: u64,
    pub peak_memory: u64,
    pub disk_per_event: u64,
}

struct Trial<'a> {
    system: &'a dyn System,
    sink: &'a Sink,
    orders: &'a Orders,
    task: Task,
    count: u64,
}

impl Trial<'_> {
    fn total(&self) -> u64 {
        match self.task {
            Task::Replay => self.count,
            _ => self.count + WARM_UP,
        }
    }

    /// From the first order to the last request at the sink, or else to the last acknowledgement.
    fn live(&self) -> Result<(Duration, Option<Duration>), String> {
        let (url, first) = (self.system.intake(), FIRST_ORDER + WARM_UP);
        self.orders.send(&url, FIRST_ORDER..first)?;
        self.sink.wait_for(WARM_UP * self.task.requests())?;
        let sent = self.orders.send(&url, first..first + self.count)?;
        let last_at = self.sink.wait_for(self.total() * self.task.requests())?;
        Ok((last_at.unwrap_or(sent.ended) - sent.began, Some(sent.p99)))
    }

    /// From asking for the replay to the last request at the sink.
    fn replay(&self) -> Result<(Duration, Option<Duration>), String> {
        self.sink.set_down(true);
        let numbers = FIRST_ORDER..FIRST_ORDER + self.count;
        self.orders.send(&self.system.intake(), numbers)?;
        self.wait_until_all_are_held()?;
        self.sink.set_down(false);
        let began = Instant::now();
        self.system.replay();
        Ok((self.sink.wait_for(self.count)?.unwrap() - began, None))
    }

    fn wait_until_all_are_held(&self) -> Result<(), String> {
        let (total, mut seen, mut changed_at) = (self.total(), 0, Instant::now());
        loop {
            match self.system.held() {
                held if held == total => return Ok(()),
                held if held != seen => (seen, changed_at) = (held, Instant::now()),
                held if changed_at.elapsed() > PATIENCE => {
                    return Err(format!("it acknowledged {total} orders, and holds {held}"));
                }
                _ => {}
            }
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    fn run(&self) -> Result<Figures, String> {
        let processes = self.system.processes();
        let memory = || processes.iter().copied().map(memory).sum::<u64>();
        std::thread::sleep(SETTLING);
        let (idle_memory, empty_size) = (memory(), self.system.stored_bytes());
        let (timed, peak_memory) = with_peak_of(memory, || match self.task {
            Task::Replay => self.replay(),
            _ => self.live(),
        });
        let (time, p99) = timed?;
        std::thread::sleep(SETTLING);
        self.sink.expect_only(self.total() * self.task.requests())?;
        if self.task == Task::Acknowledge {
            self.wait_until_all_are_held()?;
        }
        Ok(Figures {
            rate: self.count as f64 / time.as_secs_f64(),
            p99,
            idle_memory,
            peak_memory,
            disk_per_event: self.system.stored_bytes().saturating_sub(empty_size) / self.total(),
        })
    }
}

/// Gives the most that `look` sees during `work` or at its end.
fn with_peak_of<T>(look: impl Fn() -> u64 + Send, work: impl FnOnce() -> T) -> (T, u64) {
    std::thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let watcher = scope.spawn(move || {
            let mut peak = 0;
            while ended.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout) {
                peak = look().max(peak);
            }
            look().max(peak)
        });
        let outcome = work();
        drop(working);
        (outcome, watcher.join().unwrap())
    })
}

pub fn once(
    contender: Contender,
    count: u64,
    orders: &Orders,
    tools: &Tools,
) -> Result<Figures, String> {
    let (folder, sink) = (tools.new_folder(), Sink::start());
    let mut system = contender.start(&Setting {
        tools,
        folder: folder.path(),
        sink: &sink.url,
        task: contender.task(),
    })?;
    let trial = Trial {
        system: &*system,
        sink: &sink,
        orders,
        task: contender.task(),
        count,
    };
    let figures = trial.run();
    figures.map_err(|cause| format!("{cause}\n{}", system.log()))
}
