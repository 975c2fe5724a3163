//! The heap image: an exact record of a runtime's pinned blocks, in a fraction of their size.
//!
//! Runtimes with the same required globals differ in little but their addresses and hash seeds. So
//! they share one [`Pattern`], and each image lists only the words that the pattern gets wrong. The
//! pattern guesses which words are pointers, and a wrong guess only costs one correction.

use std::sync::Arc;

pub struct Image {
    pattern: Arc<Pattern>,
    /// There is one entry for each block.
    corrections: Vec<Corrections>,
}

struct Corrections {
    indexes: Box<[u32]>,
    words: Box<[usize]>,
}

pub struct Pattern(Vec<Block>);

struct Block {
    /// A pointer is stored as an offset in the block that it points into.
    words: Box<[usize]>,
    /// The index of each pointer in `words`, and the block that it points into.
    pointers: Box<[(u32, u32)]>,
}

impl Image {
    /// Records `blocks`. The image shares `pattern` if the sizes match, and otherwise makes its
    /// own.
    pub fn of(blocks: &[&mut [usize]], pattern: Option<Arc<Pattern>>) -> Self {
        let pattern = pattern.filter(|pattern| pattern.fits(blocks));
        let pattern = pattern.unwrap_or_else(|| Arc::new(Pattern::of(blocks)));
        let addresses = addresses(blocks);
        let mut guess = Vec::new();
        let mut indexes = Vec::new();
        let corrections = blocks.iter().zip(&pattern.0).map(|(actual, block)| {
            guess.resize(actual.len(), 0);
            block.write(&mut guess, &addresses);
            indexes.clear();
            indexes.extend((0..actual.len() as u32).filter(|&at| {
                let at = at as usize;
                guess[at] != actual[at]
            }));
            Corrections {
                indexes: indexes.as_slice().into(),
                words: indexes.iter().map(|&at| actual[at as usize]).collect(),
            }
        });
        Self {
            corrections: corrections.collect(),
            pattern,
        }
    }

    pub fn pattern(&self) -> &Arc<Pattern> {
        &self.pattern
    }

    /// `blocks` must be the ones that were recorded.
    pub fn restore(&self, blocks: &mut [&mut [usize]]) {
        let addresses = addresses(blocks);
        let recorded = self.pattern.0.iter().zip(&self.corrections);
        for (words, (block, corrections)) in blocks.iter_mut().zip(recorded) {
            let words = &mut **words;
            block.write(words, &addresses);
            for (&at, &word) in corrections.indexes.iter().zip(&corrections.words) {
                words[at as usize] = word;
            }
        }
    }
}

impl Pattern {
    fn of(blocks: &[&mut [usize]]) -> Self {
        let mut by_address: Vec<_> = addresses(blocks).into_iter().zip(0u32..).collect();
        by_address.sort_unstable();
        let lowest = by_address.first().map_or(0, |(start, _)| *start);
        let target = |word: usize| {
            if word < lowest {
                return None;
            }
            let after = by_address.partition_point(|(start, _)| *start <= word);
            let (start, block) = by_address[after - 1];
            let offset = word - start;
            (offset < size_of_val(blocks[block as usize])).then_some((block, offset))
        };

        let describe = |words: &&mut [usize]| {
            let mut words: Box<[usize]> = words[..].into();
            let pointers = words.iter_mut().zip(0..).filter_map(|(word, at)| {
                let (block, offset) = target(*word)?;
                *word = offset;
                Some((at, block))
            });
            let pointers = pointers.collect();
            Block { words, pointers }
        };
        Self(blocks.iter().map(describe).collect())
    }

    fn fits(&self, blocks: &[&mut [usize]]) -> bool {
        let sizes = self.0.iter().map(|block| block.words.len());
        sizes.eq(blocks.iter().map(|words| words.len()))
    }
}

impl Block {
    fn write(&self, words: &mut [usize], addresses: &[usize]) {
        words.copy_from_slice(&self.words);
        for &(at, block) in &self.pointers {
            words[at as usize] = self.words[at as usize] + addresses[block as usize];
        }
    }
}

fn addresses(blocks: &[&mut [usize]]) -> Vec<usize> {
    let address = |words: &&mut [usize]| words.as_ptr().addr();
    blocks.iter().map(address).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each word is a number, or else a pointer into one of the blocks.
    type Plan = Vec<Vec<(bool, usize)>>;

    fn build(plan: &Plan) -> Vec<Vec<usize>> {
        let mut blocks: Vec<_> = plan.iter().map(|words| vec![0; words.len()]).collect();
        let starts: Vec<_> = blocks.iter().map(|it| it.as_ptr().addr()).collect();
        let planned = plan.iter().flatten();
        for (word, &(is_pointer, n)) in blocks.iter_mut().flatten().zip(planned) {
            let pointer = starts[n % starts.len()] + n % 100;
            *word = if is_pointer { pointer } else { n };
        }
        blocks
    }

    fn views(blocks: &mut [Vec<usize>]) -> Vec<&mut [usize]> {
        blocks.iter_mut().map(Vec::as_mut_slice).collect()
    }

    fn plan() -> impl Strategy<Value = Plan> {
        prop::collection::vec(prop::collection::vec(any::<(bool, usize)>(), 7..9), 1..3)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_image_restores_every_word_whatever_its_pattern(first in plan(), other in plan()) {
            let pattern = Image::of(&views(&mut build(&first)), None).pattern;
            for plan in [first, other] {
                let mut blocks = build(&plan);
                let recorded = blocks.clone();
                let image = Image::of(&views(&mut blocks), Some(pattern.clone()));
                blocks.iter_mut().for_each(|words| words.fill(usize::MAX));
                image.restore(&mut views(&mut blocks));
                prop_assert_eq!(blocks, recorded);
            }
        }
    }
}
