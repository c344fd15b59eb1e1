//! Joins cells that are too thin for a window to a neighbour, so that both go to one part.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::cell_areas::Areas;
use super::cell_grid::CellSize;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::geometry::{CellGrid, Index, Window, Z};
use crate::split::lengths::units_per_ground_metre;

/// Where no window size is given, a cell is thin if it has less than this share of its side.
const THIN: f64 = 0.25;

/// A part may have this share of its ground in thin cells that stand alone, which padding covers.
const TOLERATED: f64 = 0.01;

/// Groups of cells with their ground, and those of them that can hold a window.
pub(super) struct Slivers {
    ground: BTreeMap<Index, f64>,
    wide: BTreeSet<Index>,
}

/// `group` gives the group of a cell.
pub(super) fn find(
    dataset: &Dataset,
    cells: &CellGrid,
    size: &CellSize,
    areas: &Areas,
    group: impl Fn(Index) -> Index,
) -> Result<Slivers> {
    let mut in_scenes = BTreeMap::<(Index, u32), (u64, Window)>::new();
    let mut ground = BTreeMap::<Index, f64>::new();
    areas.all().for_each(|(cell, area)| *ground.entry(group(*cell)).or_default() += area.distinct);
    let mut seen = HashSet::new();
    let mut rest = &areas.last_repeats[..];
    for placements in dataset.placements().chunk_by(|a, b| a.scene == b.scene) {
        let own;
        (own, rest) = rest.split_at(placements.len());
        // A scene that repeats another has the same thin cells.
        if seen.insert((own, dataset.scene(&placements[0]).hull)) {
            for (cell, area) in own.iter().flat_map(|&number| &areas.measured[number]) {
                let key = (group(*cell), placements[0].scene);
                let known = in_scenes.entry(key).or_insert((0, area.hull));
                *known = (known.0 + area.pixels, known.1.hull(&area.hull));
            }
        }
    }
    let unit = cells.grid.unit();
    let side = cells.grid.affine.steps()[0] * unit;
    let buffer = size.buffer * units_per_ground_metre(dataset, &cells.grid)? * unit;
    let is_wide = |scene: u32, pixels: u64, hull: &Window| {
        let scene = &dataset.scenes()[scene as usize];
        let pixel = scene.pixel_size();
        (0..3).filter(|&axis| axis != Z || dataset.is_volume()).all(|axis| {
            let window = size.window.map_or(THIN * side / pixel, |window| window[axis] as f64);
            let wanted = (window + buffer / pixel / 2.0).min(scene.hull.len(axis) as f64);
            // The mean thickness, which is half of the hull's for a triangle.
            pixels as f64 / hull.volume() as f64 * hull.len(axis) as f64 >= wanted - 1e-9
        })
    };
    let wide =
        in_scenes.iter().filter(|((_, scene), (pixels, hull))| is_wide(*scene, *pixels, hull));
    let wide: BTreeSet<Index> = wide.map(|((group, _), _)| *group).collect();
    Ok(Slivers { ground, wide })
}

impl Slivers {
    /// The groups with ground that share a side with a group.
    fn beside(&self, group: Index) -> impl Iterator<Item = Index> {
        let moved =
            move |axis, step| std::array::from_fn(|at| group[at] + step * i64::from(at == axis));
        let all = (0..3).flat_map(move |axis| [-1, 1].map(|step| moved(axis, step)));
        all.filter(|other| self.ground.contains_key(other))
    }

    /// For each thin group, the wide one that it joins.
    pub(super) fn joined(&self) -> BTreeMap<Index, Index> {
        // Sides join in the first round, corners in the second, and those of a volume in the third.
        let mut joined = BTreeMap::<Index, Index>::new();
        for _ in 0..3 {
            let host = |group: Index| self.wide.get(&group).or(joined.get(&group)).copied();
            let best = |thin: Index| {
                let hosts =
                    self.beside(thin).filter_map(|other| Some((self.ground[&other], host(other)?)));
                Some((thin, hosts.max_by(|a, b| a.0.total_cmp(&b.0))?.1))
            };
            let waiting = self.ground.keys().copied().filter(|&group| host(group).is_none());
            let found: Vec<_> = waiting.filter_map(best).collect();
            joined.extend(found);
        }
        joined
    }

    /// Whether an assignment leaves a part with much ground that has no room of its own beside it.
    pub(super) fn waste_ground(&self, parts: &BTreeMap<Index, usize>) -> bool {
        let mut totals = BTreeMap::<usize, [f64; 2]>::new();
        for (&group, area) in &self.ground {
            let is_own = |other: &Index| parts[other] == parts[&group];
            let has_room = self.wide.contains(&group)
                || self.beside(group).any(|other| is_own(&other) && self.wide.contains(&other))
                || self.beside(group).all(|other| is_own(&other));
            let [all, alone] = totals.entry(parts[&group]).or_default();
            *all += area;
            *alone += if has_room { 0.0 } else { *area };
        }
        totals.values().any(|[all, alone]| *alone > TOLERATED * all)
    }
}
