//! The pixels that a grid is there to cover, and the groups of sites that it covers together.

use std::ops::Range;

use crate::dataset::{Dataset, Shape, Site, Stamps};
use crate::error::Result;
use crate::geometry::{Region, Window};

/// The sites that are tiled together: a scene's, or each alone if windows follow files.
pub(super) fn group_of(dataset: &Dataset, shape: &Shape, site: usize) -> Range<usize> {
    if shape.follows_files() {
        site..site + 1
    } else {
        dataset.scene(&dataset.core.sites[site]).sites.clone()
    }
}

pub(super) fn groups(dataset: &Dataset, shape: &Shape) -> Vec<Range<usize>> {
    (0..dataset.core.sites.len())
        .map(|site| group_of(dataset, shape, site))
        .enumerate()
        .filter(|(site, group)| *site == group.start)
        .map(|(_, group)| group)
        .collect()
}

/// One pixel, which sees the files that a window of `shape` sees.
pub(super) fn pixel_stamps(dataset: &Dataset, shape: &Shape, site: &Site) -> Result<Stamps> {
    let is_solo = dataset.stamps(site, shape)?.is_solo;
    Ok(Stamps { is_solo, ..dataset.stamps(site, &Shape::pixel(dataset))? })
}

/// The pixels of `within` that a site's windows are there to cover.
pub(super) fn duty(
    dataset: &Dataset,
    shape: &Shape,
    site: usize,
    within: &Window,
) -> Result<Region> {
    let site = &dataset.core.sites[site];
    dataset.own_positions(site, &pixel_stamps(dataset, shape, site)?, within)
}

pub(super) fn duty_of(dataset: &Dataset, shape: &Shape, group: Range<usize>) -> Result<Region> {
    let each = group.map(|site| duty(dataset, shape, site, &dataset.core.sites[site].window));
    Ok(Region::union_of(each.collect::<Result<Vec<_>>>()?))
}
