//! `ctx.email.send`.

use std::collections::BTreeMap;

use rehook_model::api::ActionKind;
use rehook_model::journal::{Ask, Class, Failure, Outcome, Permit};
use rehook_model::mask::Masker;
use rehook_model::script::{Email, Scope};
use tokio::time::Instant;

use super::action::{Action, Performed, Performing, Unmasked};
use super::context::ActionContext;
use crate::base::mail::Mailer;

impl Action for Email {
    fn ask(&self, scope: Scope, masker: &Masker) -> Ask {
        let cc = Some(self.cc.join(", ")).filter(|cc| !cc.is_empty());
        let parts = [
            ("Cc: ", cc.as_ref()),
            ("Subject: ", Some(&self.subject)),
            ("\n", self.text.as_ref()),
            ("\nHTML: ", self.html.as_ref()),
        ];
        let lines = parts
            .into_iter()
            .filter_map(|(label, text)| Some(format!("{label}{}", text?)));
        let body = lines.collect::<Vec<_>>().join("\n");
        let to = self.to.join(", ");
        Unmasked {
            kind: ActionKind::Email,
            class: Class::Write { repeatable: false },
            method: "SEND",
            url: &to,
            aim: &to.to_lowercase(),
            target: "email".to_owned(),
            headers: BTreeMap::new(),
            body: body.as_bytes(),
        }
        .ask(scope, masker)
    }

    fn placeholder(&self) -> Outcome {
        Outcome::value(None)
    }

    fn perform<'a>(
        &'a self,
        context: &'a ActionContext,
        permit: &'a Permit,
        deadline: Instant,
    ) -> Performing<'a> {
        Box::pin(async move {
            let workspace = context.catalog.workspace(context.hook.row.workspace).ok();
            let config = workspace.and_then(|it| it.settings.email.as_ref());
            let Some(mailer) = config.and_then(|config| Mailer::new(config).ok()) else {
                let remedy =
                    "no mail server is set up; add [email] with smtp_url and from to rehook.toml";
                return Err(Failure::refused("email_not_configured", remedy));
            };
            let client = context.client_for_settings();
            let guard = client.guard_for(mailer.destination());
            let key = permit.idempotency.unwrap_or_default();
            mailer.send(self.clone(), key, &guard, deadline).await?;
            context.note_reached(mailer.destination());
            Ok(Performed::Done(Outcome::value(None)))
        })
    }
}
