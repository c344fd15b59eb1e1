//! What the jackknife leaves out in turn: cells, or whole files where those were assigned.

use std::collections::{BTreeMap, BTreeSet};

use super::interval::FEWEST_CELLS;
use crate::dataset::{Dataset, Placement};
use crate::error::Result;
use crate::geometry::{CellGrid, Index, Length, Projection, Region, Ring};
use crate::split::units_of_files;

pub(super) struct Units {
    pub cells: CellGrid,
    /// The unit of each file of the first image layer, if units are not cells.
    files: Option<BTreeMap<u32, Index>>,
    /// What to call one.
    pub noun: &'static str,
}

impl Units {
    pub(super) fn new(dataset: &Dataset, cell_size: Option<Length>) -> Result<Self> {
        let of_cells = |cells| Self { cells, files: None, noun: "cell" };
        if let Some(size) = cell_size {
            return CellGrid::with_size(dataset, size).map(of_cells);
        }
        let cells = CellGrid::of(dataset)?;
        let assigned = dataset.file_limit();
        if assigned.is_none() && (dataset.cells().is_some() || !dataset.has_own_spaces()) {
            return Ok(of_cells(cells));
        }
        let group = assigned.and_then(|files| files.group.as_deref());
        let units = units_of_files(dataset, group).map_err(|it| it.at("the split's groups"))?;
        let placements = dataset.placements().iter().zip(units).filter(|it| dataset.includes(it.0));
        let files = BTreeMap::from_iter(
            placements.map(|(placement, unit)| (placement.asset, [0, 0, unit as i64])),
        );
        if assigned.is_none() && BTreeSet::from_iter(files.values()).len() < FEWEST_CELLS {
            return Ok(of_cells(cells));
        }
        Ok(Self { cells, files: Some(files), noun: if group.is_some() { "group" } else { "file" } })
    }

    /// The pixels of a placement's region that each unit has.
    pub(super) fn divide(
        &self,
        dataset: &Dataset,
        placement: &Placement,
        region: &Region,
    ) -> Result<Vec<(Index, Region)>> {
        if let Some(files) = &self.files {
            return Ok(vec![(files[&placement.asset], region.clone())]);
        }
        let mut cells = self.cells.pixels(dataset.grid(placement), &region.hull())?;
        cells.iter_mut().for_each(|(_, pixels)| *pixels = pixels.intersection(region));
        // Pixels beside the Earth's disc have no cell, but count if they have labels.
        if cells.iter().map(|(_, pixels)| pixels.volume()).sum::<u64>() < region.volume() {
            let placed = Region::union_of(cells.iter().map(|(_, pixels)| pixels.clone()));
            cells.push((cells.first().map_or([0; 3], |cell| cell.0), region.without(&placed)));
        }
        Ok(cells)
    }

    /// The polygons of each of these units, in the plane of the cells.
    pub(super) fn outlines(
        &self,
        dataset: &Dataset,
        units: impl Iterator<Item = Index>,
    ) -> Result<BTreeMap<Index, Vec<Vec<Ring>>>> {
        let Some(files) = &self.files else {
            return Ok(units.map(|cell| (cell, vec![vec![self.cells.outline(cell)]])).collect());
        };
        let plane = self.cells.grid.plane();
        let mut outlines = BTreeMap::from_iter(units.map(|unit| (unit, Vec::new())));
        for placement in dataset.placements() {
            if let Some(own) = files.get(&placement.asset).and_then(|unit| outlines.get_mut(unit)) {
                let projection = Projection::new(dataset.grid(placement), &plane);
                own.push(projection.outline(&placement.ground, self.cells.west)?);
            }
        }
        Ok(outlines)
    }
}
