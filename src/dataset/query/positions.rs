//! Where windows can lie.
//!
//! Regions are worked out on demand: a footprint in another CRS takes a run for each row, far more
//! than the index may keep.

use super::{SampleShape, SampleWindows};
use crate::dataset::index::{Content, Dataset, Placement};
use crate::error::Result;
use crate::geometry::{Region, Size, Window};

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
            let holding = match (&layer.content, layer.dates.read) {
                (Content::Rasters(_), None) => {
                    view.cover(&view.assets(number, &needed)?, &needed)?.origins_holding(relative)
                }
                (Content::Rasters(_), Some(count)) => {
                    let dates = view.by_date(number, &needed, &needed)?.into_iter();
                    in_at_least(count, dates.map(|(_, cover)| cover.origins_holding(relative)))
                }
                // Features say something of all ground, but only at their own time.
                (Content::Labels(labels), _)
                    if !labels.files.iter().any(|file| view.is_timely(file.time)) =>
                {
                    Region::default()
                }
                _ => continue,
            };
            positions = positions.intersection(&holding);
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
        let positions = self.positions(windows, within)?;
        if positions.is_empty() || windows.is_solo {
            return Ok(positions);
        }
        Ok(positions.intersection(&windows.view(self).owned(&positions.hull())?))
    }

    /// The pixels of a placement that every layer covers, whatever the part.
    pub(in crate::dataset) fn cover(&self, placement: &Placement) -> Result<Region> {
        let cover = self.covered_positions(&self.pixel_windows(placement)?, &placement.window)?;
        let own = self.view(placement).footprint(self.asset(placement), &placement.window)?;
        Ok(cover.intersection(&own))
    }

    /// Whether any window of this size fits.
    pub(crate) fn holds_a_window(&self, size: &Size) -> Result<bool> {
        self.holds(&SampleShape::new(self, size, false)?)
    }

    pub(crate) fn has_ground(&self) -> Result<bool> {
        self.holds(&SampleShape::pixel(self))
    }

    fn holds(&self, shape: &SampleShape) -> Result<bool> {
        for placement in self.placements() {
            let windows = self.sample_windows(placement, shape)?;
            if !self.own_positions(&windows, &placement.window)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The pixels that are in `count` or more of the regions.
fn in_at_least(count: usize, regions: impl Iterator<Item = Region>) -> Region {
    let mut levels = vec![Region::default(); count];
    for region in regions {
        for level in (0..count).rev() {
            let gained =
                if level == 0 { region.clone() } else { levels[level - 1].intersection(&region) };
            levels[level] = levels[level].union(&gained);
        }
    }
    levels.pop().unwrap_or_default()
}
