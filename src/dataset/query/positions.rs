//! Where windows can lie.
//!
//! Regions are worked out on demand: a footprint in another CRS takes a run for each row, far more
//! than the index may keep.

use std::collections::HashSet;

use super::{Pixels, SampleShape, SampleWindows, Stack};
use crate::dataset::index::{Content, Dataset, Placement};
use crate::error::Result;
use crate::geometry::{Region, Size, Window};
use crate::runtime::go_on;

impl Dataset {
    /// The positions in `within` at which every layer has the data that a sample requires.
    fn covered_positions(&self, windows: &SampleWindows, within: &Window) -> Result<Region> {
        let view = windows.view(self);
        let mut positions = Region::from(within.intersection(&windows.positions));
        for (number, (layer, relative)) in self.layers().iter().zip(&windows.required).enumerate() {
            if positions.is_empty() {
                break;
            }
            let needed = positions.hull().swept(relative);
            match &layer.content {
                _ if view.is_optional(number) => {}
                Content::Rasters(_) if !layer.is_stack() => {
                    for view in view.steps(number) {
                        let cover = view.cover(&view.assets(number, &needed)?, &needed)?;
                        positions = positions.intersection(&cover.origins_holding(relative));
                    }
                }
                // Features say something of all ground, but only at their own time.
                Content::Labels(_) if !view.has_labels(number) => positions = Region::default(),
                _ => {}
            }
        }
        for group in self.stacks() {
            for view in view.steps(group.layers[0]) {
                if !positions.is_empty() {
                    let enough =
                        Stack::positions(view, group, &windows.required, &positions.hull());
                    positions = positions.intersection(&enough?);
                }
            }
        }
        Ok(positions)
    }

    /// The positions in `within` whose windows have data and lie inside this part.
    pub(crate) fn positions(&self, windows: &SampleWindows, within: &Window) -> Result<Region> {
        let within = within.intersection(&windows.positions);
        if within.is_empty() || !self.includes(&windows.placement) {
            return Ok(Region::default());
        }
        let Some(allowed) = self.allowed(windows, &within.swept(&windows.guarded))? else {
            return self.covered_positions(windows, &within);
        };
        let inside = allowed.origins_holding(&windows.guarded);
        Ok(self.covered_positions(windows, &inside.hull())?.intersection(&inside))
    }

    /// Those of the positions that no other placement offers.
    pub(crate) fn own_positions(&self, windows: &SampleWindows, within: &Window) -> Result<Region> {
        if windows.is_solo {
            return self.positions(windows, within);
        }
        let within = within.intersection(&windows.positions);
        let is_out = within.is_empty() || !self.includes(&windows.placement);
        let owned = if is_out { Region::default() } else { windows.view(self).owned(&within)? };
        if owned.is_empty() {
            return Ok(owned);
        }
        Ok(self.positions(windows, &within)?.intersection(&owned))
    }

    /// The pixels of `within` that every layer covers, as seen from a placement.
    pub(in crate::dataset) fn cover(
        &self,
        placement: &Placement,
        within: &Window,
    ) -> Result<Region> {
        let windows = SampleWindows { positions: *within, ..self.pixel_windows(placement)? };
        self.covered_positions(&windows, within)
    }

    /// Whether any window of this size fits.
    pub(crate) fn holds_a_window(&self, size: &Size) -> Result<bool> {
        self.holds(&SampleShape::new(self, size, false)?)
    }

    pub(crate) fn has_ground(&self) -> Result<bool> {
        self.holds(&SampleShape::pixel(self))
    }

    fn holds(&self, shape: &SampleShape) -> Result<bool> {
        let mut tried = 0u64;
        let mut holds = |number: usize| {
            tried += 1;
            if tried.is_multiple_of(1024) {
                go_on("looking for a window", tried)?;
            }
            let placement = &self.placements()[number];
            let windows = self.sample_windows(placement, shape)?;
            Ok(!self.own_positions(&windows, &placement.window)?.is_empty())
        };
        if holds(0)? {
            return Ok(true);
        }
        // A scene that repeats another, file for file, has the same positions.
        let last = self.last_repeats(Pixels::Usable)?;
        let mut seen = HashSet::new();
        for scene in self.scenes().iter().filter(|it| seen.insert(&last[it.placements.clone()])) {
            for number in scene.placements.clone() {
                // Two files of a mosaic have the same pixels of their own only if they have none.
                let is_hidden = last[number] != number && scene.placements.contains(&last[number]);
                let is_out = !self.includes(&self.placements()[number]);
                if !is_out && (!is_hidden || shape.follows_files()) && holds(number)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
