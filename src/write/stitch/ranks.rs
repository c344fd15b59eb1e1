//! Which maps a process has to make.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::plan::OutputPlan;
use super::{StitchOptions, record};
use crate::error::{Result, bail};

pub(super) fn world_size(options: &StitchOptions) -> Result<u64> {
    let (rank, world_size) = (options.rank, options.world_size.unwrap_or(1));
    if rank >= world_size {
        bail!(Config, "rank is {rank}; it must be less than world_size, which is {world_size}");
    }
    Ok(world_size)
}

/// Those of `maps` that this rank has to make, with their records. The shares depend on `work`
/// alone, not on what is finished, so ranks agree without a word between them.
pub(super) fn share(
    maps: Vec<OutputPlan>,
    options: &StitchOptions,
    knows_model: bool,
    work: impl Fn(&OutputPlan) -> u64,
    record_of: impl Fn(&OutputPlan) -> Result<String>,
) -> Result<Vec<OutputPlan>> {
    let (rank, world_size) = (options.rank, world_size(options)?);
    let mut order: Vec<usize> = (0..maps.len()).collect();
    order.sort_by_cached_key(|&map| Reverse(work(&maps[map])));
    let mut loads: BinaryHeap<_> =
        (0..world_size.min(maps.len() as u64)).map(|rank| Reverse((0, rank))).collect();
    let mut owners = vec![0; maps.len()];
    for map in order {
        if let Some(Reverse((load, owner))) = loads.peek_mut().as_deref_mut() {
            *load += work(&maps[map]);
            owners[map] = *owner;
        }
    }
    let mut own = Vec::new();
    for (map, owner) in maps.into_iter().zip(owners) {
        // An output only ever appears whole.
        match map.path.is_file() || map.path.join("zarr.json").exists() {
            // Every rank returns the paths of all maps, so each checks them all.
            true if options.resume => {
                record::expect(&map, &record_of(&map)?, owner == rank, knows_model)?
            }
            _ if owner != rank => {}
            true if !options.write.force => bail!(
                Write,
                "{}: already exists; skip such maps with `resume`, or replace them with `force`",
                map.path.display()
            ),
            _ => own.push(OutputPlan { record: record_of(&map)?, ..map }),
        }
    }
    Ok(own)
}
