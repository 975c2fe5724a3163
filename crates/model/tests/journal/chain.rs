//! The life of one chain: attempts, crashes, retries and replays that skip what is completed.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rehook_model::RunError;
use rehook_model::journal::{
    Begin, Consent, Execution, FailureKind, Journal, OnChange, Policy, Record,
};

use crate::pass::{NOW, Pass, Stop};
use crate::script::Script;
use crate::world::World;

/// The world fails nothing after this many attempts, so every chain must come to succeed.
const TROUBLED_ATTEMPTS: u32 = 5;
const POLICY: Policy = Policy {
    safe_to_rerun: false,
    on_change: OnChange::Stop,
    salt: 1,
};

pub struct Crash;

pub struct Chain<'a> {
    pub script: &'a Script,
    pub rng: StdRng,
    pub world: World,
    pub is_asleep: bool,
    disk: Vec<Record>,
    attempts: u32,
    points: u32,
    crash_at: Option<u32>,
}

impl<'a> Chain<'a> {
    /// Plays a chain to its end, and gives the number of points at which the server could have crashed.
    pub fn play(script: &'a Script, seed: u64, crash_at: Option<u32>) -> u32 {
        let mut chain = Self {
            script,
            rng: StdRng::seed_from_u64(seed),
            world: World::default(),
            is_asleep: false,
            disk: Vec::new(),
            attempts: 0,
            points: 0,
            crash_at,
        };
        let mut begin = Begin {
            run: 1,
            attempt: 1,
            version: 1,
            ..Begin::default()
        };
        let mut has_succeeded = false;
        while chain.attempts < 4 * TROUBLED_ATTEMPTS {
            let (stop, unknown) = chain.attempt(begin);
            chain.attempts += 1;
            let may_pass = match stop {
                Stop::Returned if has_succeeded => return chain.points,
                Stop::Returned => {
                    has_succeeded = true;
                    begin = chain.by_hand(begin, true, false);
                    continue;
                }
                Stop::Refused(error) if error.code != RunError::OUTCOME_UNKNOWN => {
                    assert!(
                        chain.world.has_cause_to_change,
                        "unchanged code met {}",
                        error.code
                    );
                    return chain.points;
                }
                Stop::Threw(failure) => failure.kind != FailureKind::Refused,
                _ => false,
            };
            assert!(
                !unknown || chain.world.has_unknown(),
                "no write's outcome is unknown"
            );
            begin = match chain.rng.random_range(0..4) {
                0 | 1 if may_pass && !unknown => Begin {
                    attempt: begin.attempt + 1,
                    consent: begin.consent.automatic(),
                    ..begin
                },
                choice => chain.by_hand(begin, choice == 3, unknown),
            };
        }
        panic!("the chain never succeeds, though nothing fails any more");
    }

    fn by_hand(&mut self, last: Begin, is_replay: bool, resend_unknown: bool) -> Begin {
        if resend_unknown {
            self.world.release_unknown();
        }
        let skip_completed = is_replay || last.consent.skip_completed;
        let consent = Consent {
            skip_completed,
            manual: true,
            allow_changed: false,
            resend_unknown,
        };
        match is_replay {
            true => Begin {
                run: last.run + 1,
                attempt: 1,
                consent,
                ..last
            },
            false => Begin {
                attempt: last.attempt + 1,
                consent,
                ..last
            },
        }
    }

    /// Gives how it ended, and whether that is with `outcome_unknown`.
    fn attempt(&mut self, begin: Begin) -> (Stop, bool) {
        let load = |disk: &[Record]| Execution::begin(Journal::fold(disk.to_vec()), begin, POLICY);
        let mut execution = load(&self.disk);
        loop {
            self.is_asleep = false;
            let played = Pass::play(self, &mut execution);
            match played.and_then(|stop| self.point().map(|()| stop)) {
                Err(Crash) => self.world.results_lost(),
                Ok(Stop::WorkerDied) => {
                    execution = execution.restart(NOW);
                    continue;
                }
                Ok(Stop::Suspended) => {
                    execution.record(Record::Suspended);
                    self.store(&mut execution);
                }
                Ok(stop) => {
                    self.store(&mut execution);
                    let may_pass = matches!(&stop, Stop::Threw(failure) if failure.kind != FailureKind::Refused);
                    return (stop, execution.unknown_write(!may_pass).is_some());
                }
            }
            execution = load(&self.disk);
        }
    }

    pub fn store(&mut self, execution: &mut Execution) {
        self.disk.append(&mut execution.take_records());
        self.world.results_stored();
    }

    /// A point at which the server may crash. Now and then it soon crashes again.
    pub fn point(&mut self) -> Result<(), Crash> {
        self.points += 1;
        if self.crash_at != Some(self.points) {
            return Ok(());
        }
        let gap = self.rng.random_range(1..8);
        self.crash_at = self.rng.random_bool(0.25).then_some(self.points + gap);
        Err(Crash)
    }

    pub fn worker_dies(&mut self) -> bool {
        self.attempts < TROUBLED_ATTEMPTS && self.rng.random_bool(0.005)
    }

    pub fn failure(&mut self) -> Option<FailureKind> {
        let kinds = [
            FailureKind::Refused,
            FailureKind::Unavailable,
            FailureKind::Unavailable,
            FailureKind::Unknown,
        ];
        let kind = kinds.get(self.rng.random_range(0..16)).copied();
        kind.filter(|_| self.attempts < TROUBLED_ATTEMPTS)
    }
}
