//! Splits by the cells of one grid.

use std::collections::{BTreeMap, BTreeSet};

use super::assign::{self, Unit};
use super::cell_areas::{Areas, MAX_CELLS, too_many};
use super::cell_grid::CellSize;
use super::{outline, slivers};
use crate::dataset::{Dataset, Limit, Slab};
use crate::error::Result;
use crate::geometry::{CellGrid, Index, Ring, Window, X, Y, Z, Zone};
use crate::split::lengths;
use crate::split::record::{Assignments, Record};

/// The cell in the middle of a placement's window.
pub(crate) fn cell_at(
    dataset: &Dataset,
    cells: &CellGrid,
    placement: usize,
    window: &Window,
) -> Result<Option<Index>> {
    cells.cell_at(&dataset.scene(&dataset.placements()[placement]).grid, window)
}

/// Assigns the cells that have no part yet, in squares of `together` a side. Given the `automatic`
/// size that they were made by, squares that are too thin for its window may join a neighbour.
pub(crate) fn assign(
    dataset: &Dataset,
    record: &mut Record,
    areas: &Areas,
    together: i64,
    automatic: Option<&CellSize>,
    attempt: u64,
) -> Result<()> {
    let Assignments::Cells(known) = &record.assignments else { return Ok(()) };
    let cells = record.cells();
    let mut parts: BTreeMap<Index, Option<usize>> =
        known.iter().map(|&(cell, part)| (cell, Some(part))).collect();
    areas.all().for_each(|(cell, _)| _ = parts.entry(*cell).or_default());
    if parts.len() > MAX_CELLS {
        return too_many();
    }
    let square = |cell: Index| cell.map(|at| at.div_euclid(together));
    let squares: BTreeSet<Index> = parts.keys().map(|&cell| square(cell)).collect();
    let assign_with = |joined: &BTreeMap<Index, Index>| -> Result<BTreeMap<Index, usize>> {
        let own = squares.iter().copied().filter(|square| !joined.contains_key(square));
        let numbers: BTreeMap<Index, usize> = own.zip(0..).collect();
        let unit = |square: Index| numbers[joined.get(&square).unwrap_or(&square)];
        let mut units = vec![Unit::default(); numbers.len()];
        parts.iter().for_each(|(&cell, &part)| units[unit(square(cell))].part = part);
        for &(cell, area) in areas.all() {
            units[unit(square(cell))].area += area.distinct;
        }
        assign::survey(dataset, record, &mut units, |placement, window| {
            let square = cell_at(dataset, &cells, placement, window)?.map(square);
            Ok(square.filter(|square| squares.contains(square)).map(unit))
        })?;
        let assigned = assign::assign(&units, record, attempt, "cells")?;
        Ok(squares.iter().map(|&square| (square, assigned[unit(square)])).collect())
    };
    let mut assigned = assign_with(&BTreeMap::new())?;
    if let Some(size) = automatic {
        let slivers = slivers::find(dataset, &cells, size, areas, square)?;
        let joined = slivers.joined();
        if slivers.waste_ground(&assigned) && squares.len() - joined.len() >= record.parts.len() {
            assigned = assign_with(&joined)?;
        }
    }
    let new = parts.into_iter().filter(|(_, part)| part.is_none());
    let new = new.map(|(cell, _)| (cell, assigned[&square(cell)]));
    record.assignments = Assignments::Cells(known.iter().copied().chain(new).collect());
    Ok(())
}

/// The cells that more than one part claims, as a hand-edited file may have them.
pub(crate) fn contested(cells: &[(Index, usize)]) -> BTreeSet<Index> {
    let mut sorted = cells.to_vec();
    sorted.sort_unstable();
    let is_contested = |pair: &&[(Index, usize)]| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1;
    sorted.windows(2).filter(is_contested).map(|pair| pair[0].0).collect()
}

pub(crate) fn limit(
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
        let depths = match dataset.is_volume() {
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
