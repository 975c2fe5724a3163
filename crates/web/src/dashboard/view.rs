//! Who is looking at a page, from where, and what its frame shows. Every template has one, as `view`.

use std::borrow::Borrow;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use askama::Template;
use askama::filters::Safe;
use axum::extract::FromRequestParts;
use axum::response::Html;
use http::request::Parts;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rehook_engine::{Access, Caller, Engine};
use rehook_model::api::{AlertState, Hook, Paging, Role};
use rehook_model::plan::Plan;
use rehook_model::{Edge, Problem, Time};

use super::words;
use crate::cookies;
use crate::extract::Query;
use crate::problem::Refusal;

const HOOKS_IN_FRAME: usize = 8;
const ROWS_IN_A_PAGE: usize = 50;

pub(crate) type Screen = Result<Html<String>, Refusal>;

pub(crate) fn render(template: impl Template) -> Screen {
    let failed = |error: askama::Error| Problem::new(500, "internal_error", error.to_string());
    Ok(Html(template.render().map_err(failed)?))
}

pub(crate) fn first_page<Id>(limit: usize) -> Paging<Id> {
    Paging {
        limit,
        before: None,
    }
}

#[derive(Clone)]
pub(crate) struct View(Arc<Frame>);

pub(crate) struct Frame {
    pub engine: Engine,
    pub caller: Caller,
    pub plan: Plan,
    pub zone: TimeZone,
    pub now: Time,
    pub path: String,
    /// The query's parameters without the empty ones, which a form sends for fields left alone.
    pub query: Vec<(String, String)>,
    pub theme: &'static str,
    /// The token that the page's scripts send beside the cookie, which another site cannot know.
    pub pass: String,
    pub workspaces: Vec<String>,
    pub hooks: Vec<String>,
    pub open_alerts: usize,
}

impl Deref for View {
    type Target = Frame;

    fn deref(&self) -> &Frame {
        &self.0
    }
}

impl<S: Sync> FromRequestParts<S> for View {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let view = parts.extensions.get().cloned();
        Ok(view.ok_or_else(|| Problem::new(401, "unauthorized", "sign in first"))?)
    }
}

impl View {
    pub(super) async fn of(
        engine: &Engine,
        caller: Caller,
        pass: String,
        request: &Parts,
    ) -> Result<Self, Refusal> {
        let workspaces = engine.workspaces(&caller);
        let hooks = engine.hooks(&caller);
        let (workspaces, hooks, alerts) = tokio::try_join!(
            workspaces.list(),
            hooks.names(HOOKS_IN_FRAME),
            engine.alerts(&caller, Some(AlertState::Open), first_page(99)),
        )?;
        let own = (workspaces.items.iter()).find(|it| it.name == caller.workspace_name());
        let own = own.ok_or_else(|| Problem::not_found("such workspace"))?;
        let zone = cookies::get(&request.headers, "rehook_zone");
        let Query(mut query) = Query::of(&request.uri);
        query.retain(|(_, value)| !value.trim().is_empty());
        Ok(Self(Arc::new(Frame {
            plan: own.plan,
            zone: (zone.and_then(|name| TimeZone::get(&name).ok())).unwrap_or(TimeZone::UTC),
            now: engine.now(),
            path: request.uri.path().to_owned(),
            query,
            theme: cookies::theme(&request.headers),
            pass,
            workspaces: workspaces.items.into_iter().map(|it| it.name).collect(),
            hooks,
            open_alerts: alerts.items.len(),
            engine: engine.clone(),
            caller,
        })))
    }

    pub fn is_operator(&self) -> bool {
        self.caller.role() >= Role::Operator
    }

    pub fn is_admin(&self) -> bool {
        self.caller.role() >= Role::Admin
    }

    pub fn can_edit(&self, hook: &Hook) -> bool {
        self.is_admin() && !hook.from_files
    }

    /// Requires the role of an API route, for a page that does what that route does.
    pub fn require(&self, method: &str, api_route: &str) -> Result<(), Problem> {
        let needed = Access::needed_for(method, api_route);
        self.caller.require(needed, "this")
    }

    /// Names the role, and the workspace too if nothing else on the page names it.
    pub fn role_label(&self) -> String {
        let role = words::label(self.caller.role().as_str());
        match self.caller.workspace_name() {
            name if name == "default" || self.workspaces.len() > 1 => role,
            name => format!("{role} of {name}"),
        }
    }

    pub fn is_under(&self, path: &str) -> bool {
        let rest = self.path.strip_prefix(path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Returns a parameter of the address, or an empty string if it is absent.
    pub fn param(&self, name: &str) -> &str {
        let found = self.query.iter().find(|(each, _)| each == name);
        found.map_or("", |(_, value)| value)
    }

    /// Returns the address's parameters, with `from` and `to` read in the viewer's zone.
    pub fn params(&self) -> Result<Query, Problem> {
        let mut pairs = self.query.clone();
        for (name, value) in &mut pairs {
            let edge = match name.as_str() {
                "from" => Edge::From,
                "to" => Edge::To,
                _ => continue,
            };
            *value = Time::parse_typed(value, edge, &self.zone, self.now)
                .map_err(|cause| Problem::invalid(format!("{name}: {cause}")))?
                .to_string();
        }
        Ok(Query(pairs))
    }

    /// Returns the page of a list that the address asks for, and the address's other parameters.
    pub fn paging<Id: FromStr<Err = String>>(&self) -> Result<(Paging<Id>, Query), Problem> {
        let mut query = self.params()?;
        let page = Paging {
            limit: ROWS_IN_A_PAGE,
            before: query.take("cursor")?,
        };
        Ok((page, query))
    }

    /// Returns the page that the address asks for, and refuses any other parameter.
    pub fn only_paging<Id: FromStr<Err = String>>(&self) -> Result<Paging<Id>, Problem> {
        let (page, rest) = self.paging()?;
        rest.finish()?;
        Ok(page)
    }

    /// Returns this address at its first page, with one parameter changed. An empty value removes it.
    pub fn here_with(&self, name: &str, value: impl ToString) -> String {
        let others = (self.query.iter()).filter(|(each, _)| each != name && each != "cursor");
        let changed = (name.to_owned(), value.to_string());
        address(&self.path, others.cloned().chain([changed]))
    }

    pub fn local(&self, at: impl Borrow<Time>) -> DateTime {
        self.zone.to_datetime(at.borrow().timestamp())
    }

    /// Formats a time as the value of a `datetime-local` field.
    pub fn field_value(&self, at: impl Borrow<Time>) -> String {
        self.local(at).strftime("%Y-%m-%dT%H:%M:%S").to_string()
    }

    /// Formats a time as `Jan 2, 09:41:07`, with the year if it is not the current one.
    pub fn time(&self, at: impl Borrow<Time>) -> Safe<String> {
        let at = *at.borrow();
        let shown = match self.local(at).year() == self.local(self.now).year() {
            true => "%b %-d, %H:%M:%S",
            false => "%b %-d %Y, %H:%M",
        };
        self.time_element(at, self.local(at).strftime(shown))
    }

    /// Formats a time as `3 min ago`, or `in 3 min`.
    pub fn ago(&self, at: impl Borrow<Time>) -> Safe<String> {
        let at = *at.borrow();
        let span = match at.ms().abs_diff(self.now.ms()) / 1_000 {
            seconds @ ..60 => format!("{seconds} s"),
            seconds @ ..3_600 => format!("{} min", seconds / 60),
            seconds @ ..172_800 => format!("{} h", seconds / 3_600),
            seconds => format!("{} days", seconds / 86_400),
        };
        match at > self.now {
            true => self.time_element(at, format_args!("in {span}")),
            false => self.time_element(at, format_args!("{span} ago")),
        }
    }

    /// The markup needs no escaping, because nothing in it comes from a user.
    fn time_element(&self, at: Time, text: impl std::fmt::Display) -> Safe<String> {
        let zoned = at.timestamp().to_zoned_datetime(self.zone.clone());
        let whole = zoned.strftime("%Y-%m-%d %H:%M:%S%.3f %Z");
        let element = format!(r#"<time datetime="{at}" title="{whole}">{text}</time>"#);
        Safe(element)
    }
}

/// Returns `path`, with those of `pairs` that have a value as its query.
pub(crate) fn address<N: AsRef<str>, V: AsRef<str>>(
    path: &str,
    pairs: impl IntoIterator<Item = (N, V)>,
) -> String {
    let pairs = (pairs.into_iter()).filter(|(_, value)| !value.as_ref().is_empty());
    let mut query = form_urlencoded::Serializer::new(String::new());
    match query.extend_pairs(pairs).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}
