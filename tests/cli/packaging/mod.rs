//! The release archive, the Debian package, and what the unit and the image run.

mod packages;
mod supervisors;

use std::path::{Path, PathBuf};

const BINARY: &str = env!("CARGO_BIN_EXE_rehook");

fn in_repository(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}
