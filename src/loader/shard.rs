//! Which samples of an epoch are one rank's.

use super::LoaderOptions;
use crate::sampler::Sampler;

/// What becomes of the last samples of an epoch, when they do not fill a step of all ranks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tail {
    Dropped,
    /// The ranks that have none repeat a sample, and mark it.
    Padded,
    /// The ranks that have none make smaller batches.
    Uneven,
    /// Batches cannot be smaller, so those ranks take a share of another sample's pixels.
    Shared,
}

#[derive(Clone, Copy)]
pub(super) struct Shard {
    /// The samples of the epoch, and how many of them all ranks have had.
    count: u64,
    consumed: u64,
    rank: u64,
    world_size: u64,
    pub batch_size: u64,
    pub tail: Tail,
}

/// One of a rank's samples.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub index: u64,
    pub is_padding: bool,
    /// Which of the ranks that share its pixels this is, and how many they are.
    pub copy: u64,
    pub copies: u64,
}

impl Slot {
    pub(super) fn of(index: u64) -> Self {
        Self { index, is_padding: false, copy: 0, copies: 1 }
    }
}

impl Shard {
    /// This rank's share of an epoch of which `consumed` samples are done.
    pub(super) fn new(options: &LoaderOptions, sampler: &Sampler, consumed: u64) -> Self {
        let LoaderOptions { batch_size, rank, world_size, drop_last, once, .. } = *options;
        let count = sampler.len();
        let left = count - consumed;
        let can_be_uneven = batch_size > 1 && left > world_size;
        let tail = match once {
            true if can_be_uneven || left.is_multiple_of(world_size) => Tail::Uneven,
            true => Tail::Shared,
            false if drop_last.unwrap_or(world_size > 1 && !sampler.is_fixed()) => Tail::Dropped,
            false => Tail::Padded,
        };
        Self { count, consumed, rank, world_size, batch_size: batch_size as u64, tail }
    }

    fn left(&self) -> u64 {
        self.count - self.consumed
    }

    /// How many samples this rank gets.
    pub(super) fn samples(&self) -> u64 {
        match self.tail {
            Tail::Dropped => self.batches() * self.batch_size,
            Tail::Padded | Tail::Shared => self.left().div_ceil(self.world_size),
            Tail::Uneven => self.left().saturating_sub(self.rank).div_ceil(self.world_size),
        }
    }

    /// How many batches it gets. It is the same for all ranks, as they wait for each other.
    pub(super) fn batches(&self) -> u64 {
        let step = self.world_size * self.batch_size;
        if self.tail == Tail::Dropped { self.left() / step } else { self.left().div_ceil(step) }
    }

    /// The samples before a batch. A last batch that would be empty takes one from the one before.
    fn start(&self, batch: u64) -> u64 {
        (batch * self.batch_size).min(self.samples() - (self.batches() - batch))
    }

    pub(super) fn batch_len(&self, batch: u64) -> usize {
        (self.start(batch + 1) - self.start(batch)) as usize
    }

    /// The batch of this rank's `number`th sample, and its place there.
    pub(super) fn batch_of(&self, number: u64) -> (u64, usize) {
        let is_last = number + 1 == self.samples();
        let batch = if is_last { self.batches() - 1 } else { number / self.batch_size };
        (batch, (number - self.start(batch)) as usize)
    }

    /// This rank's `number`th sample.
    pub(super) fn slot(&self, number: u64) -> Slot {
        let position = number * self.world_size + self.rank;
        if self.tail != Tail::Shared {
            let index = self.consumed + position;
            return Slot { is_padding: index >= self.count, ..Slot::of(index % self.count) };
        }
        let first = position % self.left();
        Slot {
            copy: position / self.left(),
            copies: (self.samples() * self.world_size - first).div_ceil(self.left()),
            ..Slot::of(self.consumed + first)
        }
    }

    /// The samples that all ranks have had after `batches` more steps.
    pub(super) fn consumed_after(&self, batches: u64) -> u64 {
        if batches == self.batches() {
            self.count
        } else {
            self.consumed + batches * self.batch_size * self.world_size
        }
    }
}
