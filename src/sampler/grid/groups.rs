//! The groups of placements that a grid covers together, and the pixels that it must cover.

use std::ops::Range;

use crate::dataset::SampleWindows;
use crate::error::Result;
use crate::geometry::{Region, Window};
use crate::sampler::SampleSpace;

impl SampleSpace {
    /// The placements that are tiled together: a scene's, or each alone if windows follow files.
    pub(super) fn group_of(&self, placement: usize) -> Range<usize> {
        match self.shape.follows_files() {
            true => placement..placement + 1,
            false => self.dataset.scene(self.placement(placement)).placements.clone(),
        }
    }

    pub(super) fn groups(&self) -> Vec<Range<usize>> {
        let mut groups =
            Vec::from_iter((0..self.dataset.placements().len()).map(|it| self.group_of(it)));
        groups.dedup();
        groups
    }

    /// The placements of a placement's group whose files may meet a window.
    pub(super) fn near_in_group(
        &self,
        placement: usize,
        window: &Window,
    ) -> Result<impl Iterator<Item = usize> + use<>> {
        let group = self.group_of(placement);
        Ok(self.near(placement, window)?.into_iter().filter(move |other| group.contains(other)))
    }

    /// One pixel, which sees the files that a whole window sees.
    fn pixel(&self, placement: usize) -> Result<SampleWindows> {
        let is_solo = self.windows(placement)?.is_solo;
        Ok(SampleWindows { is_solo, ..self.dataset.pixel_windows(self.placement(placement))? })
    }

    /// The pixels of `within` that the windows of some placements must cover.
    pub(super) fn coverage(
        &self,
        placements: impl IntoIterator<Item = usize>,
        within: Option<&Window>,
    ) -> Result<Region> {
        let each = placements.into_iter().map(|number| {
            let within = within.unwrap_or(&self.placement(number).window);
            self.dataset.own_positions(&self.pixel(number)?, within)
        });
        Ok(Region::union_of(each.collect::<Result<Vec<_>>>()?))
    }

    /// The pixels of an anchor on a placement that lie in the part and have data in every layer.
    pub(super) fn unpadded(&self, placement: usize, anchor: &Window) -> Result<Region> {
        let near = self.near_in_group(placement, anchor)?;
        let each = near.map(|other| self.dataset.positions(&self.pixel(other)?, anchor));
        Ok(Region::union_of(each.collect::<Result<Vec<_>>>()?))
    }
}
