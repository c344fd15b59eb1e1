//! A layer's files, grouped into acquisitions, and those of a manifest.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::dataset::config::{Layer, Quality};
use crate::dataset::index::{Listed, Manifest};
use crate::dataset::open::opening::Opening;
use crate::error::Result;
use crate::parse::period::Period;
use crate::storage::{Address, FileVersion};

/// The files of one acquisition, in the order of their bands.
pub(in crate::dataset::open) struct Entry {
    pub files: Vec<Listed>,
    pub quality: Option<Listed>,
    pub time: Option<Period>,
    pub hour: Option<u8>,
    pub row: Option<u32>,
}

/// A layer's acquisitions, with the names of its bands if its files give them.
pub(in crate::dataset::open) struct Entries {
    pub entries: Vec<Entry>,
    pub band_names: Vec<String>,
    pub quality: Option<Quality>,
}

impl Entry {
    pub(in crate::dataset::open) fn all_files(&self) -> impl Iterator<Item = &Listed> {
        self.files.iter().chain(&self.quality)
    }

    /// An acquisition that is all in one file.
    pub(super) fn single(layer: &Layer, address: Address, version: Option<FileVersion>) -> Self {
        let file = |bands| Listed { bands, ..Listed::new(address.clone(), version.clone()) };
        let quality = layer.quality.as_ref().and_then(|quality| quality.band.clone());
        Self {
            files: vec![file(layer.bands.clone())],
            quality: quality.map(|band| file(vec![band])),
            time: None,
            hour: None,
            row: None,
        }
    }
}

impl Entries {
    pub(super) fn of_single_files(layer: &Layer, entries: Vec<Entry>) -> Self {
        Self { entries, band_names: Vec::new(), quality: layer.quality.clone() }
    }

    pub(in crate::dataset::open) fn from_manifest(
        opening: &Opening,
        manifest: &Manifest,
        name: &str,
        layer: &Layer,
    ) -> Result<Self> {
        let mut spellings = HashMap::new();
        let entry = |(path, row): (String, u32)| {
            // A manifest from Windows has backslashes between folders.
            let is_literal = !path.contains('\\') || manifest.folder.join(&path).exists();
            let path = if is_literal { path } else { path.replace('\\', "/") };
            let address = Address::parse(&path, &manifest.folder, &opening.remote)
                .map_err(|error| error.at(manifest.place(row)))?;
            // Rows that name one file share its ground, however they spell its path.
            let address = match address.path().and_then(resolved) {
                Some(file) => spellings.entry(file).or_insert(address).clone(),
                None => address,
            };
            Ok(Entry { row: Some(row), ..Entry::single(layer, address, None) })
        };
        let cells = manifest.cells(name)?.into_iter().zip(0..);
        let paths = cells.filter_map(|(path, row)| Some((path?.to_owned(), row)));
        let entries = paths.map(entry).collect::<Result<_>>()?;
        Ok(Self::of_single_files(layer, entries))
    }
}

/// A path with its links and dots followed. An array inside a file keeps its own name.
fn resolved(path: &Path) -> Option<PathBuf> {
    path.ancestors()
        .find_map(|outer| Some(outer.canonicalize().ok()?.join(path.strip_prefix(outer).ok()?)))
}
