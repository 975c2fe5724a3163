//! The Tester's form, and the result of one test.

use askama::Template;
use rehook_engine::Error;
use rehook_model::api::{Event, Hook, RehearsedRun, Run, TestRequest};
use rehook_wording::prelude::*;

use super::latest_runs;
use crate::dashboard::payload::Payload;
use crate::dashboard::{Screen, View, render, words};
use crate::extract::{Input, Path};
use crate::problem::Refusal;

const RECENT_RUNS: usize = 10;
/// A textarea with more bytes than this is too slow to type in.
const MOST_EDITABLE_BYTES: u64 = 1_000_000;

enum Data {
    Editable(String),
    /// A payload that can be tested only as it is stored.
    Fixed(Payload),
}

#[derive(Template)]
#[template(path = "hooks/tester.html")]
struct Tester {
    view: View,
    hook: Hook,
    recent: Vec<Run>,
    event: Option<Event>,
    /// Why the event that the address names is not loaded.
    load_error: Option<String>,
    data: Data,
}

impl Tester {
    /// Returns the event's type, or else one that the hook is likely to get.
    fn event_type(&self) -> &str {
        let stored = self.event.as_ref().map(|it| &it.event_type);
        let latest = self.recent.first().map(|it| &it.event_type);
        let topic = self.hook.topics.iter().find(|it| !it.contains('*'));
        stored.or(topic).or(latest).map_or("", String::as_str)
    }

    fn account(&self) -> &str {
        let stored = self.event.as_ref().and_then(|it| it.account.as_deref());
        stored.unwrap_or_default()
    }
}

async fn data_of(view: &View, event: &Event) -> Result<Data, Refusal> {
    if event.size <= MOST_EDITABLE_BYTES && !event.erased && !event.expired {
        let id = event.id.to_string();
        let (_, body) = view.engine.events(&view.caller).body(&id).await?;
        if let Some(json) = str::from_utf8(&body).ok().filter(|it| words::is_json(it)) {
            return Ok(Data::Editable(words::pretty_start(json)));
        }
    }
    Ok(Data::Fixed(Payload::load(view, event.id).await?))
}

pub(super) async fn show(view: View, Path(name): Path<String>) -> Screen {
    let hook = view.engine.hooks(&view.caller).get(&name).await?;
    let (event, load_error) = match view.param("eventId").trim() {
        "" => (None, None),
        id => match view.engine.events(&view.caller).get(id).await {
            Ok(event) => (Some(event), None),
            Err(Error::Problem(problem)) => (None, Some(words::sentence(&problem.detail))),
            Err(error) => return Err(error.into()),
        },
    };
    let data = match &event {
        Some(event) => data_of(&view, event).await?,
        None => Data::Editable("{}".to_owned()),
    };
    let recent = latest_runs(&view, &hook, RECENT_RUNS).await?;
    render(Tester {
        view,
        hook,
        recent,
        event,
        load_error,
        data,
    })
}

#[derive(Template)]
#[template(path = "hooks/tested.html")]
struct Tested {
    view: View,
    run: RehearsedRun,
    live: bool,
    live_reads: bool,
    is_draft: bool,
    /// The line at which the hook threw, if that line is in the draft.
    line: Option<u32>,
}

pub(super) async fn run(
    view: View,
    Path(name): Path<String>,
    Input(request): Input<TestRequest>,
) -> Screen {
    view.require("POST", "/api/hooks/{hook}/test")?;
    let live = request.live;
    let live_reads = request.live_reads;
    let is_draft = request.code.is_some();
    let script = view.engine.hooks(&view.caller).any(&name).await?.script;
    let dry_runs = view.engine.dry_runs(&view.caller);
    let run = dry_runs.test(&name, request).await?;
    let location = run.error.as_ref().and_then(|error| error.location.as_ref());
    let location = location.filter(|it| is_draft && Some(&it.file) == script.as_ref());
    let line = location.map(|it| it.line);
    render(Tested {
        view,
        run,
        live,
        live_reads,
        is_draft,
        line,
    })
}
