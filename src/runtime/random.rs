//! Randomness that no later release may change.
//!
//! Only the raw ChaCha stream is taken from a library; the `rand` crate reserves the right to
//! change its ranges and shuffles.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// Keeps the streams of one seed apart. The numbers are part of the sample order.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Split = 1,
    Position = 2,
    Order = 3,
    Sample = 4,
    Deformation = 5,
}

pub(crate) struct Random(ChaCha8Rng);

impl Random {
    pub(crate) fn new(purpose: Purpose, seed: u64, epoch: u64, stream: u64) -> Self {
        let words = [seed, epoch, purpose as u64, 0].map(u64::to_le_bytes);
        let mut generator = ChaCha8Rng::from_seed(bytemuck::cast(words));
        generator.set_stream(stream);
        Self(generator)
    }

    pub(crate) fn next(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number in `0..bound`. It always takes one word, so later draws stay in step; the bias is
    /// below `bound / 2^64`.
    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    /// A number in `[0, 1)`.
    pub(crate) fn unit(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub(crate) fn between(&mut self, [low, high]: [f64; 2]) -> f64 {
        low + (high - low) * self.unit()
    }

    /// Even in its logarithm, so that halving is as likely as doubling.
    pub(crate) fn factor_between(&mut self, [low, high]: [f64; 2]) -> f64 {
        low * (high / low).powf(self.unit())
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last as u64 + 1) as usize);
        }
    }
}

/// Where a shuffle of `0..count` puts `index`, without making the shuffle: a Feistel network,
/// walked until it lands in range.
pub(crate) fn permute(index: u64, count: u64, keys: &mut Random) -> u64 {
    let half = count.max(16).next_power_of_two().ilog2().div_ceil(2);
    let mask = (1 << half) - 1;
    let keys: [u64; 8] = std::array::from_fn(|_| keys.next());
    let mut value = index;
    loop {
        let (mut left, mut right) = (value >> half, value & mask);
        for key in keys {
            (left, right) = (right, left ^ (scramble(right ^ key) & mask));
        }
        value = left << half | right;
        if value < count {
            return value;
        }
    }
}

/// The SplitMix64 finaliser.
pub(crate) fn scramble(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permutation_hits_every_index_once() {
        for count in [1, 2, 3, 17, 64, 1000] {
            let keys = || Random::new(Purpose::Order, count, 0, 0);
            let mut hit: Vec<u64> = (0..count).map(|i| permute(i, count, &mut keys())).collect();
            hit.sort_unstable();
            assert_eq!(hit, (0..count).collect::<Vec<_>>());
        }
    }
}
