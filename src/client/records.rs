//! Runs and events: from the server, or straight from the database when it is stopped.

use std::fmt::Display;

use bytes::Bytes;
use rehook_engine::{Archive, Database};
use rehook_model::api::{Event, EventFilter, Page, Paging, Run};
use rehook_model::{EventId, Filter, Problem, RunId};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::discovery::Found;
use super::{Answer, Client, Query, query};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::folder::settings::{ServerOptions, Settings};

pub enum Records {
    Served(Client),
    Stored(Archive),
}

impl Records {
    pub async fn open(context: &Context) -> Result<Self> {
        if let Some(server) = Found::find(context).await? {
            return Ok(Self::Served(server.sign_in(context)?));
        }
        let folder = &context.folder;
        let settings = Settings::resolve(folder, &folder.manifest()?, ServerOptions::default())?;
        if matches!(&settings.database, Database::Sqlite(file) if !file.exists()) {
            let serve = context.command(["serve"]);
            return Err(format!("the folder has no database yet; start it with `{serve}`").into());
        }
        let archive = Archive::open(settings.database, context.other_workspace());
        Ok(Self::Stored(archive.await?))
    }

    pub async fn run(&self, id: RunId) -> Result<Answer<Run>> {
        let id = id.to_string();
        match self {
            Self::Served(client) => client.get(&["runs", &id]).await,
            Self::Stored(archive) => stored(archive.run(&id).await),
        }
    }

    pub async fn runs(
        &self,
        hook: Option<String>,
        filter: Filter,
        paging: Paging<RunId>,
    ) -> Result<Answer<Page<Run>>> {
        match self {
            Self::Served(client) => {
                let pairs = [query([("hook", hook)]), filter.to_pairs()];
                full_page(client, "runs", pairs.concat(), paging).await
            }
            Self::Stored(archive) => stored(archive.runs(hook, filter, paging).await),
        }
    }

    /// Lists every run of an event, oldest first.
    pub async fn runs_of(&self, event: EventId, hook: Option<&str>) -> Result<Vec<Run>> {
        let filter = Filter {
            event_id: Some(event.to_string()),
            ..Filter::default()
        };
        let mut runs = Vec::<Run>::new();
        loop {
            let paging = Paging {
                limit: 1_000,
                before: runs.last().map(|run| run.id),
            };
            let page = self.runs(hook.map(str::to_owned), filter.clone(), paging);
            let page = page.await?.value;
            runs.extend(page.items);
            if page.next_cursor.is_none() {
                runs.reverse();
                return Ok(runs);
            }
        }
    }

    /// Finds an event by its id, or by its provider's id for it.
    pub async fn event(&self, id: &str) -> Result<Answer<Event>> {
        match self {
            Self::Served(client) => client.get(&["events", id]).await,
            Self::Stored(archive) => stored(archive.event(id).await),
        }
    }

    pub async fn events(
        &self,
        filter: EventFilter,
        paging: Paging<EventId>,
    ) -> Result<Answer<Page<Event>>> {
        match self {
            Self::Served(client) => {
                let pairs = query([
                    ("source", filter.source),
                    ("type", filter.event_type),
                    ("account", filter.account),
                    ("resourceId", filter.resource_id),
                    ("from", filter.from.map(|time| time.to_string())),
                    ("to", filter.to.map(|time| time.to_string())),
                ]);
                full_page(client, "events", pairs, paging).await
            }
            Self::Stored(archive) => stored(archive.events(filter, paging).await),
        }
    }

    pub async fn body(&self, event: EventId) -> Result<Bytes> {
        let id = event.to_string();
        match self {
            Self::Served(client) => client.event_body(&id).await,
            Self::Stored(archive) => archive.body(&id).await.map_err(refused),
        }
    }
}

pub fn page_query<Id: Display>(paging: Paging<Id>) -> Query {
    query([
        ("limit", Some(paging.limit.to_string())),
        ("cursor", paging.before.map(|id| id.to_string())),
    ])
}

/// The server examines only so many records for one request, so this asks until the page is full or the list ends.
async fn full_page<T: Serialize + DeserializeOwned>(
    client: &Client,
    list: &str,
    filter: Query,
    paging: Paging<impl Display>,
) -> Result<Answer<Page<T>>> {
    let ask = async |part: Query| {
        let pairs = [&filter[..], &part].concat();
        client.list::<Page<T>>(&[list], &pairs).await
    };
    let wanted = paging.limit;
    let is_short = |page: &Page<T>| page.items.len() < wanted && page.next_cursor.is_some();
    let first = ask(page_query(paging)).await?;
    if !is_short(&first.value) {
        return Ok(first);
    }
    let mut page = first.value;
    while is_short(&page) {
        let limit = wanted - page.items.len();
        let before = page.next_cursor.take();
        let more = ask(page_query(Paging { limit, before })).await?.value;
        page.items.extend(more.items);
        page.next_cursor = more.next_cursor;
    }
    Answer::of(page)
}

/// Turns a result from the database into what the API would have answered.
fn stored<T: Serialize>(result: std::result::Result<T, rehook_engine::Error>) -> Result<Answer<T>> {
    Answer::of(result.map_err(refused)?)
}

fn refused(error: rehook_engine::Error) -> Failure {
    match Answer::of(Problem::from(error)) {
        Ok(Answer { value, json }) => Failure::Refused {
            problem: value,
            json,
        },
        Err(failure) => failure,
    }
}
