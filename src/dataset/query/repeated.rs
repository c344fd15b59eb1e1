//! Finds the placements that have the same pixels of the same ground, as the steps of an array do.

use std::sync::Arc;

use crate::dataset::index::Dataset;
use crate::error::Result;
use crate::geometry::Region;
use crate::runtime::parallel_map;

/// Repeats that differ in more ways than this are measured one by one.
const SORTS: usize = 8;
/// The placements whose pixels are held at once.
const BATCH: usize = 1 << 14;

/// Which of a placement's pixels are compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pixels {
    Usable,
    Shown,
}

impl Dataset {
    /// For each placement, the last in this part that has the same `pixels` of the same ground.
    /// Only that one needs measuring.
    pub(crate) fn last_repeats(&self, pixels: Pixels) -> Result<Vec<usize>> {
        if self.has_dates_across_parts() {
            return Ok(Vec::from_iter(0..self.placements().len()));
        }
        // A part's limits take the same from each, and are what costs.
        let sorts = self.whole().sorts(pixels)?;
        let mut last = Vec::from_iter(0..sorts.len());
        let mut last_of_sort = vec![[None; 2]; sorts.len()];
        for (number, placement) in self.placements().iter().enumerate().rev() {
            if self.includes(placement) {
                // A stack's scene also has the dates of other parts.
                let is_during = usize::from(self.is_during(self.asset(placement).time));
                let own = &mut last_of_sort[sorts[number] as usize][is_during];
                last[number] = *own.get_or_insert(number as u32) as usize;
            }
        }
        Ok(last)
    }

    /// For each placement, a number that those with the same pixels share.
    fn sorts(&self, pixels: Pixels) -> Result<Arc<Vec<u32>>> {
        let all = self.placements();
        // The files of one mosaic show the same, whichever lies on top.
        let shows_same = |a: u32, b: u32| {
            let [a, b] = [a, b].map(|number| &all[number as usize]);
            let is_one_mosaic = a.scene == b.scene && self.asset(a).row == self.asset(b).row;
            pixels == Pixels::Shown && is_one_mosaic && !self.is_separate()
        };
        self.memo(&format!("sorts of {pixels:?}"), || {
            let sets = (0..all.len()).map(|number| (number, self.repeats_of(number)));
            let sets = sets.filter(|(number, set)| set.len() > 1 && set[0] as usize == *number);
            let runs = sets.flat_map(|(_, set)| set.chunk_by(|&a, &b| shows_same(a, b)));
            let mut sorts = Vec::from_iter(0..all.len() as u32);
            let mut known = Vec::<(u32, Region)>::new();
            for runs in Vec::from_iter(runs).chunks(BATCH) {
                let regions = parallel_map("measuring", runs.len(), |run| {
                    let placement = &all[runs[run][0] as usize];
                    match pixels {
                        Pixels::Usable => self.usable(placement, &placement.ground),
                        Pixels::Shown => self.shown(placement),
                    }
                })?;
                for (run, region) in runs.iter().zip(regions) {
                    if self.repeats_of(run[0] as usize)[0] == run[0] {
                        known.clear();
                    }
                    let sort = known.iter().find(|it| it.1 == region).map_or(run[0], |it| it.0);
                    if sort == run[0] {
                        known.truncate(SORTS - 1);
                        known.insert(0, (sort, region));
                    }
                    run.iter().for_each(|&number| sorts[number as usize] = sort);
                }
            }
            Ok(sorts)
        })
    }
}
