//! The `[server]` table, and the flags and variables that override it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use ipnet::IpNet;
use rehook_engine::Database;
use rehook_model::Period;
use rehook_model::config::http_url;
use serde::Deserialize;
use url::Url;

use super::Folder;
use super::manifest::Manifest;
use super::variables::environment;
use crate::failure::{Failure, Result};

pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 4700);

/// The settings as they are typed, in the table or as flags.
#[derive(Default, clap::Args, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerOptions {
    /// The address for deliveries and the API; port 0 takes a free one [env: REHOOK_LISTEN]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// A second address that serves only /in/ and /healthz [env: REHOOK_INGEST_LISTEN]
    #[arg(long, value_name = "HOST:PORT")]
    ingest_listen: Option<String>,
    /// Where senders reach this server [env: REHOOK_PUBLIC_URL]
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// postgres://…, or the path of a SQLite file [env: REHOOK_DATABASE]
    #[arg(long, value_name = "URL")]
    pub database: Option<String>,
    /// Private address ranges that scripts may call [env: REHOOK_EGRESS_ALLOW]
    #[arg(long, value_name = "RANGES", value_delimiter = ',')]
    egress_allow: Option<Vec<String>>,
    /// text or json [env: REHOOK_LOG_FORMAT]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<String>,
    /// The most open connections on each address [env: REHOOK_MAX_CONNECTIONS]
    #[arg(long, value_name = "COUNT")]
    max_connections: Option<usize>,
    /// How long to go on serving after a signal, with /readyz red [env: REHOOK_SHUTDOWN_DELAY]
    #[arg(long, value_name = "TIME")]
    shutdown_delay: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

pub struct Settings {
    pub listen: SocketAddr,
    pub ingest_listen: Option<SocketAddr>,
    pub public_url: Option<Url>,
    pub database: Database,
    pub egress_allow: Vec<IpNet>,
    pub log_format: LogFormat,
    pub max_connections: Option<usize>,
    pub shutdown_delay: Duration,
}

impl Settings {
    pub fn resolve(folder: &Folder, manifest: &Manifest, flags: ServerOptions) -> Result<Self> {
        let file: ServerOptions = manifest.section(&["server"])?.unwrap_or_default();
        let key = |name, flag, file| Key {
            name,
            flag,
            file,
            manifest,
        };
        let joined = |ranges: Option<Vec<String>>| ranges.map(|ranges| ranges.join(","));
        let listen = key("listen", flags.listen, file.listen);
        let ingest_listen = key("ingest_listen", flags.ingest_listen, file.ingest_listen);
        let public_url = key("public_url", flags.public_url, file.public_url);
        let database = key("database", flags.database, file.database);
        let flag_ranges = joined(flags.egress_allow);
        let file_ranges = joined(file.egress_allow);
        let egress_allow = key("egress_allow", flag_ranges, file_ranges);
        let log_format = key("log_format", flags.log_format, file.log_format);
        let flag_count = flags.max_connections.map(|count| count.to_string());
        let file_count = file.max_connections.map(|count| count.to_string());
        let max_connections = key("max_connections", flag_count, file_count);
        let shutdown_delay = key("shutdown_delay", flags.shutdown_delay, file.shutdown_delay);
        Ok(Self {
            listen: listen.read(address)?.unwrap_or(DEFAULT_LISTEN),
            ingest_listen: ingest_listen.read(address)?,
            public_url: public_url.read(|url| http_url("", url).map_err(|error| error.message))?,
            database: database
                .read(|text| database_at(text, folder.path()))?
                .unwrap_or_else(|| Database::Sqlite(folder.state().database())),
            egress_allow: egress_allow.read(ranges)?.unwrap_or_default(),
            log_format: log_format.read(format)?.unwrap_or(LogFormat::Text),
            max_connections: max_connections.read(connections)?,
            shutdown_delay: shutdown_delay.read(delay)?.unwrap_or_default(),
        })
    }
}

/// One setting, with the values that its flag and the file give it.
struct Key<'a> {
    name: &'static str,
    flag: Option<String>,
    file: Option<String>,
    manifest: &'a Manifest,
}

type Parsed<T> = std::result::Result<T, String>;

impl Key<'_> {
    /// Parses the flag, or else the variable, or else the file's value.
    fn read<T>(self, parse: impl Fn(&str) -> Parsed<T>) -> Result<Option<T>> {
        let flag = format!("--{}", self.name.replace('_', "-"));
        let variable = format!("REHOOK_{}", self.name.to_uppercase());
        let parsed = match (self.flag, environment(&variable), self.file) {
            (Some(text), ..) => {
                parse(text.trim()).map_err(|e| Failure::usage(format!("{flag}: {e}")))
            }
            (_, Some(text), _) => {
                parse(&text).map_err(|e| Failure::usage(format!("{variable}: {e}")))
            }
            (.., Some(text)) => parse(text.trim())
                .map_err(|e| self.manifest.mistake_at(&["server", self.name], &e).into()),
            (None, None, None) => return Ok(None),
        };
        parsed.map(Some)
    }
}

pub fn address(text: &str) -> Parsed<SocketAddr> {
    let found = text.to_socket_addrs().ok();
    // `localhost` may give both families, and more clients try IPv4.
    let address = found.and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    address.ok_or_else(|| "this is not an address with a port; write it like 127.0.0.1:4700".into())
}

fn format(text: &str) -> Parsed<LogFormat> {
    match text.to_lowercase().as_str() {
        "text" => Ok(LogFormat::Text),
        "json" => Ok(LogFormat::Json),
        _ => Err("this is not a log format; write text or json".into()),
    }
}

fn connections(text: &str) -> Parsed<usize> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| "this is not a number of connections; write it like 10000".into())
}

fn delay(text: &str) -> Parsed<Duration> {
    text.parse::<Period>().map(|period| period.0)
}

fn ranges(text: &str) -> Parsed<Vec<IpNet>> {
    let range = |text: &str| {
        let range = text
            .parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map_err(|_| "each entry is an address or a range; write it like 10.0.0.0/8".into())
    };
    let entries = text.split(',').map(str::trim);
    entries
        .filter(|entry| !entry.is_empty())
        .map(range)
        .collect()
}

fn database_at(text: &str, folder: &Path) -> Parsed<Database> {
    let extension = Path::new(text).extension().and_then(|e| e.to_str());
    match (text.split_once("://"), extension) {
        (Some(("postgres" | "postgresql", _)), _) => Ok(Database::Postgres(text.into())),
        (None, Some("db" | "sqlite" | "sqlite3")) => Ok(Database::Sqlite(folder.join(text))),
        _ => Err("write postgres://user:password@host/name, or the path of a SQLite file that ends in .db".into()),
    }
}
