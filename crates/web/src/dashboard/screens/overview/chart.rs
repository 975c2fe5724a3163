//! One figure over time, as bars that each lead to their runs.

use askama::Template;
use askama::filters::HtmlSafe;
use rehook_model::Time;
use rehook_model::api::{Interval, Range, Stats};

use crate::dashboard::{View, address, words};

/// The least height of a bar, in hundredths of the chart's, so that one failure among thousands can still be seen.
const LOWEST_BAR: f64 = 1.5;
/// The least value at the top of the chart, so that a single event does not look like a peak.
const LOWEST_TOP: u64 = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Figure {
    Events,
    Failures,
    Latency,
}

impl Figure {
    pub const ALL: [Self; 3] = [Self::Events, Self::Failures, Self::Latency];

    fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Failures => "failures",
            Self::Latency => "latency",
        }
    }

    /// Returns the values of the bar and of the paler one behind it, or `None` if there is nothing to draw.
    fn values(self, of: &Interval) -> Option<(u64, u64)> {
        match self {
            Self::Events => (of.events > 0).then_some((of.events, 0)),
            Self::Failures => (of.failures > 0).then_some((of.failures, 0)),
            Self::Latency => of.p50_ms.zip(of.p99_ms),
        }
    }

    fn in_words(self, of: &Interval, (front, behind): (u64, u64)) -> String {
        match self {
            Self::Events => words::count(front, "event"),
            Self::Failures => {
                let runs = words::count(of.runs, "run");
                format!("{} of {runs} failed", words::number(front))
            }
            Self::Latency => {
                let [p50, p99] = [front, behind].map(words::duration);
                format!("p50 {p50}, p99 {p99}")
            }
        }
    }

    fn runs_address(self, of: &Interval) -> String {
        let status = match self {
            Self::Failures => "failed,scheduled_retry",
            _ => "",
        };
        let from = of.from.to_string();
        let to = of.to.to_string();
        address("/runs", [("status", status), ("from", &from), ("to", &to)])
    }
}

struct Bar {
    column: usize,
    at: Time,
    label: String,
    href: String,
    front: f64,
    behind: f64,
}

#[derive(Template)]
#[template(path = "overview/chart.html")]
pub(super) struct Chart {
    figure: Figure,
    total: Interval,
    columns: usize,
    bars: Vec<Bar>,
    /// The value at the top, in words.
    top: String,
    /// The times at the left and in the middle.
    ticks: Vec<String>,
}

impl HtmlSafe for Chart {}

/// Returns the least round number that is no lower than `value`.
fn round_up(value: u64) -> u64 {
    let unit = 10u64.pow(value.max(1).ilog10());
    let mut round = [1, 2, 3, 4, 6, 8].into_iter().map(|step| step * unit);
    round.find(|it| *it >= value).unwrap_or(unit * 10)
}

impl Chart {
    pub fn new(view: &View, stats: &Stats, figure: Figure) -> Self {
        let (count, length) = stats.range.intervals();
        let (for_tick, for_bar) = match stats.range {
            Range::Hour => ("%H:%M", "%H:%M"),
            Range::Day => ("%a %H:%M", "%a %H:%M"),
            Range::Week | Range::Month => ("%b %-d", "%b %-d, %H:%M"),
        };
        let local = |at: Time, form| view.local(at).strftime(form).to_string();
        let drawn = || {
            let all = stats.intervals.iter().enumerate();
            all.filter_map(|(column, it)| Some((column, it, figure.values(it)?)))
        };
        let highest = drawn().map(|(.., (front, behind))| front.max(behind)).max();
        let top = round_up(highest.unwrap_or(0).max(LOWEST_TOP));
        let height = |value| match value {
            0 => 0.0,
            _ => (value as f64 / top as f64 * 100.0).max(LOWEST_BAR),
        };
        let bars = drawn().map(|(column, it, values)| {
            let from = local(it.from, for_bar);
            let to = local(it.from + length, "%H:%M");
            Bar {
                column,
                at: it.from,
                label: format!("{from} to {to}: {}", figure.in_words(it, values)),
                href: figure.runs_address(it),
                front: height(values.0),
                behind: height(values.1),
            }
        });
        let ticks =
            [0, count / 2].map(|column| local(stats.total.from + length * column, for_tick));
        Self {
            figure,
            total: stats.total.clone(),
            columns: stats.intervals.len(),
            bars: bars.collect(),
            top: match figure {
                Figure::Latency => words::duration(top),
                _ => words::number(top),
            },
            ticks: ticks.into(),
        }
    }

    fn share_failed(&self) -> String {
        match self.total.failures as f64 / self.total.runs as f64 * 100.0 {
            ..0.1 => "under 0.1%".to_owned(),
            share => format!("{share:.1}%").replace(".0%", "%"),
        }
    }
}
