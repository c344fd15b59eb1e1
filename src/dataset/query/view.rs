//! Which files a window sees, and what they cover of it.

use crate::dataset::index::{Asset, Dataset, LabelFile, Placement};
use crate::error::Result;
use crate::geometry::{Grid, Region, Window};
use crate::parse::period::Period;

/// The files that belong with a placement, seen on one grid.
///
/// Reading takes its grid from here alone, so each sample and each layer may have its own.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub dataset: &'a Dataset,
    pub placement: &'a Placement,
    pub grid: &'a Grid,
    /// The pixels of the grid that the placement's file takes up.
    pub extent: &'a Window,
    /// Whether that file stands alone rather than in a mosaic.
    pub is_solo: bool,
}

impl Dataset {
    /// The view on the grid of the placement's scene.
    pub(crate) fn view<'a>(&'a self, placement: &'a Placement) -> View<'a> {
        let grid = self.grid(placement);
        View {
            dataset: self,
            placement,
            grid,
            extent: &placement.window,
            is_solo: self.is_separate(),
        }
    }
}

impl<'a> View<'a> {
    /// Whether a file of this time belongs with the scene.
    pub(super) fn is_timely(&self, time: Option<Period>) -> bool {
        time.zip(self.dataset.scene(self.placement).time).is_none_or(|(a, b)| a.overlaps(&b))
    }

    fn is_in_row(&self, row: Option<u32>) -> bool {
        row.zip(self.dataset.asset(self.placement).row).is_none_or(|(a, b)| a == b)
    }

    /// The numbers of a layer's files that may meet a window, ascending.
    fn near(&self, layer: usize, window: &Window) -> Result<Vec<u32>> {
        let row = self.dataset.asset(self.placement).row;
        self.dataset.layers()[layer].footprints.near(self.grid, window, row)
    }

    /// The same for the assets that belong with the placement.
    fn candidates(&self, layer: usize, window: &Window) -> Result<Vec<u32>> {
        let Self { dataset, placement, .. } = *self;
        let open = &dataset.layers()[layer];
        let mut numbers = self.near(layer, window)?;
        numbers.retain(|&number| {
            let Asset { time, row, .. } = open.assets()[number as usize];
            let is_timely = match open.is_stack() {
                true => self.is_timely(time) && dataset.is_during(time),
                false if layer == dataset.primary_number() => time == dataset.scene(placement).time,
                false => self.is_timely(time),
            };
            is_timely && self.is_in_row(row)
        });
        Ok(numbers)
    }

    /// The assets of a raster layer that a window may show, from the top of the mosaic down.
    pub(crate) fn assets(&self, layer: usize, window: &Window) -> Result<Vec<&'a Asset>> {
        let Self { dataset, placement, grid, is_solo, .. } = *self;
        if is_solo && layer == dataset.primary_number() {
            return Ok(vec![dataset.asset(placement)]);
        }
        let all = dataset.layers()[layer].assets();
        let numbers = self.candidates(layer, window)?.into_iter().rev();
        let mut assets = Vec::from_iter(numbers.map(|number| &all[number as usize]));
        if is_solo && assets.iter().any(|asset| asset.namesake == Some(placement.asset)) {
            assets.retain(|asset| asset.namesake == Some(placement.asset));
        } else if layer == dataset.primary_number() && assets.len() > 1 {
            // Pixels on the window's own lattice come before any that would be resampled.
            assets.sort_by_key(|asset| grid.offset_of(asset.grid(), &asset.extent()).is_none());
        }
        Ok(assets)
    }

    /// The files of a vector layer that a window may show.
    pub(crate) fn label_files(&self, layer: usize, window: &Window) -> Result<Vec<&'a LabelFile>> {
        let all = self.dataset.layers()[layer].label_files();
        let files = self.near(layer, window)?.into_iter().filter_map(|file| all.get(file as usize));
        Ok(files.filter(|file| self.is_timely(file.time) && self.is_in_row(file.row)).collect())
    }

    /// The pixels of `within` that a file covers. The placement's own file is not repeated round
    /// the Earth, so that its windows end at its edges.
    pub(crate) fn footprint(&self, asset: &Asset, within: &Window) -> Result<Region> {
        let is_own = std::ptr::eq(asset, self.dataset.asset(self.placement));
        asset.footprint(self.grid, &if is_own { within.intersection(self.extent) } else { *within })
    }

    /// The pixels of `within` that any of the assets covers.
    pub(super) fn cover(&self, assets: &[&Asset], within: &Window) -> Result<Region> {
        let mut parts = Vec::new();
        for asset in assets {
            let footprint = self.footprint(asset, within)?;
            if footprint.volume() == within.volume() as u64 {
                return Ok(footprint);
            }
            parts.push(footprint);
        }
        Ok(Region::union_of(parts))
    }

    /// The assets of each date that a window may show, in order of time, with what they cover of
    /// `within`.
    pub(crate) fn by_date(
        &self,
        layer: usize,
        window: &Window,
        within: &Window,
    ) -> Result<Vec<(Vec<&'a Asset>, Region)>> {
        let mut assets = self.assets(layer, window)?;
        assets.sort_by_key(|asset| asset.time);
        let dates = assets.chunk_by(|a, b| a.time == b.time);
        dates.map(|same| Ok((same.to_vec(), self.cover(same, within)?))).collect()
    }

    /// The pixels of `within` on which the placement's file lies on top of its mosaic.
    pub(crate) fn owned(&self, within: &Window) -> Result<Region> {
        let Self { dataset, placement, .. } = *self;
        let own = self.footprint(dataset.asset(placement), within)?;
        if self.is_solo {
            return Ok(own);
        }
        let numbers = self.candidates(dataset.primary_number(), within)?.into_iter();
        let above = numbers.filter(|&number| number > placement.asset);
        let above = above.map(|number| &dataset.primary().assets()[number as usize]);
        Ok(own.without(&self.cover(&Vec::from_iter(above), within)?))
    }
}
