//! The dashboard's sessions. One acts as the token that started it, and ends when that is revoked.

use std::time::Duration;

use rehook_model::api::SignInLink;
use rehook_model::{Problem, Time, digest};
use rehook_store::sessions;
use subtle::ConstantTimeEq;

use super::TokenHash;
use crate::{Caller, Engine, Result};

pub const SESSION_LIFE: Duration = Duration::from_secs(7 * 86_400);
const LINK_LIFE: Duration = Duration::from_secs(15 * 60);
const PASS_PREFIX: &str = "pass_";

/// Hashed with the secret, so that one kind cannot stand in for another.
#[derive(Clone, Copy)]
enum Kind {
    Session,
    Link,
    Pass,
}

impl Kind {
    fn hash(self, secret: &str) -> [u8; 16] {
        digest(&[b"session", &[self as u8], secret.as_bytes()]).to_be_bytes()
    }
}

/// What a session's pages hold, and send as their bearer token. It is of no use without the cookie, and the
/// cookie alone opens no route of the API, which is what stops requests from other sites.
pub fn pass_of(session: &str) -> String {
    format!("{PASS_PREFIX}{}", hex::encode(Kind::Pass.hash(session)))
}

fn token_hash(stored: Option<Vec<u8>>, otherwise: &str) -> Result<TokenHash> {
    let hash = stored.and_then(|it| it.try_into().ok()).map(TokenHash);
    Ok(hash.ok_or_else(|| Problem::new(401, "unauthorized", otherwise))?)
}

impl Engine {
    /// Gives the secret, and when it ends.
    async fn issue(&self, kind: Kind, life: Duration, token: TokenHash) -> Result<(String, Time)> {
        let (secret, now) = (hex::encode(rand::random::<[u8; 24]>()), self.now());
        let hash = kind.hash(&secret);
        self.write(move |_, tx, _| Ok(sessions::add(tx, &hash, &token.0, now + life, now)?))
            .await?;
        Ok((secret, now + life))
    }

    /// Gives the session's secret.
    pub async fn start_session(&self, token: Option<&str>) -> Result<String> {
        self.start_session_as(TokenHash::of(token.unwrap_or_default()))
            .await
    }

    async fn start_session_as(&self, token: TokenHash) -> Result<String> {
        self.caller_of(token, None).await?;
        Ok(self.issue(Kind::Session, SESSION_LIFE, token).await?.0)
    }

    pub async fn sign_in_link(&self, caller: &Caller) -> Result<SignInLink> {
        let token = (caller.token).ok_or_else(|| Problem::invalid("this call has no token"))?;
        let (code, expires_at) = self.issue(Kind::Link, LINK_LIFE, token).await?;
        let path = match caller.workspace_name() {
            "default" => format!("/sign-in/{code}"),
            name => format!("/sign-in/{code}?next=/%3Fworkspace%3D{name}"),
        };
        Ok(SignInLink { path, expires_at })
    }

    /// Spends a link, and gives the secret of a new session.
    pub async fn follow_link(&self, code: &str) -> Result<String> {
        let (hash, now) = (Kind::Link.hash(code), self.now());
        let spent =
            "that link has been used, or is over 15 minutes old; run `rehook open` for another";
        // Anyone can ask this, and a guess should cost no write.
        let found = self.look_up(move |_, tx| Ok(sessions::token_of(tx, &hash, now)?));
        token_hash(found.await?, spent)?;
        let taken = self.write(move |_, tx, _| Ok(sessions::take(tx, &hash, now)?));
        self.start_session_as(token_hash(taken.await?, spent)?)
            .await
    }

    pub async fn caller_in_session(
        &self,
        session: &str,
        workspace: Option<&str>,
    ) -> Result<Caller> {
        let (hash, now) = (Kind::Session.hash(session), self.now());
        let found = self.look_up(move |_, tx| Ok(sessions::token_of(tx, &hash, now)?));
        let token = token_hash(found.await?, "the session has ended; sign in again")?;
        self.caller_of(token, workspace).await
    }

    /// `bearer` is a token, or the pass of `session`.
    pub async fn authenticate(
        &self,
        bearer: Option<&str>,
        session: Option<&str>,
        workspace: Option<&str>,
    ) -> Result<Caller> {
        let bearer = bearer.unwrap_or_default();
        match session.filter(|it| pass_of(it).as_bytes().ct_eq(bearer.as_bytes()).into()) {
            Some(session) => self.caller_in_session(session, workspace).await,
            None => self.caller_of(TokenHash::of(bearer), workspace).await,
        }
    }

    pub async fn end_session(&self, session: &str) -> Result<()> {
        let (hash, now) = (Kind::Session.hash(session), self.now());
        self.write(move |_, tx, _| Ok(sessions::take(tx, &hash, now).map(drop)?))
            .await
    }
}
