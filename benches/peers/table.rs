//! Medians, as Markdown.

use crate::measure::Figures;
use crate::systems::{Contender, Peer};
use crate::workload::Workload;

/// Each contender's rounds, in the order in which they ran.
#[derive(Default)]
pub struct Table(Vec<(Contender, Vec<Figures>)>);

fn median(rounds: &[Figures], figure: impl Fn(&Figures) -> f64) -> f64 {
    let mut values = Vec::from_iter(rounds.iter().map(figure));
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// Rounded, with commas. Nothing that is measured here can be 0, so that stands for no figure.
fn whole(number: f64) -> String {
    match number.round() as u64 {
        0 => "–".to_owned(),
        number => indicatif::HumanCount(number).to_string(),
    }
}

fn row(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", Vec::from_iter(cells).join(" | "));
}

fn head(names: Vec<String>) {
    let rule = "|---".repeat(names.len());
    row(names);
    println!("{rule}|");
}

impl Table {
    pub fn add(&mut self, contender: Contender, figures: Figures) {
        match self.0.iter_mut().find(|(it, _)| *it == contender) {
            Some((_, rounds)) => rounds.push(figures),
            None => self.0.push((contender, vec![figures])),
        }
    }

    fn rate(&self, contender: Contender) -> f64 {
        let (_, rounds) = self.0.iter().find(|(it, _)| *it == contender).unwrap();
        median(rounds, |it| it.rate)
    }

    pub fn print(&self, workloads: &[Workload], peers: &[Peer]) {
        if !peers.is_empty() {
            self.print_ratios(workloads, peers);
            println!();
        }
        self.print_figures();
    }

    fn print_ratios(&self, workloads: &[Workload], peers: &[Peer]) {
        let names = ["Events a second (Rehook's ratio)", "Rehook"].map(String::from);
        let names = names.into_iter().chain(peers.iter().map(Peer::to_string));
        head(names.collect());
        for workload in workloads {
            let ours = self.rate(Contender::Rehook(*workload));
            let theirs = peers.iter().map(|peer| {
                let rate = self.rate(Contender::Peer(*peer, workload.task()));
                format!("{} ({:.2}×)", whole(rate), ours / rate)
            });
            row([workload.to_string(), whole(ours)]
                .into_iter()
                .chain(theirs));
        }
    }

    fn print_figures(&self) {
        let names = [
            "Task",
            "System",
            "Events a second",
            "p99 to acknowledge, ms",
            "Idle, MB",
            "Peak, MB",
            "Disk, bytes an event",
        ];
        head(names.map(String::from).into());
        for (contender, rounds) in &self.0 {
            let p99 = rounds[0].p99.map_or("–".to_owned(), |_| {
                let seconds = median(rounds, |it| it.p99.unwrap().as_secs_f64());
                format!("{:.1}", seconds * 1e3)
            });
            row([
                contender.task().to_string(),
                contender.to_string(),
                whole(median(rounds, |it| it.rate)),
                p99,
                whole(median(rounds, |it| it.idle_memory as f64 / 1e6)),
                whole(median(rounds, |it| it.peak_memory as f64 / 1e6)),
                whole(median(rounds, |it| it.disk_per_event as f64)),
            ]);
        }
    }
}
