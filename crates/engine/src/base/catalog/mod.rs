//! What is deployed, decrypted and ready for use.

pub(crate) mod credentials;
pub(crate) mod load;
pub(crate) mod parts;
pub(crate) mod snapshot;
pub(crate) mod subscribers;

pub(crate) use self::load::Catalogs;
pub(crate) use self::parts::{Hook, Settings, Source, Workspace};
pub(crate) use self::snapshot::Catalog;
