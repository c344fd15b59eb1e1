//! A CSV file with a row for each crop.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Layer;
use super::entries::{Entries, Entry};
use super::opening::Opening;
use crate::error::{Result, bail};
use crate::parse::table::Table;
use crate::storage::Address;

pub(crate) struct Manifest {
    table: Table,
    folder: PathBuf,
}

impl Manifest {
    pub(super) fn read(path: &Path) -> Result<Self> {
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

    /// A column of numbers, with NaN where it is empty.
    pub(super) fn numbers(&self, name: &str) -> Result<Vec<f64>> {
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

    pub(super) fn entries(&self, opening: &Opening, name: &str, layer: &Layer) -> Result<Entries> {
        let mut spellings = HashMap::new();
        let entry = |(path, row): (String, u32)| {
            // A manifest from Windows has backslashes between folders.
            let is_literal = !path.contains('\\') || self.folder.join(&path).exists();
            let path = if is_literal { path } else { path.replace('\\', "/") };
            let address = Address::parse(&path, &self.folder, &opening.remote)
                .map_err(|error| error.at(self.place(row)))?;
            // Rows that name one file share its ground, however they spell its path.
            let address = match address.path().and_then(resolved) {
                Some(file) => spellings.entry(file).or_insert(address).clone(),
                None => address,
            };
            Ok(Entry { row: Some(row), ..Entry::single(layer, address, None) })
        };
        let entries = self.texts(name)?.into_iter().zip(0..).map(entry).collect::<Result<_>>()?;
        Ok(Entries::of_single_files(layer, entries))
    }
}

/// A path with its links and dots followed. An array inside a file keeps its own name.
fn resolved(path: &Path) -> Option<PathBuf> {
    path.ancestors()
        .find_map(|outer| Some(outer.canonicalize().ok()?.join(path.strip_prefix(outer).ok()?)))
}
