//! `ctx.shopify`: the Admin API of the shop that the event came from.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use rehook_egress::{Client, destination};
use rehook_model::Time;
use rehook_model::api::ActionKind;
use rehook_model::config::ProviderKind;
use rehook_model::journal::{Ask, Class, Failure, Outcome, Permit};
use rehook_model::mask::Masker;
use rehook_model::script::Scope;
use rehook_providers::shopify::{Admin, Call, Operation};
use tokio::time::Instant;

use super::action::{Action, Performed, Performing, Unmasked};
use super::context::ActionContext;
use super::http::{LARGEST_REPLY, before_query, class_of, empty_reply, method_of, outcome_of};
use crate::base::Result;

pub(super) struct ShopifyGraphql {
    pub query: String,
    pub variables: String,
}

pub(super) struct ShopifyRest {
    pub method: String,
    pub path: String,
    pub body: Bytes,
}

/// The shop's API, and what one call of it needs.
struct Shop {
    admin: Arc<Admin>,
    client: Client,
    idempotency_key: Option<String>,
}

impl Shop {
    fn of(context: &ActionContext, permit: &Permit) -> Result<Self, Failure> {
        let catalog = &context.catalog;
        let source = catalog
            .source(context.source)
            .or_else(|| catalog.source_of(&context.hook));
        let Some(source) = source.filter(|it| it.config.provider == ProviderKind::Shopify) else {
            let why = "ctx.shopify needs an event from a Shopify source";
            return Err(Failure::refused("shopify_not_configured", why));
        };
        let account = context.account.as_deref();
        let credentials = catalog.credentials(source, account);
        Ok(Self {
            admin: credentials.shops.get(&credentials.config, account)?,
            client: context.client_for_settings(),
            idempotency_key: permit.idempotency.map(|key| format!("{key:032x}")),
        })
    }

    fn call(&self, deadline: Instant, now: Time) -> Call<'_> {
        Call {
            client: &self.client,
            idempotency_key: self.idempotency_key.as_deref(),
            deadline,
            largest_reply: LARGEST_REPLY,
            now,
        }
    }
}

impl Action for ShopifyGraphql {
    fn ask(&self, scope: Scope, masker: &Masker) -> Ask {
        let operation = Operation::of(&self.query);
        let repeatable = operation.is_idempotent;
        let (class, method) = match operation.is_mutation {
            true => (Class::Write { repeatable }, "MUTATION"),
            false => (Class::Read, "QUERY"),
        };
        let query = serde_json::Value::from(self.query.as_str());
        let body = format!(r#"{{"query":{query},"variables":{}}}"#, self.variables);
        Unmasked {
            kind: ActionKind::Shopify,
            class,
            method,
            url: &operation.fields,
            aim: &operation.fields,
            target: operation.fields.clone(),
            headers: BTreeMap::new(),
            body: body.as_bytes(),
        }
        .ask(scope, masker)
    }

    fn placeholder(&self) -> Outcome {
        Outcome::value(Some("{}".to_owned()))
    }

    fn perform<'a>(
        &'a self,
        context: &'a ActionContext,
        permit: &'a Permit,
        deadline: Instant,
    ) -> Performing<'a> {
        Box::pin(async move {
            let shop = Shop::of(context, permit)?;
            let call = shop.call(deadline, context.db.now());
            let operation = Operation::of(&self.query);
            let sent = shop
                .admin
                .graphql(call, &operation, &self.query, &self.variables);
            let outcome = sent.await?;
            context.note_reached(destination(&shop.admin.graphql_url()?));
            Ok(Performed::Done(outcome))
        })
    }
}

impl Action for ShopifyRest {
    fn ask(&self, scope: Scope, masker: &Masker) -> Ask {
        let aim = before_query(&self.path);
        let is_resource = |part: &&str| *part != "json" && part.starts_with(char::is_alphabetic);
        let resource = aim.split(['/', '.']).rfind(is_resource).unwrap_or_default();
        Unmasked {
            kind: ActionKind::Shopify,
            class: class_of(&self.method, false),
            method: &self.method,
            url: &self.path,
            aim,
            target: format!("{} {resource}", self.method),
            headers: BTreeMap::new(),
            body: &self.body,
        }
        .ask(scope, masker)
    }

    fn placeholder(&self) -> Outcome {
        empty_reply()
    }

    fn perform<'a>(
        &'a self,
        context: &'a ActionContext,
        permit: &'a Permit,
        deadline: Instant,
    ) -> Performing<'a> {
        Box::pin(async move {
            let shop = Shop::of(context, permit)?;
            let url = shop.admin.rest_url(&self.path)?;
            let call = shop.call(deadline, context.db.now());
            let method = method_of(&self.method)?;
            let result = shop
                .admin
                .rest(call, method, &url, self.body.clone())
                .await?;
            Ok(Performed::Done(outcome_of(
                context,
                &self.method,
                &url,
                permit,
                result,
            )))
        })
    }
}
