//! Joins cells that are too thin for a window to a neighbour, so that both go to one part.

use std::collections::{BTreeMap, BTreeSet};

use super::cell_grid::CellSize;
use super::cells::Areas;
use super::lengths::units_per_ground_metre;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::geometry::{CellGrid, Crs, Index, Window, Z};

/// Where no window size is given, a cell is thin if it has less than this share of its side.
const THIN: f64 = 0.25;

/// For each thin group of cells, the group beside it that it joins. `group` gives a cell's.
pub(super) fn joined(
    dataset: &Dataset,
    cells: &CellGrid,
    size: &CellSize,
    areas: &Areas,
    group: impl Fn(Index) -> Index,
) -> Result<BTreeMap<Index, Index>> {
    let mut in_scenes = BTreeMap::<(Index, u32), (u64, Window)>::new();
    let mut ground = BTreeMap::<Index, f64>::new();
    for (site, areas) in dataset.core.sites.iter().zip(areas) {
        for (cell, area) in areas {
            let known = in_scenes.entry((group(*cell), site.scene)).or_insert((0, area.hull));
            *known = (known.0 + area.pixels, known.1.hull(&area.hull));
            *ground.entry(group(*cell)).or_default() += area.distinct;
        }
    }
    let unit = cells.grid.crs.as_ref().map_or(1.0, Crs::nominal_metres);
    let side = cells.grid.affine.steps()[0] * unit;
    let buffer = size.buffer * units_per_ground_metre(dataset, &cells.grid)? * unit;
    let is_roomy = |scene: u32, pixels: u64, hull: &Window| {
        let scene = &dataset.core.scenes[scene as usize];
        let pixel = scene.pixel_size();
        (0..3).filter(|&axis| axis != Z || dataset.core.is_volume).all(|axis| {
            let window = size.window.map_or(THIN * side / pixel, |window| window[axis] as f64);
            let wanted = (window + buffer / pixel / 2.0).min(scene.hull.len(axis) as f64);
            // The mean thickness, which is half of the hull's for a triangle.
            pixels as f64 / hull.volume() as f64 * hull.len(axis) as f64 >= wanted - 1e-9
        })
    };
    let roomy =
        in_scenes.iter().filter(|((_, scene), (pixels, hull))| is_roomy(*scene, *pixels, hull));
    let roomy: BTreeSet<Index> = roomy.map(|((group, _), _)| *group).collect();

    // Sides join in the first round, corners in the second, and those of a volume in the third.
    let mut joined = BTreeMap::<Index, Index>::new();
    for _ in 0..3 {
        let host = |group: Index| roomy.get(&group).or(joined.get(&group)).copied();
        let best = |thin: Index| {
            let beside = (0..3).flat_map(|axis| {
                [-1, 1]
                    .map(|step| std::array::from_fn(|at| thin[at] + step * i64::from(at == axis)))
            });
            let hosts = beside.filter_map(|other| Some((ground.get(&other)?, host(other)?)));
            Some((thin, hosts.max_by(|a, b| a.0.total_cmp(b.0))?.1))
        };
        let waiting = ground.keys().copied().filter(|&group| host(group).is_none());
        let found: Vec<_> = waiting.filter_map(best).collect();
        joined.extend(found);
    }
    Ok(joined)
}
