//! The workspace's named tokens.

use askama::Template;
use rehook_model::api::{Page, Token};

use crate::dashboard::{Screen, View, render};

#[derive(Template)]
#[template(path = "workspace/tokens.html")]
struct Tokens {
    view: View,
    tokens: Page<Token>,
}

pub(super) async fn list(view: View) -> Screen {
    view.require("GET", "/api/tokens")?;
    let page = view.only_paging()?;
    let tokens = view.engine.tokens(&view.caller).list(page).await?;
    render(Tokens { view, tokens })
}

#[derive(Template)]
#[template(path = "workspace/new_token.html")]
struct TokenDialog;

pub(super) async fn dialog(view: View) -> Screen {
    view.require("POST", "/api/tokens")?;
    render(TokenDialog)
}
