//! Changing what is deployed, from a project folder or through the API.

pub(crate) mod accounts;
pub(crate) mod change;
pub(crate) mod checks;
pub(crate) mod deploy;
pub(crate) mod edit;
pub(crate) mod hooks;
pub(crate) mod limits;
pub(crate) mod sources;
pub(crate) mod trust;
pub(crate) mod versions;
