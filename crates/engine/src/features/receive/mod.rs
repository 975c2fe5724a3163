//! Deliveries from outside: verified and stored, or refused and kept in the quarantine.

pub(crate) mod judge;
pub(crate) mod quarantine;
pub(crate) mod receiver;
pub(crate) mod release;
pub(crate) mod stubs;
