//! When a source is compared with its provider's records.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Period;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ReconcileConfig {
    /// How often to look, for each type. By default the types delivered so far: orders hourly, the rest daily.
    pub every: BTreeMap<String, Period>,
    /// Younger records are left to the live delivery.
    pub settle: Period,
    /// For each type whose subscription has a filter, that filter.
    pub filter: BTreeMap<String, String>,
}

impl Default for ReconcileConfig {
    fn default() -> Self {
        Self {
            every: BTreeMap::new(),
            settle: Period::seconds(600),
            filter: BTreeMap::new(),
        }
    }
}
