//! Where alerts go.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Secret, Size};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AlertsConfig {
    /// Gets a JSON POST that a Slack webhook can read.
    pub url: Option<Secret>,
    /// One address, or several with commas between them. It needs the `email` settings.
    pub email: Option<String>,
    /// `disk_low` opens below this; by default a tenth of the disk, and 5GB at most.
    #[serde(alias = "min_free_disk")]
    pub min_free_disk: Option<Size>,
}
