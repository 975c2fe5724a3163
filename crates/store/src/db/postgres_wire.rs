//! Connects to PostgreSQL, and tells a slow statement from a connection that has gone silent.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::postgres_tls;
use crate::{Error, Result};

const CONNECT_WITHIN: Duration = Duration::from_secs(4);
/// When a statement has had no answer for this long, a new connection checks whether it is still running.
const PROBE_AFTER: Duration = Duration::from_secs(2);
/// An answer may still be on its way when the server reports the statement finished, so it gets this long to arrive.
const ANSWER_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Address {
    config: Config,
    tls: MakeRustlsConnect,
    /// How many of this node's connections have gone silent.
    silences: Arc<AtomicU64>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        check_at_signs(url)?;
        let (url, mode, trust) = postgres_tls::take_settings(url.trim())?;
        let mut config: Config = url.parse().map_err(|error| unreadable(&url, error))?;
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_WITHIN);
        }
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        // The name tells this process's sessions from every other's.
        let name = format!("rehook {:016x}", rand::random::<u64>());
        config
            .ssl_mode(mode)
            .tcp_user_timeout(Duration::from_secs(10))
            .keepalives_idle(Duration::from_secs(5))
            .application_name(name);
        if postgres_tls::is_unchecked(&config, &trust) {
            tracing::warn!(
                "PostgreSQL's certificate is not checked, so an impostor could read everything; put \
                 sslmode=verify-full in the database URL, or sslmode=disable on a network that you trust"
            );
        }
        let tls = postgres_tls::connector(&trust)?;
        Ok(Self {
            config,
            tls,
            silences: Arc::default(),
        })
    }

    /// Limits the whole of connecting, because the driver's own timeout ends with the TCP handshake.
    async fn within_deadline<T>(&self, connecting: impl Future<Output = T>) -> Result<T> {
        let each = *self.config.get_connect_timeout().unwrap_or(&CONNECT_WITHIN);
        let all = each * self.config.get_hosts().len().max(1) as u32;
        let silent = |_| Error::Database("the server did not answer".into());
        timeout(all, connecting).await.map_err(silent)
    }

    async fn client(&self) -> Result<Client, tokio_postgres::Error> {
        let may_be_plain = self.config.get_ssl_mode() == SslMode::Prefer;
        let (client, connection) = match self.config.connect(self.tls.clone()).await {
            Err(error) if may_be_plain && error.to_string().contains("TLS") => {
                let mut plain = self.config.clone();
                plain.ssl_mode(SslMode::Disable);
                plain.connect(self.tls.clone()).await?
            }
            connected => connected?,
        };
        tokio::spawn(connection);
        Ok(client)
    }

    /// Resolves once the server can no longer be seen to be running a statement for `session`.
    async fn silence_of(&self, session: i32) {
        let at_work = "SELECT 1 FROM pg_stat_activity WHERE pid = $1 AND state NOT LIKE 'idle%'";
        loop {
            sleep(PROBE_AFTER).await;
            let ask = async {
                let client = self.client().await?;
                client.query_typed(at_work, &[(&session, Type::INT4)]).await
            };
            match self.within_deadline(ask).await {
                Ok(Ok(rows)) if !rows.is_empty() => {}
                // A server with no connection to spare is alive.
                Ok(Err(error)) if error.as_db_error().is_some() => {}
                Ok(_) => return sleep(ANSWER_GRACE).await,
                Err(_) => return,
            }
        }
    }
}

/// Refuses a stray `@`. The driver reads everything before the first one as credentials, so it would look up part
/// of a password as a host, or overlook `sslmode`.
fn check_at_signs(url: &str) -> Result<()> {
    let is_stray = url.split_once('@').is_some_and(|(before, after)| {
        let query = before.split_once('?').map_or("", |(_, query)| query);
        after.contains('@') || query.contains('=')
    });
    match is_stray {
        true => Err(Error::Open(
            "the database URL is ambiguous; inside a name, password or setting, write @ as %40 and ? as %3F".into(),
        )),
        false => Ok(()),
    }
}

/// Reports a bad URL. The driver's cause names only keys, but is left out if one could be part of a
/// password, as in `password=a&b=c`.
fn unreadable(url: &str, error: tokio_postgres::Error) -> Error {
    let cause = std::error::Error::source(&error).filter(|_| !url.contains("password="));
    let cause = cause.map(|cause| format!(" ({cause})"));
    Error::Open(format!(
        "the database URL cannot be read{}; write it as postgres://user:password@host:5432/name",
        cause.unwrap_or_default()
    ))
}

/// Drives one connection from a thread that blocks.
pub(super) struct Wire {
    runtime: Runtime,
    address: Address,
    session: i32,
    is_silent: bool,
    silences_before: u64,
    /// Why the open transaction can no longer commit.
    pub failure: Option<Error>,
}

impl Wire {
    pub fn open(address: &Address, settings: &str) -> Result<(Client, Self)> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Database(error.to_string()))?;
        let open = async {
            let client = address.client().await?;
            client.batch_execute(settings).await?;
            let rows = client.query_typed("SELECT pg_backend_pid()", &[]).await?;
            let session = rows.first().map(|row| row.try_get(0)).transpose()?;
            Ok::<_, Error>((client, session.unwrap_or_default()))
        };
        let (client, session) = runtime.block_on(address.within_deadline(open))??;
        let wire = Self {
            runtime,
            address: address.clone(),
            session,
            is_silent: false,
            silences_before: address.silences.load(Ordering::Relaxed),
            failure: None,
        };
        Ok((client, wire))
    }

    /// Whether a connection has gone silent since this one opened. If so, this one probably has
    /// too, and testing it takes seconds.
    pub fn is_suspect(&self) -> bool {
        self.address.silences.load(Ordering::Relaxed) != self.silences_before
    }

    pub fn wait<T>(
        &mut self,
        answer: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let answered = self.runtime.block_on(async {
            if self.is_silent {
                return None;
            }
            tokio::select! {
                biased;
                answer = answer => Some(answer),
                () = self.address.silence_of(self.session) => None,
            }
        });
        if answered.is_none() && !std::mem::replace(&mut self.is_silent, true) {
            self.address.silences.fetch_add(1, Ordering::Relaxed);
        }
        let answer = match answered {
            Some(answer) => answer.map_err(Error::from),
            None => Err(Error::Database("the connection went silent".into())),
        };
        if let Err(error) = &answer {
            self.failure.get_or_insert_with(|| error.clone());
        }
        answer
    }
}

impl Drop for Wire {
    /// Lets the driver close the session cleanly.
    fn drop(&mut self) {
        self.runtime.block_on(tokio::task::yield_now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_would_be_misread_is_refused_without_its_password() {
        for url in [
            "postgres://u:open@sesame@db/x",
            "postgres://db/x?sslmode=verify-full&password=open@sesame",
            "postgres://u@db/x?password=open&sesame=1",
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(!error.contains("sesame"), "{error}");
        }
        assert!(Address::parse("postgres://u:open%40se?same@db/x?sslmode=require").is_ok());
    }
}
