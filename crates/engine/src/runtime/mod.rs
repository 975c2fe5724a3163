//! Running what is due: `dispatch` claims runs, `execute` makes an attempt of each, and `actions` reach the outside world.

pub(crate) mod actions;
pub(crate) mod dispatch;
pub(crate) mod execute;
