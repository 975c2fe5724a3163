//! What is measured: the tasks that every system is set, and the ways in which Rehook can do each.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Store each order and answer. No handler runs.
    Acknowledge,
    /// Also post the whole order to the sink.
    Deliver,
    /// Also post to the sink three times, recording each before the next.
    Steps,
    /// Post again every order that the sink has refused.
    Replay,
}

impl Task {
    pub const ALL: [Self; 4] = [Self::Acknowledge, Self::Deliver, Self::Steps, Self::Replay];

    pub fn usual_count(self) -> u64 {
        match self {
            Self::Acknowledge => 40_000,
            Self::Deliver => 20_000,
            Self::Steps => 10_000,
            Self::Replay => 5_000,
        }
    }

    /// How many the sink should accept for each order.
    pub fn requests(self) -> u64 {
        match self {
            Self::Acknowledge => 0,
            Self::Deliver | Self::Replay => 1,
            Self::Steps => 3,
        }
    }
}

/// The peers' apps know a task by this name.
impl fmt::Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Acknowledge => "acknowledge",
            Self::Deliver => "deliver",
            Self::Steps => "steps",
            Self::Replay => "replay",
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    Acknowledge,
    Forward,
    Script,
    Steps,
    ReplayForward,
    ReplayScript,
    ForwardPostgres,
    StepsPostgres,
}

impl Workload {
    pub fn task(self) -> Task {
        match self {
            Self::Acknowledge => Task::Acknowledge,
            Self::Forward | Self::Script | Self::ForwardPostgres => Task::Deliver,
            Self::Steps | Self::StepsPostgres => Task::Steps,
            Self::ReplayForward | Self::ReplayScript => Task::Replay,
        }
    }

    pub fn is_script(self) -> bool {
        matches!(self, Self::Script | Self::ReplayScript) || self.task() == Task::Steps
    }

    pub fn is_on_postgres(self) -> bool {
        matches!(self, Self::ForwardPostgres | Self::StepsPostgres)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_possible_value().unwrap().get_name())
    }
}
