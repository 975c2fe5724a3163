//! A queue in which parties take turns, however much each has waiting.

use std::collections::VecDeque;

/// Each party `K` has a line `L` of its own, which may be another fair queue.
#[derive(Debug)]
pub struct FairQueue<K, L>(VecDeque<(K, L)>);

impl<K, L> Default for FairQueue<K, L> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<K: PartialEq, L: Default> FairQueue<K, L> {
    /// The party's line. One that had nothing waiting at its last turn goes first.
    pub fn line(&mut self, party: K) -> &mut L {
        let at = self.0.iter().position(|(each, _)| *each == party);
        if at.is_none() {
            self.0.push_front((party, L::default()));
        }
        &mut self.0[at.unwrap_or(0)].1
    }

    /// Has `take` serve the next party that has something waiting.
    pub fn serve<T>(&mut self, mut take: impl FnMut(&mut L) -> Option<T>) -> Option<T> {
        while let Some((party, mut line)) = self.0.pop_front() {
            if let Some(item) = take(&mut line) {
                // It keeps its place even with an empty line, or it could go first again at once.
                self.0.push_back((party, line));
                return Some(item);
            }
        }
        None
    }

    pub fn lines(&mut self) -> impl Iterator<Item = &mut L> {
        self.0.iter_mut().map(|(_, line)| line)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const PARTIES: usize = 4;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        /// A step is an arrival for a party, or a turn.
        #[test]
        fn nobody_is_served_twice_while_another_waits(steps in prop::collection::vec(prop::option::of(0..PARTIES), 0..300)) {
            let mut queue = FairQueue::<usize, VecDeque<(usize, usize)>>::default();
            let (mut arrived, mut served) = ([0; PARTIES], [0; PARTIES]);
            // For each party, who has been served since it last was, or began to wait.
            let mut passed: [Vec<usize>; PARTIES] = Default::default();
            for step in steps {
                if let Some(party) = step {
                    queue.line(party).push_back((party, arrived[party]));
                    arrived[party] += 1;
                    continue;
                }
                let Some((party, number)) = queue.serve(VecDeque::pop_front) else {
                    prop_assert_eq!(arrived, served);
                    continue;
                };
                prop_assert_eq!(number, served[party]);
                served[party] += 1;
                passed[party].clear();
                for other in (0..PARTIES).filter(|it| *it != party && served[*it] < arrived[*it]) {
                    prop_assert!(!passed[other].contains(&party));
                    passed[other].push(party);
                }
            }
        }
    }
}
