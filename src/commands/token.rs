//! `rehook token`

use rehook_model::TokenId;
use rehook_model::api::{NewToken, Page, Role, Token, TokenRequest};
use reqwest::Method;

use super::list::{PageArgs, show_page};
use crate::client::Client;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::table::{Cell, Table};
use crate::output::text::{one_line, time};
use crate::output::{note, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print it this once
    Create {
        /// Who or what will use it. The audit log shows this
        name: String,
        /// viewer reads; operator also replays, retries and reconciles; admin does everything
        #[arg(long, default_value = "viewer")]
        role: Role,
    },
    /// List tokens, newest first
    List(PageArgs),
    /// Revoke a token, at once
    Revoke {
        /// Its id, as `token list` shows it
        id: String,
    },
}

pub async fn run(context: &Context, command: Command) -> Result {
    match command {
        Command::Create { name, role } => create(context, name, role).await,
        Command::List(page) => list(context, page).await,
        Command::Revoke { id } => revoke(context, &id).await,
    }
}

async fn create(context: &Context, name: String, role: Role) -> Result {
    let request = TokenRequest {
        name,
        role,
        workspace: None,
    };
    let client = Client::connect(context).await?;
    let made = client.post::<NewToken>(&["tokens"], &request).await?;
    made.show(|NewToken { token, about }| {
        let id = about.id;
        let name = one_line(&about.name);
        note!("Made {id} for {name}, with the {role} role. Keep it now: it is not shown again.");
        say!("{token}");
    });
    Ok(())
}

async fn list(context: &Context, page: PageArgs) -> Result {
    let query = page.query::<TokenId>()?;
    let client = Client::connect(context).await?;
    let page = client.list::<Page<Token>>(&["tokens"], &query).await?;
    let create = context.command(["token", "create", "NAME"]);
    let none = format!("There are no named tokens. Make one: {create}");
    show_page(&page, &none, |tokens| {
        let mut table = Table::with_header(&["ID", "NAME", "ROLE", "MADE", "REVOKED"]);
        for token in tokens {
            table.row([
                Cell::new(token.id),
                Cell::new(&token.name),
                Cell::new(token.role),
                Cell::new(time(token.created_at)),
                Cell::optional(token.revoked_at.map(time)),
            ]);
        }
        table.print();
    });
    Ok(())
}

async fn revoke(context: &Context, id: &str) -> Result {
    // A token given in place of its id must reach neither a URL nor an error.
    let id: TokenId = id.parse().map_err(|_| {
        let list = context.command(["token", "list"]);
        Failure::usage(format!("give the token's id, as tok_…; `{list}` shows it"))
    })?;
    let client = Client::connect(context).await?;
    let request = client.request(Method::DELETE, &["tokens", &id.to_string()], &[]);
    let revoked = client.call::<Token>(request).await?;
    revoked.show(|token| say!("Revoked {id}, of {}.", one_line(&token.name)));
    Ok(())
}
