//! `.rehook/`: what the server keeps in its folder.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rehook_model::Secret;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use url::Url;

use super::variables::environment;
use crate::failure::{Failure, Result};

const ADMIN_TOKEN: &str = "admin-token";
const SECRET_KEY: &str = "secret.key";
const KEY_VARIABLE: &str = "REHOOK_SECRET_KEY";
const SERVER: &str = "server.json";
const SERVER_LOCK: &str = "server.lock";

pub struct State {
    path: PathBuf,
}

/// The content of `server.json`, which tells commands where the folder's server is. A killed server leaves it behind.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    pub url: String,
    pub instance: String,
    /// The digest of the `[server]` table that the server started with.
    pub settings: Option<String>,
}

impl Announcement {
    pub fn url(&self) -> Option<Url> {
        self.url.parse().ok()
    }
}

/// Keeps `server.json` for one server, and removes it when dropped.
pub struct Announced {
    file: PathBuf,
    _lock: File,
}

impl Drop for Announced {
    fn drop(&mut self) {
        // A file that stays behind does no harm, because commands check the instance id in it.
        let _ = fs::remove_file(&self.file);
    }
}

pub fn random_token() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

impl State {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("rehook.db")
    }

    /// Creates the directory, accessible only to its owner and ignored by git.
    pub fn create(&self) -> Result {
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.path)
            .and_then(|()| fs::set_permissions(&self.path, Permissions::from_mode(0o700)))
            // Without this sync, a power cut could lose the directory with all that was synced inside it.
            .and_then(|()| File::open(self.path.join(".."))?.sync_all());
        made.map_err(|error| cannot("create", &self.path, &error))?;
        self.read_or_create(".gitignore", || "*".to_owned())?;
        Ok(())
    }

    pub fn admin_token(&self) -> Result<Option<Secret>> {
        let token = match environment("REHOOK_ADMIN_TOKEN") {
            Some(token) => Some(token),
            None => self.read(ADMIN_TOKEN)?,
        };
        Ok(token.map(Secret::from))
    }

    pub fn admin_token_or_create(&self) -> Result<Secret> {
        let token = match self.admin_token()? {
            Some(token) => token,
            None => self.read_or_create(ADMIN_TOKEN, random_token)?.into(),
        };
        if token.expose().is_empty() {
            let file = self.path.join(ADMIN_TOKEN);
            return Err(
                format!("{} is empty; delete it to get a new token", file.display()).into(),
            );
        }
        Ok(token)
    }

    /// The key that a server here would use, if there is one yet.
    pub fn secret_key(&self) -> Result<Option<[u8; 32]>> {
        let found = match environment(KEY_VARIABLE) {
            Some(text) => Some(text),
            None => self.read(SECRET_KEY)?,
        };
        let key = found.map(|text| parse_key(&text, &self.key_origin()));
        key.transpose()
    }

    /// Where the key comes from, for messages.
    pub fn key_origin(&self) -> String {
        match environment(KEY_VARIABLE) {
            Some(_) => KEY_VARIABLE.to_owned(),
            None => self.path.join(SECRET_KEY).display().to_string(),
        }
    }

    pub fn secret_key_or_create(&self) -> Result<[u8; 32]> {
        self.secret_key_or(rand::random())
    }

    /// Returns the existing key, or stores `key` if there is none.
    pub fn secret_key_or(&self, key: [u8; 32]) -> Result<[u8; 32]> {
        if let Some(key) = self.secret_key()? {
            return Ok(key);
        }
        let text = self.read_or_create(SECRET_KEY, || BASE64_STANDARD.encode(key))?;
        parse_key(&text, &self.key_origin())
    }

    pub fn announcement(&self) -> Result<Option<Announcement>> {
        let text = self.read(SERVER)?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()))
    }

    /// Writes `server.json`. Returns `None` if a running server holds it, as another node on PostgreSQL may.
    pub fn announce(&self, announcement: &Announcement) -> Result<Option<Announced>> {
        let lock_file = self.path.join(SERVER_LOCK);
        let lock = File::create(&lock_file).map_err(|error| cannot("write", &lock_file, &error))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(cannot("lock", &lock_file, &error)),
        }
        let file = self.path.join(SERVER);
        let write = || {
            let staged = self.write_temporary(&serde_json::to_string(announcement)?)?;
            staged.persist(&file)?;
            self.sync()
        };
        write().map_err(|error| cannot("write", &file, &error))?;
        Ok(Some(Announced { file, _lock: lock }))
    }

    fn read(&self, name: &str) -> Result<Option<String>> {
        let file = self.path.join(name);
        match fs::read_to_string(&file) {
            Ok(text) => Ok(Some(text.trim().to_owned())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(cannot("read", &file, &error)),
        }
    }

    /// Reads a file, creating it if needed. Two servers that start at once both get the value that was written first.
    fn read_or_create(&self, name: &str, value: impl FnOnce() -> String) -> Result<String> {
        if let Some(text) = self.read(name)? {
            return Ok(text);
        }
        let file = self.path.join(name);
        let create = || match self.write_temporary(&value())?.persist_noclobber(&file) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => self.sync(),
        };
        create().map_err(|error| cannot("write", &file, &error))?;
        Ok(self.read(name)?.unwrap_or_default())
    }

    /// Writes and syncs `line` to a temporary file of mode 0600, ready to be renamed into place.
    fn write_temporary(&self, line: &str) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::new_in(&self.path)?;
        writeln!(file, "{line}")?;
        file.as_file().sync_all()?;
        Ok(file)
    }

    fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()
    }
}

pub fn parse_key(text: &str, origin: &str) -> Result<[u8; 32]> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
    bytes.try_into().map_err(|_| {
        let remedy = "restore the key that the database was made with; for a new database, use `openssl rand -base64 32`";
        format!("{origin} is not 32 bytes in base64; {remedy}").into()
    })
}

pub fn cannot(verb: &str, path: &Path, error: &io::Error) -> Failure {
    let remedy = "check the path, its permissions and the free space";
    format!("cannot {verb} {}: {error}; {remedy}", path.display()).into()
}
