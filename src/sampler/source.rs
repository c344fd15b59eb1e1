//! What a sampler asks of whatever chooses its windows.

use std::any::Any;

use super::Position;
use crate::error::Result;
use crate::read::Reader;
use crate::runtime::Random;

/// Chooses the window of each sample. [`Sampler::new`](crate::Sampler::new) makes a sampler of it.
///
/// A position must depend on the [`Draw`] alone: threads ask for samples in any order, and a
/// resumed run asks again.
pub trait WindowSource: Any + Send + Sync {
    /// The samples in an epoch, over all ranks.
    fn count(&self) -> u64;

    /// Where one sample lies.
    fn position(&self, draw: &mut Draw<'_>) -> Result<Position>;

    /// Whether every epoch is the same, as evaluation wants. The draws' epoch is then always 0.
    fn is_fixed(&self) -> bool {
        false
    }

    /// What the user should know of these windows.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// One sample that needs a position, with random numbers that are its own.
pub struct Draw<'a> {
    /// The sampler's seed.
    pub seed: u64,
    /// The epoch, from 0.
    pub epoch: u64,
    /// The sample's number in the epoch, from 0.
    pub index: u64,
    pub(super) random: Random,
    pub(super) reader: &'a mut Reader,
}

impl Draw<'_> {
    /// The sample's next random number below `bound`. A seed gives the same in every release.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.random.below(bound)
    }
}
