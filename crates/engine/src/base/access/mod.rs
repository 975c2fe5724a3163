//! Who is calling, what they may do, and the record of what they did.

pub(crate) mod audit;
pub(crate) mod caller;
pub(crate) mod caller_db;
pub(crate) mod roles;

pub use self::caller::Caller;
pub(crate) use self::caller_db::CallerDb;
pub use self::roles::Access;
