//! Random scripts.

use rand::RngExt;
use rand::rngs::StdRng;
use rehook_model::script::Stream;

#[derive(Debug, Clone)]
pub enum Node {
    Read,
    Write(Write),
    Draw(Stream),
    Sleep,
    Step(u32, Vec<Node>),
    /// `Promise.all`: the first failure ends the wait, and the other branches carry on.
    All(Vec<Vec<Node>>),
    Catch(Vec<Node>),
    /// `try { … } finally { … }`, which lets a write come between a failure and the end of the script.
    Finally(Vec<Node>, Vec<Node>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Write {
    /// Its place in the script. All the writes of [`IDENTICAL`] have one body.
    pub site: u32,
    pub target: u32,
    pub repeatable: bool,
    /// Its body holds all that the script has seen so far, and the order in which it saw it.
    pub varies: bool,
}

pub const IDENTICAL: Write = Write {
    site: 0,
    target: 0,
    repeatable: false,
    varies: false,
};

#[derive(Debug)]
pub struct Script {
    pub body: Vec<Node>,
    pub writes: Vec<Write>,
    /// Steps match by name and occurrence, so those that share a name must come in the same order
    /// each time. `finally` can change that order: a script has the one or the other.
    shares_names: bool,
}

impl Script {
    pub fn random(rng: &mut StdRng) -> Self {
        let mut script = Self {
            body: Vec::new(),
            writes: Vec::new(),
            shares_names: rng.random(),
        };
        script.body = (0..rng.random_range(2..6))
            .map(|_| script.node(rng, 0))
            .collect();
        script
    }

    fn block(&mut self, rng: &mut StdRng, depth: u32) -> Vec<Node> {
        (0..rng.random_range(1..4))
            .map(|_| self.node(rng, depth + 1))
            .collect()
    }

    fn node(&mut self, rng: &mut StdRng, depth: u32) -> Node {
        let kinds = if depth < 3 { 30 - 3 * depth } else { 16 };
        match rng.random_range(0..kinds) {
            0..3 => Node::Read,
            3..12 => Node::Write(self.write(rng)),
            12..14 => Node::Draw(Stream::Clock),
            14 => Node::Draw(Stream::Crypto),
            15 => Node::Sleep,
            16 | 17 if !self.shares_names => {
                Node::Finally(self.block(rng, depth), self.block(rng, depth))
            }
            kind if kind % 3 == 0 => Node::Catch(self.block(rng, depth)),
            kind if kind % 3 == 1 => Node::All(
                (0..rng.random_range(2..4))
                    .map(|_| self.block(rng, depth))
                    .collect(),
            ),
            _ if self.shares_names => Node::Step(rng.random_range(1..3), self.block(rng, depth)),
            _ => Node::Step(rng.random(), self.block(rng, depth)),
        }
    }

    fn write(&mut self, rng: &mut StdRng) -> Write {
        let site = self.writes.len() as u32 + 1;
        let write = match rng.random_bool(0.2) {
            true => IDENTICAL,
            false => Write {
                site,
                target: if rng.random_bool(0.5) { 0 } else { site },
                repeatable: rng.random_bool(0.25),
                varies: rng.random_bool(0.8),
            },
        };
        self.writes.push(write);
        write
    }

    pub fn count(&self, test: impl Fn(&Write) -> bool) -> usize {
        self.writes.iter().filter(|write| test(write)).count()
    }
}
