//! The pixels that a dataset or a part has.

use super::Pixels;
use crate::dataset::index::{Dataset, Placement};
use crate::error::Result;
use crate::geometry::{Region, Window, footprint};
use crate::runtime::parallel_map;

impl Dataset {
    /// The pixels of `within` that are the placement's own, have data in every layer, and lie in
    /// this part.
    pub(crate) fn usable(&self, placement: &Placement, within: &Window) -> Result<Region> {
        self.own_positions(&self.pixel_windows(placement)?, within)
    }

    /// The pixels of a placement that this part's windows may show, even from under another file.
    pub(crate) fn shown(&self, placement: &Placement) -> Result<Region> {
        self.positions(&self.pixel_windows(placement)?, &placement.ground)
    }

    /// The usable pixels of each placement.
    pub(crate) fn usable_pixels(&self) -> Result<Vec<u64>> {
        parallel_map("measuring", self.placements().len(), |number| {
            let placement = &self.placements()[number];
            Ok(self.usable(placement, &placement.ground)?.volume())
        })
    }

    /// The same, with ground that several dates show counted once.
    pub(crate) fn distinct_pixels(&self) -> Result<Vec<u64>> {
        let last = self.last_repeats(Pixels::Usable)?;
        parallel_map("measuring", self.placements().len(), |number| {
            if last[number] != number {
                return Ok(0);
            }
            let placement = &self.placements()[number];
            Ok(self.distinct_ground(number, self.usable(placement, &placement.ground)?)?.volume())
        })
    }

    /// Those of a placement's pixels whose ground no later placement has, at any date.
    pub(crate) fn distinct_ground(&self, number: usize, mut ground: Region) -> Result<Region> {
        let placement = &self.placements()[number];
        let repeated_in = |set: &[u32]| {
            let later = &set[set.partition_point(|&other| other as usize <= number)..];
            later.iter().map(|&other| &self.placements()[other as usize]).find(|other| {
                let is_repeat = self.scene(other).time != self.scene(placement).time
                    || self.asset(other).row != self.asset(placement).row
                    || self.is_separate();
                is_repeat && self.includes(other)
            })
        };
        if ground.is_empty() || repeated_in(self.repeats_of(number)).is_some() {
            return Ok(Region::default());
        }
        let within = &ground.hull();
        let grid = self.grid(placement);
        for other in self.repeats_near(grid, within)?.into_iter().rev().filter_map(repeated_in) {
            ground = ground.without(&footprint(self.grid(other), &other.ground, grid, within)?);
            if ground.is_empty() {
                break;
            }
        }
        Ok(ground)
    }
}
