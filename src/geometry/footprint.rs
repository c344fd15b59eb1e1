//! The pixels of one grid that a raster on another covers.

use smallvec::SmallVec;

use super::{
    Bounds, CURVE_TOLERANCE, Grid, Index, Projection, Region, Search, Window, X, Y, Z, copies, scan,
};
use crate::error::Result;

/// The pixels of `within`, on `grid`, whose centres lie in `extent` of the grid `own`.
pub(crate) fn footprint(
    own: &Grid,
    extent: &Window,
    grid: &Grid,
    within: &Window,
) -> Result<Region> {
    if let Some(copies) = aligned_copies(own, extent, grid, within) {
        return Ok(match copies[..] {
            [(_, pixels)] => pixels.into(),
            _ => Region::union_of(copies.into_iter().map(|(_, pixels)| pixels.into())),
        });
    }
    let ends = [extent.start[Z], extent.end[Z]]
        .map(|slice| grid.depth.undo(own.depth.apply(slice as f64)));
    let mut within = *within;
    within.start[Z] = within.start[Z].max((ends[0].min(ends[1]) - 0.5).ceil() as i64);
    within.end[Z] = within.end[Z].min((ends[0].max(ends[1]) - 0.5).ceil() as i64);

    match by_outline(own, extent, grid, &within)? {
        Some(covered) => Ok(covered),
        None => by_patches(own, extent, grid, &within),
    }
}

/// Where the map between two CRSs is nearly flat both ways, the outline is simply projected.
fn by_outline(own: &Grid, extent: &Window, grid: &Grid, within: &Window) -> Result<Option<Region>> {
    let bounds = Bounds::of_window(extent);
    let around = Bounds::of_window(within).grown(2.0);
    let inwards = Projection::new(grid, own).near(bounds.centre());
    let nearby = (!inwards.is_affine()).then(|| inwards.smooth_bounds(&around));
    let Some(nearby) = nearby.transpose()?.flatten() else { return Ok(None) };
    if bounds.contains(&nearby) {
        return Ok(Some((*within).into()));
    }
    let [here, all] = [nearby, bounds].map(|bounds| bounds.mapped(&own.affine));
    let outwards = inwards.reversed().near(around.centre());
    match copies(own.wrap(), &here, &all).count() {
        0 => Ok(Some(Region::default())),
        // Only the part that is near is projected: the rest may have no place in the other CRS.
        1 if outwards.smooth_bounds(&nearby.intersection(&bounds))?.is_some() => {
            let ring = outwards.ring(&nearby.clip_ring(&bounds.corners()), CURVE_TOLERANCE)?;
            Ok(Some(scan::fill(&[ring], within)))
        }
        _ => Ok(None),
    }
}

fn by_patches(own: &Grid, extent: &Window, grid: &Grid, within: &Window) -> Result<Region> {
    // A raster that goes round the Earth leaves no gap between its ends, whatever the rounding.
    let spare = if own.goes_round(extent).is_some() { 1.0 } else { 0.0 };
    let bounds = Bounds::of_window(extent).grown_by([spare, 0.0]);
    let ring = bounds.corners().map(|corner| own.affine.apply(corner));
    let has_border = |image: &Bounds| {
        let image = image.unmapped(&own.affine);
        bounds.meets(&image) && !bounds.contains(&image)
    };
    let plane = own.plane();
    let search =
        Search { plane: &plane, extent: bounds.mapped(&own.affine), margin: 0.0, has_border };
    let mut covered = Vec::new();
    for patch in search.patches(grid, within)? {
        if patch.is_flat() && has_border(&patch.image) {
            covered.push(scan::fill(&[patch.pixels_of(&ring)], &patch.window));
        } else if bounds.holds(own.affine.undo(patch.centre)) {
            covered.push(patch.window.into());
        }
    }
    Ok(Region::union_of(covered))
}

/// The pixels of `within` that `extent` covers, each with what to subtract for the pixels of
/// `own`, if all lie on whole pixels.
pub(crate) fn aligned_copies(
    own: &Grid,
    extent: &Window,
    grid: &Grid,
    within: &Window,
) -> Option<Copies> {
    let offset = grid.offset_of(own, extent)?;
    let extent = extent.shifted(offset);
    let turn = match own.wrap() {
        Some(_) if extent.contains(within) => None,
        Some(wrap) => match own.columns_in_a_turn() {
            None if Bounds::of_window(&extent.hull(within)).mapped(&grid.affine).size()[0]
                > wrap.period =>
            {
                return None;
            }
            turn => turn,
        },
        None => None,
    };
    let mut copies = repeated(&extent, turn, within);
    copies.iter_mut().for_each(|(shift, _)| *shift = [Z, Y, X].map(|at| shift[at] + offset[at]));
    Some(copies)
}

/// Disjoint windows, each with how far it is from the pixels that it repeats.
pub(crate) type Copies = SmallVec<[(Index, Window); 1]>;

/// The parts of `within` that `extent` covers if it comes again every `turn` columns. A raster that
/// repeats a column gives its own where it has one.
pub(crate) fn repeated(extent: &Window, turn: Option<i64>, within: &Window) -> Copies {
    let mut copies = Copies::new();
    let mut add = |shift: i64, start: i64, end: i64| {
        let mut copy = *extent;
        (copy.start[X], copy.end[X]) = (start + shift, end + shift);
        copies
            .extend(Some(([0, 0, shift], copy.intersection(within))).filter(|it| !it.1.is_empty()));
    };
    let (start, end) = (extent.start[X], extent.end[X]);
    add(0, start, end);
    if let Some(turn) = turn.filter(|_| !within.is_empty()) {
        let first = (within.start[X] - end).div_euclid(turn) + 1;
        let last = (within.end[X] - 1 - start).div_euclid(turn);
        for turns in first..=last {
            match turns {
                ..0 => add(turns * turn, start, end.min(start + turn)),
                0 => {}
                1.. => add(turns * turn, start.max(end - turn), end),
            }
        }
    }
    copies
}
