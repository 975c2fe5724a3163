//! Workspaces, tokens, roles, usage and the audit log.

mod audit;
mod caller;
mod reruns;
mod roles;
mod sessions;
mod tokens;
mod usage;
mod workspaces;

pub use self::caller::{Caller, TokenHash};
pub use self::roles::Access;
pub use self::sessions::{SESSION_LIFE, pass_of};
