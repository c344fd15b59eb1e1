//! Splits by the cells of one grid.

use std::collections::{BTreeMap, BTreeSet};

use super::cell_grid::CellSize;
use super::deal::{self, Unit};
use super::ground_area::{self, Weights};
use super::record::{Pieces, Record};
use super::{lengths, outline, slivers};
use crate::dataset::{Dataset, Limit, Slab};
use crate::error::{Result, bail};
use crate::geometry::{CellGrid, Index, Region, Ring, Window, X, Y, Z, Zone};
use crate::runtime::parallel_map;

pub(super) const MAX_CELLS: usize = 1_000_000;

fn too_many<T>() -> Result<T> {
    bail!(Config, "the split would have more than {MAX_CELLS} cells; make them larger")
}

/// What one site has in one cell.
#[derive(Clone, Copy)]
pub(super) struct Area {
    pub pixels: u64,
    pub hull: Window,
    /// The ground that no other site counts.
    pub distinct: f64,
}

/// For each site, the cells that it has ground in.
pub(super) type Areas = Vec<BTreeMap<Index, Area>>;

pub(super) fn areas(dataset: &Dataset, cells: &CellGrid) -> Result<Areas> {
    let weights = Weights::of(dataset)?;
    let cell =
        cells.grid.affine.determinant().abs() / lengths::units_per_metre(&cells.grid).powi(2);
    let measure = |number: usize| {
        let site = &dataset.core.sites[number];
        let scene = dataset.scene(site);
        let usable = dataset.usable(site, &site.ground)?;
        let hull = usable.hull();
        let ground = weights.area(scene, &Region::from(hull))? / cells.grid.depth.step.abs();
        if ground / cell > 4.0 * MAX_CELLS as f64 {
            return too_many();
        }
        let distinct = dataset.distinct_ground(number, usable.clone())?;
        let mut areas = BTreeMap::<Index, Area>::new();
        cells.visit(&scene.grid, &hull, |cell, inside| {
            let around = inside.hull();
            let own = usable.clipped(&around).intersection(&inside);
            if !own.is_empty() {
                let empty = Area { pixels: 0, hull: own.hull(), distinct: 0.0 };
                let area = areas.entry(cell).or_insert(empty);
                area.pixels += own.volume();
                area.hull = area.hull.hull(&empty.hull);
                area.distinct +=
                    weights.area(scene, &distinct.clipped(&around).intersection(&own))?;
            }
            if areas.len() > MAX_CELLS { too_many() } else { Ok(()) }
        })?;
        for (cell, area) in areas.clone().into_iter().filter(|_| weights.is_uneven) {
            if area.distinct == 0.0 && !ground_area::has_ground(&scene.grid, &area.hull)? {
                areas.remove(&cell);
            }
        }
        Ok(areas)
    };
    parallel_map("measuring cells", dataset.core.sites.len(), measure)
}

/// The cell in the middle of a site's window.
pub(super) fn cell_at(
    dataset: &Dataset,
    cells: &CellGrid,
    site: usize,
    window: &Window,
) -> Result<Option<Index>> {
    cells.cell_at(&dataset.scene(&dataset.core.sites[site]).grid, window)
}

/// Deals the cells that have no part yet, in squares of `together` a side. Given the `automatic`
/// size that they were made by, squares that are too thin for its window join a neighbour.
pub(super) fn deal(
    dataset: &Dataset,
    record: &mut Record,
    areas: &Areas,
    together: i64,
    automatic: Option<&CellSize>,
    attempt: u64,
) -> Result<()> {
    let Pieces::Cells(known) = &record.pieces else { return Ok(()) };
    let cells = record.cells();
    let mut parts: BTreeMap<Index, Option<usize>> =
        known.iter().map(|&(cell, part)| (cell, Some(part))).collect();
    areas.iter().flatten().for_each(|(cell, _)| _ = parts.entry(*cell).or_default());
    if parts.len() > MAX_CELLS {
        return too_many();
    }
    let square = |cell: Index| cell.map(|at| at.div_euclid(together));
    let squares: BTreeSet<Index> = parts.keys().map(|&cell| square(cell)).collect();
    let joined = automatic.map(|size| slivers::joined(dataset, &cells, size, areas, square));
    let joined = joined.transpose()?.filter(|it| squares.len() - it.len() >= record.parts.len());
    let joined = joined.unwrap_or_default();
    let numbers: BTreeMap<Index, usize> =
        squares.into_iter().filter(|square| !joined.contains_key(square)).zip(0..).collect();
    let unit_of =
        |cell: Index| numbers.get(joined.get(&square(cell)).unwrap_or(&square(cell))).copied();
    let unit = |cell: Index| unit_of(cell).expect("every cell with ground has a unit");

    let mut units = vec![Unit::default(); numbers.len()];
    parts.iter().for_each(|(&cell, &part)| units[unit(cell)].part = part);
    areas.iter().flatten().for_each(|(&cell, area)| units[unit(cell)].area += area.distinct);
    deal::survey(dataset, record, &mut units, |site, window| {
        Ok(cell_at(dataset, &cells, site, window)?.and_then(unit_of))
    })?;

    let dealt = deal::deal(&units, record, attempt, "cells")?;
    let new = parts.into_iter().filter(|(_, part)| part.is_none());
    let new = new.map(|(cell, _)| (cell, dealt[unit(cell)]));
    record.pieces = Pieces::Cells(known.iter().copied().chain(new).collect());
    Ok(())
}

/// The cells that more than one part claims, as a hand-edited file may have them.
pub(super) fn contested(cells: &[(Index, usize)]) -> BTreeSet<Index> {
    let mut first = BTreeMap::new();
    cells
        .iter()
        .filter(|(cell, part)| first.entry(*cell).or_insert(*part) != part)
        .map(|(cell, _)| *cell)
        .collect()
}

pub(super) fn limit(
    dataset: &Dataset,
    record: &Record,
    cells: &[(Index, usize)],
    chosen: &[bool],
    is_strict: bool,
) -> Result<Limit> {
    let grid = record.cells();
    let contested = if is_strict { contested(cells) } else { BTreeSet::new() };
    // For each slice of cells, those of the other parts and those of the chosen ones.
    let mut slices = BTreeMap::<i64, [BTreeSet<[i64; 2]>; 2]>::new();
    for (cell, part) in cells {
        slices.entry(cell[Z]).or_default()[usize::from(chosen[*part] && !contested.contains(cell))]
            .insert([cell[X], cell[Y]]);
    }
    let slab = |(slice, [others, own]): (i64, [BTreeSet<[i64; 2]>; 2])| {
        let rings = |cells: &BTreeSet<[i64; 2]>| -> Vec<Ring> {
            outline::trace(cells).iter().map(|ring| grid.place(ring)).collect()
        };
        let others = if record.buffer > 0.0 { rings(&others) } else { Vec::new() };
        let depths = match dataset.core.is_volume {
            true => [slice, slice + 1].map(|slice| record.frame.depth.apply(slice as f64)),
            false => [f64::MIN, f64::MAX],
        };
        let zone = Zone::apart_from(record.frame.crs.clone(), rings(&own), &others, record.buffer)?;
        Ok(Slab { depths, zone })
    };
    Ok(Limit::Ground {
        slabs: slices.into_iter().map(slab).collect::<Result<_>>()?,
        clearance: record.buffer * lengths::depth_per_length(dataset) / 2.0,
        cells: Some(grid),
    })
}
