//! Reads a layer of vector features.

use super::classes;
use super::entries::Entry;
use super::opening::Opening;
use crate::dataset::config::{Kind, Layer};
use crate::dataset::index::{LabelFile, Labels};
use crate::error::{Result, bail};
use crate::geometry::Crs;
use crate::parse::text::{self, counted, some_files};
use crate::runtime::report;
use crate::storage::Address;
use crate::vector::{FeatureQuery, Features, Purpose, Reader};

/// The files between two reports of progress.
const REPORT_EVERY: usize = 256;

impl Labels {
    pub(super) fn read(opening: &mut Opening, layer: &Layer, entries: Vec<Entry>) -> Result<Self> {
        let crs: Option<Crs> = layer.assume_crs.as_deref().map(str::parse).transpose()?;
        let mut reader = Reader::new(FeatureQuery {
            layer: layer.table.as_deref(),
            field: layer.class_field.as_deref(),
            filter: layer.condition.as_deref(),
            crs: crs.as_ref(),
            encoding: layer.encoding.as_deref().map(text::encoding).transpose()?,
            purpose: match layer.kind {
                Some(Kind::Boxes) => Purpose::Boxes,
                Some(Kind::Instances) => Purpose::Instances,
                _ => Purpose::Classes,
            },
            columns: None,
            id: None,
        });
        let mut files = Vec::new();
        for (done, entry) in entries.iter().enumerate() {
            if (done + 1).is_multiple_of(REPORT_EVERY) {
                report("reading labels", done as u64, entries.len() as u64)?;
            }
            let address = &entry.files[0].address;
            let sets = reader.read(address)?;
            let empty = sets.iter().map(|(_, features)| features.empty()).sum();
            if empty > 0 {
                let count = counted(empty, "feature");
                opening.warn(format!("{address}: {count} without a geometry, left out"));
            }
            files.extend(sets.into_iter().map(|(image, features)| LabelFile {
                address: address.clone(),
                features,
                values: Vec::new(),
                time: entry.time,
                row: entry.row,
                image: image.map(|image| named_by(address, &image)),
                namesake: None,
            }));
        }
        let has_classes = files.iter().all(|file| file.features.have_classes());
        if !layer.classes.is_empty() && layer.class_field.is_none() && !has_classes {
            bail!(Config, "`classes` has no effect without `class_field`; remove it");
        }
        let (classes, numbering) = classes::number(layer, &mut files, &[])?;
        // A crowd is meant to have no class.
        let unclassed = files.iter().filter(|file| {
            file.features.categories().is_none() && file.values.iter().any(|value| value.is_nan())
        });
        let mut unclassed = Vec::from_iter(unclassed.map(|file| &file.address));
        unclassed.dedup();
        opening.warnings.extend(some_files(&unclassed).map(|files| {
            format!("in {files}, some features have no class; their ground is unlabelled")
        }));
        let labelled = read_area(opening, "labelled", layer.labelled.as_deref())?;
        Ok(Self { files, classes, numbering, labelled })
    }
}

/// Reads the vector file of a setting, if it is given. It must hold polygons.
pub(super) fn read_area(
    opening: &Opening,
    key: &str,
    path: Option<&str>,
) -> Result<Option<Features>> {
    let read = |path| {
        let address = Address::parse(path, &opening.config.base, &opening.remote)?;
        let features = Features::read(&address, &FeatureQuery::default())?;
        if (0..features.len()).all(|feature| features.rings(feature).is_empty()) {
            bail!(Data, "{address}: holds no polygon; draw at least one");
        }
        Ok(features)
    };
    path.map(read).transpose().map_err(|error| error.at(key))
}

/// The image that a table names: the file at that path from the table's folder, if there is one.
fn named_by(table: &Address, image: &str) -> Address {
    let beside = table.path().and_then(|path| Some(path.parent()?.join(image)));
    let is_other = table.to_string() != image;
    Address::local(beside.filter(|path| is_other && path.is_file()).unwrap_or(image.into()))
}
