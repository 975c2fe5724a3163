//! Gets Admin API tokens. Refresh tokens are not supported, because only one party can own a
//! sequence of them, and that is the app.

use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rehook_egress::{Client, Request, judge};
use rehook_model::config::{AccountConfig, ConfigError};
use rehook_model::journal::{Failure, FailureKind};
use rehook_model::{Secret, Time};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use crate::content::FORM;
use crate::random_uuid;

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
/// An assertion is valid for this long. Shopify accepts 300 seconds at most.
const ASSERTION_SECONDS: i64 = 120;

#[derive(Debug, Clone)]
pub(super) struct Token {
    pub value: Secret,
    pub renew_at: Instant,
}

fn key_pair(pem: &Secret) -> Option<RsaKeyPair> {
    // A key in an environment variable often has its line breaks written out.
    match PrivateKeyDer::from_pem_slice(pem.expose().replace("\\n", "\n").as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        PrivateKeyDer::Pkcs8(key) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        _ => None,
    }
}

pub(super) fn check_key(account: &AccountConfig) -> Result<(), ConfigError> {
    match account.private_key.as_ref().map(key_pair) {
        Some(None) => Err(ConfigError::at(
            "private_key",
            "this is not an RSA private key; give the whole PEM text",
        )),
        _ => Ok(()),
    }
}

fn assertion(account: &AccountConfig, audience: &Url, now: Time) -> Option<String> {
    let key = key_pair(account.private_key.as_ref()?)?;
    let issued = now.ms() / 1_000;
    let header = json!({ "alg": "RS256", "typ": "JWT", "kid": account.key_id });
    let claims = json!({
        "iss": account.client_id, "sub": account.client_id, "aud": audience,
        "iat": issued, "exp": issued + ASSERTION_SECONDS, "jti": random_uuid(),
    });
    let signed = [header, claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    let random = SystemRandom::new();
    key.sign(
        &RSA_PKCS1_SHA256,
        &random,
        signed.as_bytes(),
        &mut signature,
    )
    .ok()?;
    let signature = BASE64_URL_SAFE_NO_PAD.encode(signature);
    Some(format!("{signed}.{signature}"))
}

fn grant(account: &AccountConfig, url: &Url, now: Time) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "client_credentials");
    form.extend_pairs(account.client_id.iter().map(|id| ("client_id", id)));
    if let Some(secret) = &account.client_secret {
        form.append_pair("client_secret", secret.expose());
    }
    if let Some(assertion) = assertion(account, url, now) {
        form.append_pair("client_assertion_type", ASSERTION_TYPE)
            .append_pair("client_assertion", &assertion);
    }
    form.finish()
}

/// Asks for a token by the client's secret, or by an assertion signed with its key.
pub(super) async fn fetch(
    client: &Client,
    account: &AccountConfig,
    url: Url,
    deadline: Instant,
    now: Time,
) -> Result<Token, Failure> {
    #[derive(Deserialize)]
    struct Granted {
        access_token: Secret,
        expires_in: Option<u32>,
    }
    let request = Request {
        method: http::Method::POST,
        headers: vec![("content-type".into(), FORM.into())],
        body: grant(account, &url, now).into(),
        url: url.clone(),
        deadline,
        follow_redirects: false,
        largest_reply: 64 * 1024,
    };
    let result = client.send(request).await;
    if let Some(mut failure) = judge("POST", &url, false, &result, now) {
        if failure.kind == FailureKind::Refused {
            failure.code = "shopify_auth".to_owned();
            failure.message +=
                "; check the account's credentials, and that the app is installed on the shop";
        }
        return Err(failure);
    }
    let granted = result
        .ok()
        .and_then(|reply| serde_json::from_slice::<Granted>(&reply.body).ok());
    let granted = granted.ok_or_else(|| {
        let message = format!("{url} gave no token");
        Failure::new(FailureKind::Unavailable, "shopify_auth", message)
    })?;
    let lifetime = Duration::from_secs(granted.expires_in.unwrap_or(3_600).into());
    Ok(Token {
        value: granted.access_token,
        renew_at: Instant::now() + lifetime.mul_f64(0.9),
    })
}
