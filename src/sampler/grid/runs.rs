//! Lays windows over each scene: on a lattice, and then wherever that leaves pixels out.

use std::array::from_fn;
use std::collections::BTreeSet;
use std::ops::Range;

use super::Lattice;
use super::padding::{self, uncovered};
use crate::dataset::{Kind, Placement, SampleWindows};
use crate::error::{Result, bail};
use crate::geometry::{Index, Region, Size, Window, X, Y, Z};
use crate::sampler::SampleSpace;

/// Along a slanting border every step would need a window of its own, so a tile of it gets this
/// many, and padded windows take the rest.
const MAX_EXTRA_ON_SLANT: usize = 4;
/// A gap of more boxes than this is taken for such a border.
const SLANT_BOXES: usize = 16;
const MAX_ROWS: usize = 1 << 22;
/// A region for each of so many rows would take several times their own memory.
const RUNS_AT_ONCE: usize = 4096;

/// Windows of one placement that follow each other along x.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub placement: u32,
    pub count: u32,
    pub first: Index,
    /// The windows in all earlier runs.
    pub before: u64,
    /// Whether their anchors may run past the part or the data.
    pub is_padded: bool,
}

impl Run {
    pub(super) fn at(&self, steps: u64, step: i64) -> Index {
        [self.first[Z], self.first[Y], self.first[X] + steps as i64 * step]
    }
}

/// The pixels from the first window of each run to its last.
fn spanned(runs: &[Run], step: i64, anchor: &Window) -> Region {
    let of_run = |run: &Run| {
        let window = |steps: u32| anchor.shifted(run.at(steps.into(), step));
        window(0).hull(&window(run.count - 1))
    };
    let of_runs = |runs: &[Run]| {
        Region::union_of(joined(joined(runs.iter().map(of_run), X), Y).map(Region::from))
    };
    Region::union_of(runs.chunks(RUNS_AT_ONCE).map(of_runs))
}

/// Makes one window of those in a row that go on from each other along `axis`.
fn joined(windows: impl Iterator<Item = Window>, axis: usize) -> impl Iterator<Item = Window> {
    let mut windows = windows.peekable();
    std::iter::from_fn(move || {
        let mut whole = windows.next()?;
        while let Some(next) = windows.next_if(|next| {
            (whole.start[axis]..=whole.end[axis]).contains(&next.start[axis])
                && (0..3).all(|other| other == axis || next.range(other) == whole.range(other))
        }) {
            whole = whole.hull(&next);
        }
        Some(whole)
    })
}

/// How many pixels of `coverage` the windows of one scene reach.
pub(super) fn reached(runs: &[Run], step: i64, anchor: &Window, coverage: &Region) -> u64 {
    // Where windows leave gaps along x, all lie on one lattice.
    let origin = runs.first().map_or(0, |run| run.first[X]);
    let width = anchor.end[X].min(step);
    let columns_before =
        |x: i64| (x - origin).div_euclid(step) * width + (x - origin).rem_euclid(step).min(width);
    let pixels = |part: Window| {
        let columns = columns_before(part.end[X]) - columns_before(part.start[X]);
        (part.len(Z) * part.len(Y)) as u64 * columns as u64
    };
    coverage.intersection(&spanned(runs, step, anchor)).windows().map(pixels).sum()
}

pub(super) fn lay_out(
    space: &SampleSpace,
    group: Range<usize>,
    stride: Index,
    lattice: Lattice,
) -> Result<Vec<Run>> {
    let SampleSpace { dataset, shape, .. } = space;
    let SampleWindows { anchor, guarded, .. } = space.windows(group.start)?;
    let is_padded = !guarded.contains(&anchor);
    let run = |placement, count, first| Run { placement, count, first, before: 0, is_padded };
    let coverage = space.coverage(group.clone(), None)?;
    let useful = coverage.swept(&Window::of_shape([1; 3]).origins_meeting(&anchor));
    // Where files of a scene overlap, a position goes to the top one.
    let mut by_placement: Vec<(u32, Region)> = Vec::new();
    for number in group.clone() {
        let Placement { window, asset, .. } = *space.placement(number);
        let offered = |by: usize| dataset.positions(&space.windows(by)?, &window);
        let mut positions = offered(number)?.intersection(&useful.clipped(&window));
        for other in space.near_in_group(number, &window)? {
            let above = space.placement(other);
            if above.asset > asset && !above.window.intersection(&window).is_empty() {
                positions = positions.without(&offered(other)?);
            }
        }
        by_placement.push((number as u32, positions));
    }
    let positions = Region::union_of(by_placement.iter().map(|(_, positions)| positions.clone()));
    let hull = positions.hull();
    let leaves_gaps = (0..3).any(|axis| stride[axis] > anchor.end[axis]);

    // Layers that keep their resolution are then not resampled.
    let in_step = match hull.is_empty() || !lattice.is_anywhere() {
        true => Vec::new(),
        false => dataset.starts_in_step(&space.windows(group.start)?, hull.start)?,
    };
    let is_inside = |start: &Index| hull.contains(&Window::new(*start, [1; 3]));
    let origin = in_step.into_iter().find(is_inside).unwrap_or(lattice.after(hull.start));
    let last = lattice.before(hull.end.map(|end| end - 1));

    // The lattice's lines that cross a range, and the one flush with the end.
    let lines = |axis: usize, range: Range<i64>| {
        let steps = [range.start, range.end]
            .map(|at| ((at - origin[axis]).max(0) as u64).div_ceil(stride[axis] as u64) as i64);
        let last = last[axis];
        let is_flush =
            !leaves_gaps && range.contains(&last) && (last - origin[axis]) % stride[axis] != 0;
        (origin[axis] + steps[0] * stride[axis], steps[1] - steps[0], is_flush.then_some(last))
    };
    let along = |axis: usize, window: &Window| {
        let (first, count, flush) = lines(axis, window.range(axis));
        (0..count).map(move |step| first + step * stride[axis]).chain(flush)
    };
    let boxes = || {
        by_placement.iter().flat_map(|(placement, positions)| {
            positions.windows().map(move |window| (*placement, window))
        })
    };
    let rows_in = |window: Window| {
        let [z, y, x] = [Z, Y, X].map(|axis| lines(axis, window.range(axis)));
        [z, y, (x.0, x.1.min(1), x.2)]
            .map(|(_, count, flush)| count as usize + usize::from(flush.is_some()))
            .into_iter()
            .fold(1, usize::saturating_mul)
    };
    let rows = boxes().map(|(_, window)| rows_in(window)).fold(0, usize::saturating_add);
    if rows > MAX_ROWS {
        bail!(
            Config,
            "the grid would have more than {MAX_ROWS} rows of windows in a scene; use a larger \
             stride"
        );
    }
    let mut runs = Vec::with_capacity(rows);
    for (placement, window) in boxes().filter(|(_, window)| rows_in(*window) > 0) {
        let (x, count, flush) = lines(X, window.range(X));
        for (z, y) in along(Z, &window).flat_map(|z| along(Y, &window).map(move |y| (z, y))) {
            let starts =
                (count > 0).then_some((x, count as u32)).into_iter().chain(flush.map(|x| (x, 1)));
            runs.extend(starts.map(|(x, count)| run(placement, count, [z, y, x])));
        }
    }
    if !leaves_gaps && lattice.is_anywhere() {
        let gaps = coverage
            .intersection(&positions.swept(&anchor))
            .without(&spanned(&runs, stride[X], &anchor));
        for first in fill_gaps(&gaps, &positions, &anchor) {
            let pixel = Window::new(first, [1; 3]);
            let owner = space
                .near_in_group(group.start, &pixel)?
                .map(|placement| &by_placement[placement - group.start])
                .find(|(_, positions)| !positions.clipped(&pixel).is_empty());
            runs.extend(owner.map(|&(placement, _)| run(placement, 1, first)));
        }
    }
    // A target describes a whole window, and may lie in what a padded one must not show.
    if shape.pad && !leaves_gaps && !dataset.has(Kind::Target) {
        let gaps = coverage.without(&spanned(&runs, stride[X], &anchor));
        let corner = space.placement(group.start).window.start;
        let given = from_fn(|axis| (shape.size[axis] == Size::WHOLE).then_some(corner[axis]));
        for (first, pixel) in padding::cover(&gaps, &coverage, &anchor, given, lattice) {
            let pixel = Window::new(pixel, [1; 3]);
            for owner in space.near_in_group(group.start, &pixel)? {
                if !space.coverage([owner], Some(&pixel))?.is_empty() {
                    runs.push(Run { is_padded: true, ..run(owner as u32, 1, first) });
                    break;
                }
            }
        }
    }
    runs.sort_unstable_by_key(|run| run.first);
    Ok(runs)
}

/// Positions whose windows cover the gaps, chosen greedily tile by tile.
fn fill_gaps(gaps: &Region, positions: &Region, anchor: &Window) -> Vec<Index> {
    let tiles: BTreeSet<Window> = gaps.windows().flat_map(|gap| gap.tiles(anchor.end)).collect();
    let mut added = BTreeSet::<Index>::new();
    for tile in tiles {
        let mut left = uncovered(gaps.clipped(&tile), &added, anchor);
        let most =
            if left.windows().nth(SLANT_BOXES).is_some() { MAX_EXTRA_ON_SLANT } else { usize::MAX };
        let candidates = positions.clipped(&tile.origins_meeting(anchor));
        for _ in 0..most {
            // Gaps further on along x and y are yet to be filled, so windows reach for them.
            let corners = [left.windows().next(), Some(left.hull())]
                .into_iter()
                .flatten()
                .map(|gap| gap.start);
            let nearest = |corner: Index| {
                candidates.windows().map(move |room| {
                    from_fn(|axis| corner[axis].clamp(room.start[axis], room.end[axis] - 1))
                })
            };
            let gain = |at: &Index| left.clipped(&anchor.shifted(*at)).volume();
            let Some(best) = corners.flat_map(nearest).max_by_key(gain).filter(|at| gain(at) > 0)
            else {
                break;
            };
            left = left.without(&anchor.shifted(best).into());
            added.insert(best);
        }
    }
    added.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_of_a_plain_grid_join_into_one_window() {
        let rows = (0..1000).flat_map(|y| {
            [Window::new([0, 3 * y, 0], [1, 4, 8]), Window::new([0, 3 * y, 6], [1, 4, 4])]
        });
        assert_eq!(Vec::from_iter(joined(joined(rows, X), Y)), [Window::of_shape([1, 3001, 10])]);
    }
}
