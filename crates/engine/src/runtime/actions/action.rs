//! What every kind of action provides.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use rehook_model::api::{ActionKind, ActionRequest};
use rehook_model::digest;
use rehook_model::journal::{
    Ask, Class, Description, Execution, Failure, Outcome, Permit, shown_text,
};
use rehook_model::mask::{Masker, is_credential_header};
use rehook_model::script::Scope;
use tokio::time::Instant;

use super::context::ActionContext;
use crate::base::Result;

pub(crate) enum Performed {
    Done(Outcome),
    /// The store failed, so the attempt must be taken up again.
    Interrupted,
    /// A called run has yet to finish.
    Waiting,
}

/// An action that fails with no answer of its own gives only the failure.
pub(crate) type Performing<'a> = BoxFuture<'a, Result<Performed, Failure>>;

pub(crate) trait Action: Send + Sync {
    /// Describes the action to the journal, which decides whether it is done or answered from the record.
    fn ask(&self, scope: Scope, masker: &Masker) -> Ask;

    /// The answer that it gets in a dry run, where it is not done.
    fn placeholder(&self) -> Outcome;

    /// Records what must be on disk with its intent, or refuses it.
    fn prepare(&self, _: &ActionContext, _: &mut Permit, _: &mut Execution) -> Result<(), Failure> {
        Ok(())
    }

    fn perform<'a>(
        &'a self,
        context: &'a ActionContext,
        permit: &'a Permit,
        deadline: Instant,
    ) -> Performing<'a>;
}

/// An action as the journal is told of it, before its secrets are replaced by their names.
pub(super) struct Unmasked<'a> {
    pub kind: ActionKind,
    pub class: Class,
    pub method: &'a str,
    pub url: &'a str,
    /// The part of `url` that a changed write would share.
    pub aim: &'a str,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: &'a [u8],
}

impl Unmasked<'_> {
    pub fn ask(self, scope: Scope, masker: &Masker) -> Ask {
        let url = masker.mask(self.url.to_owned());
        let body = masker.mask_bytes(self.body);
        let kind = self.kind.as_str().as_bytes();
        let method = self.method.as_bytes();
        let content = digest(&[kind, method, url.as_bytes(), &body]);
        let aim = digest(&[kind, method, &masker.mask_bytes(self.aim.as_bytes())]);
        let shown = |(name, value): (String, String)| {
            let masked = masker.mask(value.clone());
            let is_bare_credential =
                is_credential_header(&name) && (masked == value || name.contains("cookie"));
            (
                name,
                if is_bare_credential {
                    "[hidden]".to_owned()
                } else {
                    masked
                },
            )
        };
        let headers = self.headers.into_iter().map(shown).collect();
        let request = ActionRequest {
            method: self.method.to_owned(),
            url,
            headers,
            body: shown_text(&body),
        };
        let description = Description {
            kind: self.kind,
            target: masker.mask(self.target),
            aim,
            request,
        };
        Ask {
            scope,
            class: self.class,
            content,
            action: Some(Arc::new(description)),
        }
    }
}
