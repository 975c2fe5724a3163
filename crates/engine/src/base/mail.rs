//! Sends one email over SMTP, and tells whether it may have gone.

use lettre::Message;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, Mailboxes, MultiPart};
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use percent_encoding::percent_decode_str;
use rehook_egress::{Blocked, Guard};
use rehook_model::config::{ConfigError, EmailConfig};
use rehook_model::journal::{Failure, FailureKind};
use rehook_model::script::Email;
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::base::error::Result;

pub(crate) struct Mailer {
    host: String,
    port: u16,
    /// TLS from the first byte, as opposed to STARTTLS.
    is_wrapped: bool,
    credentials: Option<Credentials>,
    from: Mailbox,
}

impl Mailer {
    pub fn new(config: &EmailConfig) -> Result<Self, ConfigError> {
        let url = Url::parse(config.smtp_url.expose())
            .ok()
            .filter(|url| matches!(url.scheme(), "smtp" | "smtps") && url.has_host());
        let url = url.ok_or_else(|| {
            ConfigError::at(
                "smtp_url",
                "write it as smtp://user:password@host:587 or smtps://user:password@host",
            )
        })?;
        let from = config.from.parse().map_err(|_| {
            ConfigError::at(
                "from",
                "write it as hooks@example.com, or Shop <hooks@example.com>",
            )
        })?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let is_wrapped = url.scheme() == "smtps";
        Ok(Self {
            host: url
                .host_str()
                .unwrap_or_default()
                .trim_matches(['[', ']'])
                .to_owned(),
            port: url.port().unwrap_or(if is_wrapped { 465 } else { 587 }),
            is_wrapped,
            credentials: url
                .password()
                .map(|password| Credentials::new(decode(url.username()), decode(password))),
            from,
        })
    }

    pub fn destination(&self) -> String {
        format!("smtp://{}:{}", self.host, self.port)
    }

    /// `key` goes into the Message-ID, so that a mailbox can tell an email that was sent twice.
    fn compose(&self, email: Email, key: u128) -> Result<Message, String> {
        let id = format!("<{key:032x}@{}>", self.from.email.domain());
        let mut message = Message::builder()
            .from(self.from.clone())
            .message_id(Some(id));
        message = message.subject(email.subject.replace(char::is_control, " "));
        let mailboxes = |text: &String| {
            let parsed = text.parse::<Mailboxes>().ok();
            parsed
                .filter(|_| !text.contains(char::is_control))
                .ok_or_else(|| format!("{text:?} is not an email address"))
        };
        for list in email.to.iter().map(mailboxes) {
            message = list?
                .into_iter()
                .fold(message, |message, to| message.to(to));
        }
        for list in email.cc.iter().map(mailboxes) {
            message = list?
                .into_iter()
                .fold(message, |message, cc| message.cc(cc));
        }
        let message = match (email.text, email.html) {
            (Some(text), Some(html)) => {
                message.multipart(MultiPart::alternative_plain_html(text, html))
            }
            (None, Some(html)) => message.header(ContentType::TEXT_HTML).body(html),
            (text, None) => message
                .header(ContentType::TEXT_PLAIN)
                .body(text.unwrap_or_default()),
        };
        message.map_err(|error| error.to_string())
    }

    /// A password goes out unencrypted only to this machine.
    async fn connect(&self, guard: &Guard) -> Result<AsyncSmtpConnection, Failure> {
        let unreachable = |error: SmtpError| self.failure(&error, FailureKind::Unavailable);
        let addresses = guard
            .resolve(&self.host, self.port)
            .await
            .map_err(|error| self.unresolved(&error))?;
        let (hello, tls) = (ClientId::default(), || {
            TlsParameters::new(self.host.clone()).map_err(unreachable)
        });
        let wrapping = self.is_wrapped.then(tls).transpose()?;
        let mut smtp =
            AsyncSmtpConnection::connect_tokio1(&addresses[..], None, &hello, wrapping, None)
                .await
                .map_err(unreachable)?;
        let is_local = addresses.iter().all(|address| address.ip().is_loopback());
        if !self.is_wrapped && !is_local && (smtp.can_starttls() || self.credentials.is_some()) {
            smtp.starttls(tls()?, &hello).await.map_err(unreachable)?;
        }
        if let Some(credentials) = &self.credentials {
            smtp.auth(&[Mechanism::Plain, Mechanism::Login], credentials)
                .await
                .map_err(unreachable)?;
        }
        Ok(smtp)
    }

    pub async fn send(
        &self,
        email: Email,
        key: u128,
        guard: &Guard,
        deadline: Instant,
    ) -> Result<(), Failure> {
        let invalid = |why| {
            Failure::refused(
                "invalid_request",
                format!("the email cannot be sent: {why}"),
            )
        };
        let message = self.compose(email, key).map_err(invalid)?;
        let mut smtp = timeout_at(deadline, self.connect(guard))
            .await
            .map_err(|_| self.cannot_connect("it timed out"))??;
        match timeout_at(
            deadline,
            smtp.send(message.envelope(), &message.formatted()),
        )
        .await
        {
            Ok(Ok(_)) => {
                tokio::spawn(async move { drop(timeout_at(deadline, smtp.quit()).await) });
                Ok(())
            }
            Ok(Err(error)) => Err(self.failure(&error, FailureKind::Unknown)),
            Err(_) => Err(Failure::new(
                FailureKind::Unknown,
                "timeout",
                format!("{} gave no answer in time", self.destination()),
            )),
        }
    }

    /// What the guard refuses stays refused, so it is not tried again.
    fn unresolved(&self, error: &std::io::Error) -> Failure {
        match Blocked::cause_of(error) {
            Some(blocked) => {
                let message = format!("{} was blocked: {blocked}", self.destination());
                Failure::refused("egress_blocked", message)
            }
            None => self.cannot_connect(error),
        }
    }

    fn cannot_connect(&self, why: impl std::fmt::Display) -> Failure {
        let message = format!("could not connect to {}: {why}", self.destination());
        Failure {
            down: Some(self.destination()),
            ..Failure::new(FailureKind::Unavailable, "connect_failed", message)
        }
    }

    /// `otherwise` is the kind of an error that is neither the server's refusal nor our own.
    fn failure(&self, error: &SmtpError, otherwise: FailureKind) -> Failure {
        let kind = match () {
            () if error.is_permanent() || error.is_client() => FailureKind::Refused,
            () if error.is_transient() => FailureKind::Unavailable,
            () => otherwise,
        };
        let failure = Failure::new(
            kind,
            "smtp_error",
            format!(
                "sending email through {} failed: {error}",
                self.destination()
            ),
        );
        Failure {
            down: (kind != FailureKind::Refused).then(|| self.destination()),
            ..failure
        }
    }
}
