//! Text files, as editors save them.

use std::path::Path;
use std::{fs, io};

use unicode_normalization::UnicodeNormalization;

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and drops the mark.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let (at, cause) = match text.find('\0') {
        Some(at) => (
            at,
            "has NUL bytes, as UTF-16 without a byte-order mark or from PowerShell's >> has"
                .to_owned(),
        ),
        None if is_malformed => {
            let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            (at, format!("is not {}", encoding.name()))
        }
        None => return Ok(text.into_owned()),
    };
    let line = text[..at].matches('\n').count() + 1;
    let message = format!("line {line} {cause}");
    Err(io::Error::new(io::ErrorKind::InvalidData, message))
}

/// Reads a text file with each line ending as `\n`. Returns `None` if there is no such file.
pub fn read(path: &Path) -> io::Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => {
            let text = decode(&bytes)?;
            Ok(Some(text.replace("\r\n", "\n").replace('\r', "\n")))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Returns a remedy if the missing `file` is in `folder` under a name that looks the same on Windows or macOS.
pub fn misnamed(folder: &Path, file: &str) -> Option<String> {
    let folded = |name: &str| name.to_lowercase().nfc().collect::<String>();
    let mut found = Vec::<String>::new();
    for part in file.split('/').map(folded) {
        let entries = fs::read_dir(folder.join(found.join("/"))).ok()?.flatten();
        let mut names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        found.push(names.find(|name| folded(name).trim_end_matches(".txt") == part)?);
    }
    let found = found.join("/");
    let difference = if found == file {
        return None;
    } else if folded(&found) != folded(file) {
        "ends in .txt"
    } else if found.nfc().eq(file.nfc()) {
        "encodes its accents in another way"
    } else {
        "differs in letter case"
    };
    Some(format!(
        "the folder has {found}, whose name {difference}; rename it to {file}"
    ))
}
