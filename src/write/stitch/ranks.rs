//! Which maps a process has to make.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::StitchOptions;
use super::plan::OutputPlan;
use crate::error::{Result, bail};

/// Those of `maps` that this rank has to make. The shares depend on `work` alone, not on what is
/// finished, so ranks agree without a word between them.
pub(super) fn share(
    maps: Vec<OutputPlan>,
    options: &StitchOptions,
    work: impl Fn(&OutputPlan) -> u64,
) -> Result<Vec<OutputPlan>> {
    let rank = options.rank;
    let world_size = options.world_size.unwrap_or(1);
    if rank >= world_size {
        bail!(Config, "rank is {rank}; it must be less than world_size, which is {world_size}");
    }
    let mut order: Vec<usize> = (0..maps.len()).collect();
    order.sort_by_cached_key(|&map| Reverse(work(&maps[map])));
    let mut loads: BinaryHeap<_> =
        (0..world_size.min(maps.len() as u64)).map(|rank| Reverse((0, rank))).collect();
    order.retain(|&map| {
        loads.peek_mut().is_some_and(|mut least| {
            let Reverse((load, owner)) = &mut *least;
            *load += work(&maps[map]);
            *owner == rank
        })
    });
    order.retain(|&map| !(options.resume && maps[map].is_finished()));
    if let Some(&map) = order.iter().find(|&&map| !options.write.force && maps[map].is_finished()) {
        bail!(
            Write,
            "{}: already exists; skip such maps with `resume`, or replace them with `force`",
            maps[map].path.display()
        );
    }
    order.sort_unstable();
    let numbered = maps.into_iter().enumerate();
    Ok(numbered
        .filter(|(number, _)| order.binary_search(number).is_ok())
        .map(|(_, map)| map)
        .collect())
}

impl OutputPlan {
    /// An output only ever appears whole.
    fn is_finished(&self) -> bool {
        self.path.is_file() || self.path.join("zarr.json").exists()
    }
}
