//! Which files a window sees, and what they cover of it.

use crate::dataset::index::{Asset, Dataset, LabelFile, Membership, Placement};
use crate::error::Result;
use crate::geometry::{Deformation, Grid, Region, Window};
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
    /// What made `grid` from the scene's. Features follow its elastic part too.
    pub deformation: Option<&'a Deformation>,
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
            deformation: None,
        }
    }
}

impl<'a> View<'a> {
    /// Whether a file of this time belongs with the scene.
    pub(in crate::dataset) fn is_timely(&self, time: Option<Period>) -> bool {
        time.zip(self.dataset.scene(self.placement).time).is_none_or(|(a, b)| a.overlaps(&b))
    }

    fn is_in_row(&self, row: Option<u32>) -> bool {
        row.zip(self.dataset.asset(self.placement).row).is_none_or(|(a, b)| a == b)
    }

    /// The numbers of a layer's files that may meet a window at a time, ascending.
    fn near(&self, layer: usize, window: &Window, time: Option<Period>) -> Result<Vec<u32>> {
        let row = self.dataset.asset(self.placement).row;
        self.dataset.layers()[layer].footprints.near(self.grid, window, Membership { row, time })
    }

    fn time(&self) -> Option<Period> {
        self.dataset.scene(self.placement).time
    }

    /// Whether an asset of a layer belongs with the placement.
    fn takes(&self, layer: usize, Asset { time, row, .. }: &Asset) -> bool {
        let is_timely = match self.dataset.layers()[layer].is_stack() {
            true => self.is_timely(*time) && self.dataset.is_during(*time),
            false if layer == self.dataset.primary_number() => *time == self.time(),
            false => self.is_timely(*time),
        };
        is_timely && self.is_in_row(*row)
    }

    /// The assets of a raster layer that a window may show, from the top of the mosaic down.
    pub(crate) fn assets(&self, layer: usize, window: &Window) -> Result<Vec<&'a Asset>> {
        let Self { dataset, placement, grid, is_solo, .. } = *self;
        if is_solo && layer == dataset.primary_number() {
            return Ok(vec![dataset.asset(placement)]);
        }
        let (open, image) = (&dataset.layers()[layer], dataset.asset(placement));
        let taken = |numbers: &[u32]| {
            let assets = numbers.iter().rev().map(|&number| &open.assets()[number as usize]);
            Vec::from_iter(assets.filter(|asset| self.takes(layer, asset)))
        };
        // Separate images may all lie on one place, which then tells nothing.
        if is_solo && let Some(own) = open.only_namesake(image) {
            let own = taken(&[own]);
            if !self.cover(&own, self.extent)?.is_empty() {
                return Ok(own);
            }
        }
        let mut assets = taken(&self.near(layer, window, self.time())?);
        if is_solo && assets.iter().any(|asset| asset.belongs_to(image)) {
            assets.retain(|asset| asset.belongs_to(image));
        } else if layer == dataset.primary_number() && assets.len() > 1 {
            // Pixels on the window's own lattice come before any that would be resampled.
            let resampled = Vec::from_iter(assets.extract_if(.., |asset| {
                asset.grid() != grid && grid.offset_of(asset.grid(), &asset.extent()).is_none()
            }));
            assets.extend(resampled);
        }
        Ok(assets)
    }

    /// The files of a vector layer that a window may show.
    pub(crate) fn label_files(&self, layer: usize, window: &Window) -> Result<Vec<&'a LabelFile>> {
        let (open, images) = (&self.dataset.layers()[layer], self.dataset.primary().assets());
        let belongs = |file: &&LabelFile| {
            let image =
                file.namesake.filter(|_| file.time.is_none()).map(|it| &images[it as usize]);
            // The labels of one image say nothing of another date, but an array's hold for all.
            let time = image.filter(|it| it.main().opened().values.raster.header.steps.is_none());
            self.is_timely(file.time.or(time.and_then(|it| it.time))) && self.is_in_row(file.row)
        };
        let own = open.only_namesake(self.dataset.asset(self.placement)).filter(|_| self.is_solo);
        let numbers = match own {
            Some(own) => vec![own],
            None => self.near(layer, window, self.time())?,
        };
        let files = numbers.into_iter().filter_map(|file| open.label_files().get(file as usize));
        Ok(files.filter(belongs).collect())
    }

    /// The pixels of `within` that a file covers. The placement's own file is not repeated round
    /// the Earth, so that its windows end at its edges.
    pub(crate) fn footprint(&self, asset: &Asset, within: &Window) -> Result<Region> {
        let within = if self.is_own(asset) { within.intersection(self.extent) } else { *within };
        asset.footprint(self.grid, &within)
    }

    pub(super) fn is_own(&self, asset: &Asset) -> bool {
        std::ptr::eq(asset, self.dataset.asset(self.placement))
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

    /// The images that may lie above the placement's in a window at a time, from the top down.
    pub(in crate::dataset) fn above(
        &self,
        window: &Window,
        time: Option<Period>,
    ) -> Result<Vec<&'a Asset>> {
        let (layer, all) = (self.dataset.primary_number(), self.dataset.primary().assets());
        let numbers = self.near(layer, window, time)?.into_iter().rev();
        let above = numbers.take_while(|&number| number > self.placement.asset);
        Ok(above.map(|it| &all[it as usize]).filter(|asset| self.takes(layer, asset)).collect())
    }

    /// The pixels of `within` on which the placement's file lies on top of its mosaic.
    pub(crate) fn owned(&self, within: &Window) -> Result<Region> {
        let Self { dataset, placement, .. } = *self;
        let is_shown = |asset: u32| {
            self.takes(dataset.primary_number(), &dataset.primary().assets()[asset as usize])
        };
        if !self.is_solo
            && (!is_shown(placement.asset) || placement.repeated_by.is_some_and(is_shown))
        {
            return Ok(Region::default());
        }
        let mut own = self.footprint(dataset.asset(placement), within)?;
        for asset in if self.is_solo { Vec::new() } else { self.above(within, self.time())? } {
            if own.is_empty() {
                break;
            }
            own = own.without(&self.footprint(asset, within)?);
        }
        Ok(own)
    }
}
