//! The entries of the ledger, and the comparison.

use std::collections::HashSet;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Forward,
    Script,
}

/// What the sink has had from one run.
struct Run {
    hook: Hook,
    id: u64,
    is_replay: bool,
    /// By step. A forward has only the first.
    arrivals: [u16; 3],
}

#[derive(Default)]
struct Order {
    /// The hooks that owe it a run, once it is acknowledged.
    owed: &'static [Hook],
    runs: Vec<Run>,
}

#[derive(Default)]
pub struct Books(Vec<Order>);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub acknowledged: u64,
    /// Orders with no intact forward, or whose script stopped short and did not say `outcome_unknown`.
    pub lost: Vec<u64>,
    /// First runs that the database lacks, whether or not they were delivered. Retention removes runs too.
    pub not_stored: u64,
    pub second_first_runs: u64,
    pub repeated_writes: u64,
    pub repeated_forwards: u64,
    pub outcome_unknown: u64,
    /// Replays that the sink has seen.
    pub replays: u64,
}

impl Books {
    fn order(&mut self, order: u64) -> &mut Order {
        let index = order as usize;
        if self.0.len() <= index {
            self.0.resize_with(index + 1, Order::default);
        }
        &mut self.0[index]
    }

    pub fn acknowledge(&mut self, order: u64, has_script: bool) {
        self.order(order).owed = match has_script {
            true => &[Hook::Forward, Hook::Script],
            false => &[Hook::Forward],
        };
    }

    pub fn forwarded(&mut self, order: u64, run: &str, origin: &str) {
        self.arrivals(Hook::Forward, order, run, origin)[0] += 1;
    }

    pub fn written(&mut self, order: u64, run: &str, origin: &str, step: usize) {
        self.arrivals(Hook::Script, order, run, origin)[step] += 1;
    }

    fn arrivals(&mut self, hook: Hook, order: u64, run: &str, origin: &str) -> &mut [u16; 3] {
        let mut hasher = DefaultHasher::new();
        run.hash(&mut hasher);
        let (id, runs) = (hasher.finish(), &mut self.order(order).runs);
        let known = runs.iter().position(|it| (it.hook, it.id) == (hook, id));
        let index = known.unwrap_or_else(|| {
            runs.push(Run {
                hook,
                id,
                is_replay: origin == "replayed",
                arrivals: [0; 3],
            });
            runs.len() - 1
        });
        &mut runs[index].arrivals
    }

    /// `unknown` has the orders whose script ended `outcome_unknown`, and `stored` the server's own count of each
    /// hook's first runs, which shows a second one even if it sent nothing.
    pub fn report(&self, unknown: &HashSet<u64>, stored: &[(Hook, u64)]) -> Report {
        let mut report = Report {
            outcome_unknown: unknown.len() as u64,
            ..Report::default()
        };
        for (number, order) in (0..).zip(&self.0) {
            let firsts = |hook| {
                let runs = order.runs.iter();
                runs.filter(move |run| run.hook == hook && !run.is_replay)
            };
            let is_done = |hook: &Hook| match hook {
                Hook::Forward => firsts(*hook).next().is_some(),
                Hook::Script => {
                    unknown.contains(&number) || firsts(*hook).any(|it| !it.arrivals.contains(&0))
                }
            };
            report.acknowledged += u64::from(!order.owed.is_empty());
            if !order.owed.iter().all(is_done) {
                report.lost.push(number);
            }
            for hook in [Hook::Forward, Hook::Script] {
                report.second_first_runs += firsts(hook).skip(1).count() as u64;
            }
            for run in &order.runs {
                let repeats = run.arrivals.map(|it| u64::from(it.saturating_sub(1)));
                *match run.hook {
                    Hook::Forward => &mut report.repeated_forwards,
                    Hook::Script => &mut report.repeated_writes,
                } += repeats.iter().sum::<u64>();
                report.replays += u64::from(run.is_replay);
            }
        }
        let mut surplus = 0;
        for (hook, count) in stored {
            let owed = self.0.iter().filter(|it| it.owed.contains(hook)).count() as u64;
            surplus += count.saturating_sub(owed);
            report.not_stored += owed.saturating_sub(*count);
        }
        report.second_first_runs = report.second_first_runs.max(surplus);
        report
    }
}

impl Report {
    pub fn is_kept(&self) -> bool {
        self.lost.is_empty() && self.second_first_runs == 0 && self.repeated_writes == 0
    }

    /// Fails if a promise was broken.
    #[track_caller]
    pub fn assert_kept(&self) {
        let some = &self.lost[..self.lost.len().min(20)];
        assert!(self.is_kept(), "{self}; lost orders: {some:?}");
        assert!(self.acknowledged > 0, "nothing was acknowledged");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} acknowledged, {} lost, {} second first runs, {} script writes repeated, {} forwards repeated, \
             {} runs left outcome_unknown",
            self.acknowledged,
            self.lost.len(),
            self.second_first_runs,
            self.repeated_writes,
            self.repeated_forwards,
            self.outcome_unknown,
        )
    }
}
