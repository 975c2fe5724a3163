//! Judges whether a figure has stopped growing.

/// The peaks of the middle third of the samples, and of the last.
pub fn peaks(samples: &[u64]) -> (u64, u64) {
    let third = samples.len() / 3;
    let (middle, last) = samples[third..].split_at((samples.len() - third) / 2);
    let peak = |part: &[u64]| part.iter().copied().max().unwrap_or(0);
    (peak(middle), peak(last))
}

/// Steady growth from nothing puts the last peak a half above the middle one. This allows a fifth, and `slack`.
pub fn levels_off(samples: &[u64], slack: u64) -> bool {
    let (middle, last) = peaks(samples);
    last <= middle + middle / 5 + slack
}
