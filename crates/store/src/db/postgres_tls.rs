//! The `sslmode` and `sslrootcert` of a database URL, with the meanings that libpq gives them.

use std::net::IpAddr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::{Config, Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

/// What the server's certificate is checked against.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Trust {
    Anyone,
    File { path: String, checks_name: bool },
    System,
}

/// Takes the two settings out of `url`, because the driver knows only some of their values, and interprets them.
pub(super) fn take_settings(url: &str) -> Result<(String, SslMode, Trust)> {
    // A password may have a question mark in it.
    let host = url.find('@').unwrap_or(0);
    let (base, query) = url.split_at(url[host..].find('?').map_or(url.len(), |at| host + at));
    let mut mode = None;
    let mut roots = None;
    let mut others = Vec::new();
    for pair in query.trim_start_matches('?').split('&') {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = percent_decode_str(value).decode_utf8_lossy();
        match name.to_ascii_lowercase().as_str() {
            "sslmode" => mode = Some(value.trim().to_ascii_lowercase().replace('_', "-")),
            "sslrootcert" => roots = Some(value.into_owned()).filter(|it| !it.is_empty()),
            "" => {}
            _ => others.push(pair),
        }
    }
    let file = |path: &str, checks_name| Trust::File {
        path: path.to_owned(),
        checks_name,
    };
    let (mode, trust) = match (mode.as_deref().unwrap_or("prefer"), roots.as_deref()) {
        ("disable", _) => (SslMode::Disable, Trust::Anyone),
        ("allow" | "prefer", None) => (SslMode::Prefer, Trust::Anyone),
        ("require", None) => (SslMode::Require, Trust::Anyone),
        ("verify-ca", None | Some("system")) => {
            return Err(Error::Open(
                "sslmode=verify-ca needs sslrootcert=FILE, as anyone can get a certificate from a public authority; \
                 name your authority's PEM file, or use sslmode=verify-full"
                    .into(),
            ));
        }
        ("verify-full", None)
        | ("allow" | "prefer" | "require" | "verify-full", Some("system")) => {
            (SslMode::Require, Trust::System)
        }
        ("verify-full", Some(path)) => (SslMode::Require, file(path, true)),
        ("allow" | "prefer" | "require" | "verify-ca", Some(path)) => {
            (SslMode::Require, file(path, false))
        }
        _ => {
            let known = "the database URL's sslmode must be disable, prefer, require, verify-ca or verify-full";
            return Err(Error::Open(known.into()));
        }
    };
    Ok((format!("{base}?{}", others.join("&")), mode, trust))
}

/// Whether a remote server's certificate would go unchecked, although the URL does not disable TLS.
///
/// That is not refused, as hosted databases hand out URLs with `sslmode=require` and sign with authorities of their own.
pub(super) fn is_unchecked(config: &Config, trust: &Trust) -> bool {
    let is_local = |name: &str| {
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    };
    let is_remote = |host: &Host| matches!(host, Host::Tcp(name) if !is_local(name));
    *trust == Trust::Anyone
        && config.get_ssl_mode() != SslMode::Disable
        && config.get_hosts().iter().any(is_remote)
}

pub(super) fn connector(trust: &Trust) -> Result<MakeRustlsConnect> {
    let failed = |error| Error::Open(format!("cannot set up TLS: {error}"));
    let provider = Arc::new(aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier: Arc<dyn ServerCertVerifier> = match trust {
        Trust::System => {
            Arc::new(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(failed)?)
        }
        Trust::Anyone => Arc::new(Verifier {
            roots: None,
            algorithms,
        }),
        Trust::File { path, checks_name } => Arc::new(Verifier {
            roots: Some(Roots::read(path, *checks_name)?),
            algorithms,
        }),
    };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(failed)?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    // `sslnegotiation=direct` requires ALPN.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

#[derive(Debug)]
struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    checks_name: bool,
}

impl Roots {
    fn read(path: &str, checks_name: bool) -> Result<Self> {
        let pem = std::fs::read(path)
            .map_err(|error| Error::Open(format!("cannot read sslrootcert {path}: {error}")))?;
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        if anchors.is_empty() {
            return Err(Error::Open(format!(
                "sslrootcert {path} holds no certificate; it must be PEM, with a line BEGIN CERTIFICATE"
            )));
        }
        Ok(Self {
            certificates,
            anchors,
            checks_name,
        })
    }
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Roots>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A certificate from the file is trusted as it is: self-signed ones are often marked as
            // a CA, and fail as a leaf.
            if !roots.certificates.contains(certificate) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &roots.anchors,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if roots.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_settings_are_taken_out_and_the_rest_is_left_as_written() {
        let url = "postgres://u:a?b@one,two/db?options=-c%20a&SSLMode=Verify_Full&sslrootcert=/a%20b+c.pem&port=1";
        let trust = Trust::File {
            path: "/a b+c.pem".into(),
            checks_name: true,
        };
        let rest = "postgres://u:a?b@one,two/db?options=-c%20a&port=1".to_owned();
        assert_eq!(take_settings(url).unwrap(), (rest, SslMode::Require, trust));
    }

    #[test]
    fn only_a_remote_server_that_could_be_anyone_counts_as_unchecked() {
        for (rest, expected) in [
            ("db/x", true),
            ("localhost,db/x?sslmode=require", true),
            ("db/x?sslmode=verify-full", false),
            ("db/x?sslmode=require&sslrootcert=ca.pem", false),
            ("db/x?sslmode=disable", false),
            ("localhost,127.0.0.1,[::1]/x", false),
            ("%2Frun%2Fpostgresql/x", false),
        ] {
            let (url, mode, trust) = take_settings(&format!("postgres://{rest}")).unwrap();
            let mut config: Config = url.parse().unwrap();
            let actual = is_unchecked(config.ssl_mode(mode), &trust);
            assert_eq!(actual, expected, "{rest}");
        }
    }

    #[test]
    fn naming_the_systems_authorities_checks_the_name_too() {
        for query in ["sslrootcert=system", "sslmode=require&sslrootcert=system"] {
            let (_, mode, trust) = take_settings(&format!("postgres://db/x?{query}")).unwrap();
            assert_eq!((mode, trust), (SslMode::Require, Trust::System));
        }
    }
}
