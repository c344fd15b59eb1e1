//! What the places of a list have beside their positions.

use serde_json::{Map, Value};

use crate::format::DataType;
use crate::geometry::Index;
use crate::parse::period::Period;
use crate::vector::Cell;

/// All rows of the list, those of other parts too.
#[derive(Debug, Default)]
pub(crate) struct Places {
    pub(super) columns: Vec<String>,
    /// Row by row: the id, and then the columns.
    pub(super) cells: Vec<Cell>,
    /// The dates that each row's stacks may show. Empty if the list has none.
    pub(super) times: Vec<Option<Period>>,
    /// The size of each row's window. Empty if all have one size.
    pub(super) sizes: Vec<Index>,
    /// Where each row lies in its pixel. Empty unless the windows are single pixels.
    pub(super) points: Vec<[f32; 2]>,
}

impl Places {
    pub(crate) fn columns(&self) -> &[String] {
        &self.columns
    }

    pub(crate) fn id(&self, row: usize) -> &Cell {
        &self.cells[row * (1 + self.columns.len())]
    }

    pub(crate) fn cells(&self, row: usize) -> &[Cell] {
        &self.cells[row * (1 + self.columns.len()) + 1..][..self.columns.len()]
    }

    pub(crate) fn named_cells(&self, row: usize) -> Map<String, Value> {
        self.columns.iter().cloned().zip(self.cells(row).iter().map(Cell::to_json)).collect()
    }

    pub(crate) fn differ_in_size(&self) -> bool {
        !self.sizes.is_empty()
    }

    /// The columns of numbers, each with its place and the type of its array.
    pub(crate) fn numeric_columns(&self) -> impl Iterator<Item = (usize, &str, DataType)> {
        self.columns.iter().enumerate().filter_map(|(column, name)| {
            let cells = || self.cells.iter().skip(1 + column).step_by(1 + self.columns.len());
            let are_whole = cells().all(|cell| matches!(cell, Cell::Whole(_)));
            let data_type = if are_whole { DataType::I64 } else { DataType::F32 };
            let has_text = cells().any(|cell| matches!(cell, Cell::Text(_)));
            (!has_text).then_some((column, name.as_str(), data_type))
        })
    }
}
