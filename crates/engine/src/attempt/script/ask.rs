//! Describes a script's actions to the journal, with secrets by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use rehook_egress::public_form;
use rehook_model::api::{ActionKind, ActionRequest, header_map};
use rehook_model::digest;
use rehook_model::journal::{Ask, Class, Description, shown_text};
use rehook_model::mask::{Masker, is_credential_header};
use rehook_model::script::{Email, HttpRequest, Op, Scope};
use rehook_providers::shopify::Operation;
use url::{Position, Url};

/// An action before masking.
struct Plain<'a> {
    kind: ActionKind,
    class: Class,
    method: &'a str,
    url: &'a str,
    /// The part of `url` that a changed write would share.
    aim: &'a str,
    target: String,
    headers: BTreeMap<String, String>,
    body: &'a [u8],
}

impl Plain<'_> {
    fn ask(self, scope: Scope, masker: &Masker) -> Ask {
        let (url, body) = (
            masker.mask(self.url.to_owned()),
            masker.mask_bytes(self.body),
        );
        let (kind, method) = (self.kind.as_str().as_bytes(), self.method.as_bytes());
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

fn class_of(method: &str, has_own_key: bool) -> Class {
    match method {
        "GET" | "HEAD" => Class::Read,
        _ => Class::Write {
            repeatable: has_own_key || matches!(method, "PUT" | "DELETE"),
        },
    }
}

fn before_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

fn http(request: &HttpRequest, scope: Scope, masker: &Masker) -> Ask {
    let HttpRequest {
        method,
        headers,
        body,
        ..
    } = request;
    // Masking comes before parsing, which would respell a secret. A login in a URL is no more content than one in a header.
    let parsed = Url::parse(&masker.mask(request.url.clone())).ok();
    let has_login = |url: &&Url| !url.username().is_empty() || url.password().is_some();
    let without_login = parsed
        .as_ref()
        .filter(has_login)
        .map(|url| format!("{}{}", public_form(url), &url[Position::AfterPath..]));
    let url = without_login.as_ref().unwrap_or(&request.url);
    let host = parsed.as_ref().map_or(before_query(url), |url| {
        &url[Position::BeforeHost..Position::AfterPort]
    });
    let has_own_key = headers
        .iter()
        .any(|(name, value)| name == "idempotency-key" && !value.is_empty());
    let class = if request.unrecorded {
        Class::Unrecorded
    } else {
        class_of(method, has_own_key)
    };
    let (target, headers) = (format!("{method} {host}"), header_map(headers));
    Plain {
        kind: ActionKind::Http,
        class,
        method,
        url,
        aim: before_query(url),
        target,
        headers,
        body,
    }
    .ask(scope, masker)
}

fn email(email: &Email, scope: Scope, masker: &Masker) -> Ask {
    let parts = [
        (
            "Cc: ",
            Some(email.cc.join(", ")).filter(|cc| !cc.is_empty()),
        ),
        ("Subject: ", Some(email.subject.clone())),
    ];
    let parts = parts
        .into_iter()
        .chain([("\n", email.text.clone()), ("\nHTML: ", email.html.clone())]);
    let body = parts
        .filter_map(|(label, text)| Some(format!("{label}{}", text?)))
        .collect::<Vec<_>>()
        .join("\n");
    let (to, class, target) = (
        email.to.join(", "),
        Class::Write { repeatable: false },
        "email".to_owned(),
    );
    let (aim, headers) = (to.to_lowercase(), BTreeMap::new());
    Plain {
        kind: ActionKind::Email,
        class,
        method: "SEND",
        url: &to,
        aim: &aim,
        target,
        headers,
        body: body.as_bytes(),
    }
    .ask(scope, masker)
}

/// `None` for what is not an action.
pub(super) fn action(op: &Op, scope: Scope, masker: &Masker) -> Option<Ask> {
    let (kind, headers) = (ActionKind::Shopify, BTreeMap::new());
    Some(match op {
        Op::Http(request) => http(request, scope, masker),
        Op::Email(message) => email(message, scope, masker),
        Op::ShopifyGraphql { query, variables } => {
            let Operation {
                is_mutation,
                is_idempotent,
                fields,
            } = Operation::of(query);
            let (class, method) = match is_mutation {
                true => (
                    Class::Write {
                        repeatable: is_idempotent,
                    },
                    "MUTATION",
                ),
                false => (Class::Read, "QUERY"),
            };
            let body = format!(
                r#"{{"query":{},"variables":{}}}"#,
                serde_json::Value::from(query.as_str()),
                variables
            );
            let (url, target) = (fields.as_str(), fields.clone());
            Plain {
                kind,
                class,
                method,
                url,
                aim: url,
                target,
                headers,
                body: body.as_bytes(),
            }
            .ask(scope, masker)
        }
        Op::ShopifyRest { method, path, body } => {
            let resource = before_query(path)
                .split(['/', '.'])
                .rfind(|part| *part != "json" && part.starts_with(char::is_alphabetic));
            let (class, target) = (
                class_of(method, false),
                format!("{method} {}", resource.unwrap_or_default()),
            );
            Plain {
                kind,
                class,
                method,
                url: path,
                aim: before_query(path),
                target,
                headers,
                body,
            }
            .ask(scope, masker)
        }
        Op::Call { hook, data } => {
            let (kind, class, target) = (ActionKind::Call, Class::Call, hook.clone());
            Plain {
                kind,
                class,
                method: "CALL",
                url: hook,
                aim: hook,
                target,
                headers,
                body: data.as_bytes(),
            }
            .ask(scope, masker)
        }
        _ => return None,
    })
}
