//! Windows for the pixels that no whole window reaches, and what they may show.

use std::array::from_fn;
use std::collections::BTreeSet;

use super::Place;
use super::duty::{group_of, pixel_stamps};
use crate::dataset::{Dataset, Shape};
use crate::error::Result;
use crate::geometry::{Index, Region, Window, Y, Z};

/// The pixels of `region` that no window at one of `positions` covers.
pub(super) fn uncovered(region: Region, positions: &BTreeSet<Index>, core: &Window) -> Region {
    let reach = region.hull().origins_meeting(core);
    let near = positions
        .range([reach.start[Z], reach.start[Y], i64::MIN]..)
        .filter(|at| reach.contains(&Window::new(**at, [1; 3])));
    region.without(&Region::union_of(near.map(|&at| core.shifted(at).into())))
}

/// Positions whose windows cover all of `gaps`, each with a pixel that no earlier one has.
///
/// `given` has the position on each axis that leaves no choice.
pub(super) fn cover(
    gaps: &Region,
    duty: &Region,
    core: &Window,
    given: [Option<i64>; 3],
) -> Vec<(Index, Index)> {
    let tiles: BTreeSet<Window> = gaps.windows().flat_map(|gap| gap.tiles(core.end)).collect();
    let mut added = BTreeSet::new();
    for tile in tiles {
        let left = uncovered(gaps.clipped(&tile), &added, core).hull();
        if left.is_empty() {
            continue;
        }
        let in_corner = |corner: usize| -> Index {
            let ends = |axis: usize| [left.start[axis], left.end[axis] - core.end[axis]];
            from_fn(|axis| given[axis].unwrap_or(ends(axis)[corner >> axis & 1]))
        };
        // Fewer windows come first, and then more context for the model.
        let gain = |at: &Index| {
            let window = core.shifted(*at);
            (
                uncovered(gaps.clipped(&window), &added, core).volume(),
                duty.clipped(&window).volume(),
            )
        };
        let corners: BTreeSet<Index> = (0..8).map(in_corner).collect();
        let best = corners.into_iter().max_by_key(gain);
        added.extend(best);
    }

    // A window in which nothing counts would have a loss of 0 / 0.
    let mut kept = BTreeSet::new();
    let with_own_pixel = |at: Index| {
        let own = uncovered(gaps.clipped(&core.shifted(at)), &kept, core).windows().next()?;
        kept.insert(at);
        Some((at, own.start))
    };
    added.into_iter().filter_map(with_own_pixel).collect()
}

/// The pixels of a window's core that lie in the part and have data in every layer.
pub(super) fn ground(dataset: &Dataset, shape: &Shape, place: Place) -> Result<Region> {
    let site = &dataset.core.sites[place.site];
    let group = group_of(dataset, shape, place.site);
    let core = dataset.stamps(site, shape)?.core.shifted(place.position);
    let near = dataset.sites_near(&dataset.scene(site).grid, &core)?;
    let each = near
        .into_iter()
        .filter(|(number, _)| group.contains(number))
        .map(|(_, site)| dataset.positions(site, &pixel_stamps(dataset, shape, site)?, &core));
    Ok(Region::union_of(each.collect::<Result<Vec<_>>>()?))
}
