//! Picks among items in proportion to their weights.

use crate::runtime::Random;

/// The running sums of the weights.
#[derive(Default)]
pub(super) struct WeightedIndex(Vec<f64>);

impl WeightedIndex {
    pub(super) fn add(&mut self, weight: f64) {
        self.0.push(self.total() + weight);
    }

    pub(super) fn total(&self) -> f64 {
        self.0.last().copied().unwrap_or(0.0)
    }

    pub(super) fn draw(&self, random: &mut Random) -> usize {
        let target = random.unit() * self.total();
        self.0.partition_point(|&sum| sum <= target).min(self.0.len() - 1)
    }
}
