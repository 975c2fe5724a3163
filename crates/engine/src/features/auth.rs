//! Tells who is calling, by a token or a session of the dashboard.
//!
//! A session acts as the token that started it, and ends when that is revoked.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use rehook_model::api::SignInLink;
use rehook_model::{Problem, Time, digest};
use rehook_store::{sessions, tokens};
use subtle::ConstantTimeEq;

use crate::base::access::caller::{OWN_NAMES, TokenHash};
use crate::base::permits::{Permits, promptly};
use crate::base::{Access, Caller, Db, InTransaction, Result};

pub const SESSION_LIFE: Duration = Duration::from_secs(7 * 86_400);
const LINK_LIFE: Duration = Duration::from_secs(15 * 60);
/// How soon an idle stream notices that its token has been revoked.
const RECHECK_EVERY: Duration = Duration::from_secs(1);
const PASS_PREFIX: &str = "pass_";

/// The kind is hashed with the secret, so that one kind cannot stand in for another.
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

/// A named token must not pass for one of the server's own actors.
fn told_apart(name: String) -> String {
    match OWN_NAMES.iter().any(|own| own.eq_ignore_ascii_case(&name)) {
        true => format!("{name} (token)"),
        false => name,
    }
}

fn unauthorized() -> Problem {
    let remedy = "send Authorization: Bearer with a valid token that has not been revoked, \
                  such as the one in .rehook/admin-token";
    Problem::new(401, "unauthorized", remedy)
}

pub struct Auth {
    db: Db,
    admin_token: TokenHash,
    look_ups: Permits,
}

impl Auth {
    pub(crate) fn new(db: Db, admin_token: &str) -> Self {
        Self {
            db,
            admin_token: TokenHash::of(admin_token),
            look_ups: Permits::new(16),
        }
    }

    /// A read that anyone can cause, so it has few permits, and little time.
    async fn look_up<T: Send + 'static>(&self, work: impl InTransaction<T>) -> Result<T> {
        promptly(self.db.read_with(&self.look_ups, work)).await
    }
    /// Asks the database each time, so a revocation holds at once on every node. `workspace` is the one
    /// that the caller asks to act in.
    async fn caller_of(&self, token: TokenHash, workspace: Option<&str>) -> Result<Caller> {
        let is_admin = bool::from(token.0.ct_eq(&self.admin_token.0));
        let admin = Caller {
            token: Some(token),
            ..Caller::admin("admin")
        };
        if is_admin && workspace.is_none() {
            return Ok(admin);
        }
        let workspace = workspace.map(str::to_owned);
        let found = self.look_up(move |tx| {
            let caller = if is_admin {
                admin
            } else {
                let row = tokens::valid(tx, &token.0)?.ok_or_else(unauthorized)?;
                Caller {
                    workspace: row.workspace,
                    workspace_name: String::new(),
                    name: told_apart(row.name),
                    access: Access::Role(row.role),
                    token: Some(token),
                }
            };
            let catalog = tx.catalog()?;
            Ok(caller.within(caller.find(&catalog, workspace.as_deref())?))
        });
        found.await
    }

    /// Ends `stream` when the caller's token is revoked, or cannot be checked. No item is let through after that.
    pub fn while_admitted<S: Stream>(
        self: &Arc<Self>,
        caller: &Caller,
        stream: S,
    ) -> impl Stream<Item = S::Item> + use<S> {
        let auth = self.clone();
        let token = caller.token;
        let is_admitted = move || {
            let auth = auth.clone();
            async move {
                match token {
                    Some(token) => auth.caller_of(token, None).await.is_ok(),
                    None => true,
                }
            }
        };
        let recheck = is_admitted.clone();
        let revoked = async move {
            while recheck().await {
                tokio::time::sleep(RECHECK_EVERY).await;
            }
        };
        stream
            .take_while(move |_| is_admitted())
            .take_until(revoked)
    }

    /// Stores a new session or link, and gives its secret and when it ends.
    async fn issue(&self, kind: Kind, life: Duration, token: TokenHash) -> Result<(String, Time)> {
        let secret = hex::encode(rand::random::<[u8; 24]>());
        let now = self.db.now();
        let hash = kind.hash(&secret);
        let db = &self.db;
        let added = db.write(move |tx| Ok(sessions::add(tx, &hash, &token.0, now + life, now)?));
        added.await.map(|()| (secret, now + life))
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

    /// Gives the token behind a session or a link.
    async fn token_of(&self, hash: [u8; 16], otherwise: &str) -> Result<TokenHash> {
        let now = self.db.now();
        let found = self.look_up(move |tx| Ok(sessions::token_of(tx, &hash, now)?));
        token_hash(found.await?, otherwise)
    }

    /// Spends a link, and gives the secret of a new session.
    pub async fn follow_link(&self, code: &str) -> Result<String> {
        let hash = Kind::Link.hash(code);
        let spent =
            "that link has been used, or is over 15 minutes old; run `rehook open` for another";
        // Anyone can ask this, and a guess should cost no write.
        self.token_of(hash, spent).await?;
        let now = self.db.now();
        let taken = self.db.write(move |tx| Ok(sessions::take(tx, &hash, now)?));
        self.start_session_as(token_hash(taken.await?, spent)?)
            .await
    }

    pub async fn caller_in_session(&self, secret: &str, workspace: Option<&str>) -> Result<Caller> {
        let ended = "the session has ended; sign in again";
        let token = self.token_of(Kind::Session.hash(secret), ended).await?;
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
        let hash = Kind::Session.hash(session);
        let now = self.db.now();
        let taken = self.db.write(move |tx| Ok(sessions::take(tx, &hash, now)?));
        taken.await.map(drop)
    }
}
