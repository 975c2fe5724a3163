//! `--data FILE`

use std::path::Path;
use std::{fs, io};

use bytes::Bytes;
use rehook_model::api::Json;
use rehook_model::typography;

use crate::failure::Result;
use crate::folder::files;
use crate::output::note;

/// A body to deliver. Text becomes UTF-8 with no byte-order mark, as providers send it.
pub fn body(path: &Path) -> Result<Bytes> {
    let bytes = read(path)?;
    let text = files::decode(&bytes);
    let start = text.as_ref().map_or(&bytes[..], String::as_bytes);
    let first = start.trim_ascii_start().first();
    let looks_like_json = matches!(first, Some(b'{' | b'[' | b'`' | b'/'));
    if looks_like_json && let Err(cause) = parse(&bytes) {
        note!(
            "This is not valid JSON ({cause}). It is sent as it is, and a script may get no event.data."
        );
    }
    Ok(text.map_or(bytes, String::into_bytes).into())
}

pub fn json(path: &Path) -> Result<Json> {
    parse(&read(path)?).map_err(|cause| {
        let other = "`rehook trigger --data` sends any bytes";
        format!("{} is not JSON ({cause}); {other}", path.display()).into()
    })
}

fn parse(bytes: &[u8]) -> std::result::Result<Json, String> {
    let text = files::decode(bytes).map_err(|error| format!("{error}; save it as UTF-8"))?;
    serde_json::from_str(&text).map_err(|error| {
        let index = error.line().saturating_sub(1);
        let line = text.lines().nth(index).unwrap_or_default();
        // Inside a string these characters are no mistake, so only the one at the error counts.
        let rest = &line[line.floor_char_boundary(error.column().saturating_sub(1))..];
        let remedy = typography::remedy(&rest[..rest.ceil_char_boundary(1)]);
        format!("{error}; {}", remedy.unwrap_or("correct it"))
    })
}

/// `-` is standard input.
fn read(path: &Path) -> Result<Vec<u8>> {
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
    if bytes.is_empty() {
        let remedy = "put an event's body in it, or leave out --data for a sample";
        return Err(format!("{} is empty; {remedy}", path.display()).into());
    }
    Ok(bytes)
}
