//! `--data FILE`

use std::path::Path;
use std::{fs, io};

use bytes::Bytes;

use crate::failure::Result;

/// The file's bytes less a byte-order mark, which no provider sends. `-` is standard input.
pub fn read(path: &Path) -> Result<Bytes> {
    let mut bytes = Vec::new();
    let copied = if path == Path::new("-") {
        io::copy(&mut io::stdin(), &mut bytes)
    } else {
        fs::File::open(path).and_then(|mut file| io::copy(&mut file, &mut bytes))
    };
    copied.map_err(|error| {
        let remedy = "--data takes the path of a file, or - for standard input";
        format!("cannot read {}: {error}; {remedy}", path.display())
    })?;
    let bytes = Bytes::from(bytes);
    let content = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(bytes.slice_ref(content))
}
