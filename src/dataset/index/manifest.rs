//! A CSV file with a row for each crop.

use std::path::{Path, PathBuf};

use crate::error::{Result, bail};
use crate::parse::numbers;
use crate::parse::table::Table;

#[derive(Clone)]
pub(crate) struct Manifest {
    table: Table,
    pub(in crate::dataset) folder: PathBuf,
}

impl Manifest {
    pub(in crate::dataset) fn read(path: &Path) -> Result<Self> {
        let table = Table::read(path)?;
        if table.rows().next().is_none() {
            bail!(
                Config,
                "{}: has no rows below its header; add one for each crop",
                path.display()
            );
        }
        Ok(Self { table, folder: path.parent().unwrap_or(path).into() })
    }

    pub(crate) fn has(&self, column: &str) -> bool {
        self.table.column(column).is_some()
    }

    /// A column in which every row must have text.
    pub(crate) fn texts(&self, name: &str) -> Result<Vec<String>> {
        let column = self.table.require(name)?;
        let cells = self.table.rows().map(|row| match row.text(column) {
            "" => {
                bail!(Data, "{}: `{name}` is empty; fill it in, or remove the row", row.place())
            }
            text => Ok(text.to_owned()),
        });
        cells.collect()
    }

    /// A column that may have empty cells.
    pub(in crate::dataset) fn cells(&self, name: &str) -> Result<Vec<Option<&str>>> {
        let column = self.table.require(name)?;
        let texts = self.table.rows().map(|row| row.text(column));
        Ok(texts.map(|text| Some(text).filter(|text| !numbers::is_empty(text))).collect())
    }

    /// A column of numbers, with NaN where it is empty.
    pub(in crate::dataset) fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        let column = self.table.require(name)?;
        self.table.rows().map(|row| Ok(row.number(column)?.unwrap_or(f64::NAN))).collect()
    }

    /// How often each row is drawn, beside the others, if the manifest says.
    pub(crate) fn weights(&self) -> Result<Option<Vec<f64>>> {
        if !self.has("weight") {
            return Ok(None);
        }
        let weights = self.numbers("weight")?;
        match weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            Some(row) => bail!(
                Data,
                "{}: `weight` must be a number that is 0 or more",
                self.place(row as u32)
            ),
            None => Ok(Some(weights)),
        }
    }

    pub(crate) fn place(&self, row: u32) -> String {
        self.table.row(row as usize).map(|row| row.place()).unwrap_or_default()
    }
}
