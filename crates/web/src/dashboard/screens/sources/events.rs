//! What a source has accepted, and what it has refused.

use askama::Template;
use rehook_model::Filter;
use rehook_model::api::{Event, EventFilter, Page, Quarantine, Quarantined, Run, Searched, Source};

use crate::dashboard::payload::Payload;
use crate::dashboard::{Screen, View, first_page, render, words};
use crate::extract::Path;

#[derive(Template)]
#[template(path = "sources/events.html")]
struct List {
    view: View,
    source: Source,
    filter: EventFilter,
    events: Searched<Event>,
}

impl List {
    fn is_filtered(&self) -> bool {
        self.view.query.iter().any(|(name, _)| name != "cursor")
    }
}

pub(super) async fn list(view: View, Path(name): Path<String>) -> Screen {
    let (page, mut query) = view.paging()?;
    let filter = EventFilter {
        source: Some(name.clone()),
        event_type: query.take("type")?,
        account: query.take("account")?,
        resource_id: query.take("resourceId")?,
        from: query.take("from")?,
        to: query.take("to")?,
    };
    query.finish()?;
    let sources = view.engine.sources(&view.caller);
    let events = view.engine.events(&view.caller);
    let found = events.search(filter.clone(), page);
    let (source, events) = tokio::try_join!(sources.get(&name), found)?;
    render(List {
        view,
        source,
        filter,
        events,
    })
}

#[derive(Template)]
#[template(path = "sources/event.html")]
struct One {
    view: View,
    event: Event,
    payload: Payload,
    runs: Page<Run>,
}

pub(super) async fn show(view: View, Path(id): Path<String>) -> Screen {
    let event = view.engine.events(&view.caller).get(&id).await?;
    let filter = Filter {
        event_id: Some(event.id.to_string()),
        ..Filter::default()
    };
    let runs = view.engine.runs(&view.caller);
    let runs = runs.list(None, filter, first_page(20)).await?;
    let payload = Payload::load(&view, event.id).await?;
    render(One {
        view,
        event,
        payload,
        runs,
    })
}

#[derive(Template)]
#[template(path = "sources/quarantine.html")]
struct Refused {
    view: View,
    source: Source,
    quarantine: Quarantine,
}

impl Refused {
    /// Picks one delivery for each code, because the reasons are long, and most deliveries share one.
    fn one_of_each_code(&self) -> Vec<&Quarantined> {
        let mut all: Vec<_> = self.quarantine.items.iter().collect();
        all.sort_by_key(|it| &it.code);
        all.dedup_by_key(|it| &it.code);
        all
    }
}

pub(super) async fn quarantine(view: View, Path(name): Path<String>) -> Screen {
    let page = view.only_paging()?;
    let sources = view.engine.sources(&view.caller);
    let refused = view.engine.quarantine(&view.caller, &name, page);
    let (source, quarantine) = tokio::try_join!(sources.get(&name), refused)?;
    render(Refused {
        view,
        source,
        quarantine,
    })
}
