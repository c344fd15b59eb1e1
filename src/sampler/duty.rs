//! The pixels that a grid is there to cover, and the groups of placements that it covers together.

use std::ops::Range;

use crate::dataset::{Dataset, Placement, SampleShape, SampleWindows};
use crate::error::Result;
use crate::geometry::{Region, Window};

/// The placements that are tiled together: a scene's, or each alone if windows follow files.
pub(super) fn group_of(dataset: &Dataset, shape: &SampleShape, placement: usize) -> Range<usize> {
    if shape.follows_files() {
        placement..placement + 1
    } else {
        dataset.scene(&dataset.placements()[placement]).placements.clone()
    }
}

pub(super) fn groups(dataset: &Dataset, shape: &SampleShape) -> Vec<Range<usize>> {
    (0..dataset.placements().len())
        .map(|placement| group_of(dataset, shape, placement))
        .enumerate()
        .filter(|(placement, group)| *placement == group.start)
        .map(|(_, group)| group)
        .collect()
}

/// One pixel, which sees the files that a window of `shape` sees.
pub(super) fn pixel_sample_windows(
    dataset: &Dataset,
    shape: &SampleShape,
    placement: &Placement,
) -> Result<SampleWindows> {
    let is_solo = dataset.sample_windows(placement, shape)?.is_solo;
    Ok(SampleWindows {
        is_solo,
        ..dataset.sample_windows(placement, &SampleShape::pixel(dataset))?
    })
}

/// The pixels of `within` that a placement's windows are there to cover.
pub(super) fn duty(
    dataset: &Dataset,
    shape: &SampleShape,
    placement: usize,
    within: &Window,
) -> Result<Region> {
    let placement = &dataset.placements()[placement];
    dataset.own_positions(placement, &pixel_sample_windows(dataset, shape, placement)?, within)
}

pub(super) fn duty_of(
    dataset: &Dataset,
    shape: &SampleShape,
    group: Range<usize>,
) -> Result<Region> {
    let each = group
        .map(|placement| duty(dataset, shape, placement, &dataset.placements()[placement].window));
    Ok(Region::union_of(each.collect::<Result<Vec<_>>>()?))
}
