//! A source's accounts, and their credentials.

use askama::Template;
use rehook_model::Time;
use rehook_model::api::{Account, Page, Source};

use super::fields::{self, Field, Kind};
use crate::dashboard::{Screen, View, render, words};
use crate::extract::Path;

const ACCOUNTS_IN_A_PAGE: usize = 25;

#[derive(Template)]
#[template(path = "sources/accounts.html")]
struct List {
    view: View,
    source: Source,
    accounts: Page<Account>,
}

/// Returns the watermark of the type that is furthest behind.
fn complete_through(account: &Account) -> Option<Time> {
    account.complete_through.values().copied().min().flatten()
}

pub(super) async fn list(view: View, Path(name): Path<String>) -> Screen {
    let sources = view.engine.sources(&view.caller);
    let accounts = view.engine.accounts(&view.caller);
    let cursor = view.param("cursor");
    let found = accounts.find(&name, view.param("q"), cursor, ACCOUNTS_IN_A_PAGE);
    let (source, accounts) = tokio::try_join!(sources.get(&name), found)?;
    render(List {
        view,
        source,
        accounts,
    })
}

#[derive(Template)]
#[template(path = "sources/credentials.html")]
struct Credentials {
    source: String,
    account: Option<String>,
    fields: Vec<Field>,
}

pub(super) async fn credentials(view: View, Path(source): Path<String>) -> Screen {
    view.require("PUT", "/api/sources/{source}/accounts/{account}")?;
    let accounts = view.engine.accounts(&view.caller);
    let account = match view.param("account") {
        "" => None,
        name => Some(accounts.get(&source, name).await?),
    };
    let (account, settings) = account.map(|it| (it.name, it.settings)).unzip();
    render(Credentials {
        source,
        account,
        fields: fields::of_account(&settings.unwrap_or_default()),
    })
}
