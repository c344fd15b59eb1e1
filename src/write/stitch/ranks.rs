//! Which maps a process has to make.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::StitchOptions;
use super::sheets::Sheet;
use crate::error::{Result, bail};

/// Those of `sheets` that this rank has to make. The shares depend on `work` alone, not on what is
/// finished, so ranks agree without a word between them.
pub(super) fn share(
    sheets: Vec<Sheet>,
    options: &StitchOptions,
    work: impl Fn(&Sheet) -> u64,
) -> Result<Vec<Sheet>> {
    let rank = options.rank;
    let world_size = options.world_size.unwrap_or(1);
    if rank >= world_size {
        bail!(Config, "rank is {rank}; it must be less than world_size, which is {world_size}");
    }
    let mut order: Vec<usize> = (0..sheets.len()).collect();
    order.sort_by_cached_key(|&sheet| Reverse(work(&sheets[sheet])));
    let mut loads: BinaryHeap<_> =
        (0..world_size.min(sheets.len() as u64)).map(|rank| Reverse((0, rank))).collect();
    order.retain(|&sheet| {
        loads.peek_mut().is_some_and(|mut least| {
            let Reverse((load, owner)) = &mut *least;
            *load += work(&sheets[sheet]);
            *owner == rank
        })
    });
    order.retain(|&sheet| !(options.resume && sheets[sheet].is_finished()));
    if let Some(&sheet) =
        order.iter().find(|&&sheet| !options.write.force && sheets[sheet].is_finished())
    {
        bail!(
            Write,
            "{}: already exists; skip such maps with `resume`, or replace them with `force`",
            sheets[sheet].path.display()
        );
    }
    order.sort_unstable();
    let numbered = sheets.into_iter().enumerate();
    Ok(numbered
        .filter(|(number, _)| order.binary_search(number).is_ok())
        .map(|(_, sheet)| sheet)
        .collect())
}

impl Sheet {
    /// An output only ever appears whole.
    fn is_finished(&self) -> bool {
        self.path.is_file() || self.path.join("zarr.json").exists()
    }
}
