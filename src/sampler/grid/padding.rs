//! Windows for the pixels that no whole window reaches.

use std::array::from_fn;
use std::collections::BTreeSet;

use super::Lattice;
use crate::geometry::{Index, Region, Window, Y, Z};

/// The pixels of `region` that no window at one of `positions` covers.
pub(super) fn uncovered(region: Region, positions: &BTreeSet<Index>, anchor: &Window) -> Region {
    let reach = region.hull().origins_meeting(anchor);
    let near = positions
        .range([reach.start[Z], reach.start[Y], i64::MIN]..)
        .filter(|at| reach.contains(&Window::new(**at, [1; 3])));
    region.without(&Region::union_of(near.map(|&at| anchor.shifted(at).into())))
}

/// Positions whose windows cover all of `gaps`, each with a pixel that no earlier one has.
///
/// `given` has the position on each axis that leaves no choice.
pub(super) fn cover(
    gaps: &Region,
    coverage: &Region,
    anchor: &Window,
    given: [Option<i64>; 3],
    lattice: Lattice,
) -> Vec<(Index, Index)> {
    let tiles = gaps.windows().flat_map(|gap| gap.relative_to(lattice.origin).tiles(anchor.end));
    let tiles = BTreeSet::from_iter(tiles.map(|tile| tile.shifted(lattice.origin)));
    let mut added = BTreeSet::new();
    for tile in tiles {
        let left = uncovered(gaps.clipped(&tile), &added, anchor).hull();
        if left.is_empty() {
            continue;
        }
        let last = from_fn(|axis| left.end[axis] - anchor.end[axis]);
        let ends = [lattice.before(left.start), lattice.after(last)];
        let in_corner = |corner: usize| -> Index {
            from_fn(|axis| given[axis].unwrap_or(ends[corner >> axis & 1][axis]))
        };
        // Fewer windows come first, and then more context for the model.
        let gain = |at: &Index| {
            let window = anchor.shifted(*at);
            (
                uncovered(gaps.clipped(&window), &added, anchor).volume(),
                coverage.clipped(&window).volume(),
            )
        };
        let corners: BTreeSet<Index> = (0..8).map(in_corner).collect();
        let best = corners.into_iter().max_by_key(gain);
        added.extend(best);
    }

    // A window in which nothing counts would have a loss of 0 / 0.
    let mut kept = BTreeSet::new();
    let with_own_pixel = |at: Index| {
        let own = uncovered(gaps.clipped(&anchor.shifted(at)), &kept, anchor).windows().next()?;
        kept.insert(at);
        Some((at, own.start))
    };
    added.into_iter().filter_map(with_own_pixel).collect()
}
