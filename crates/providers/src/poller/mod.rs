//! A JSON API that is asked on a schedule.

use rehook_model::config::{ConfigError, SourceConfig};

pub fn check(_: &SourceConfig) -> Result<(), ConfigError> {
    Ok(())
}
