//! The ways to split: how each assigns ground to parts, and keeps windows inside a part.

pub(super) mod assign;
mod attributes;
pub(super) mod cell_areas;
pub(super) mod cell_grid;
pub(super) mod cells;
pub(super) mod files;
mod outline;
pub(super) mod periods;
pub(super) mod polygons;
mod slivers;

use indexmap::IndexMap;

use super::record::{Assignments, Record, SplitBy};
use super::{frame, lengths};
use crate::dataset::{Dataset, Limit};
use crate::error::{Result, bail};

/// Fails if the split cannot be meant for this dataset.
pub(super) fn check(dataset: &Dataset, record: &Record) -> Result<()> {
    match &record.assignments {
        Assignments::Periods(spans) => return periods::check(dataset, record, spans),
        Assignments::Files(files) => return files::check(dataset, files),
        Assignments::Cells(_) | Assignments::Polygons(_) => {}
    }
    if record.frame.crs.is_some() != dataset.scenes()[0].grid.crs.is_some() {
        bail!(
            Data,
            "of the split and the data, only one is georeferenced; use the split that was \
             made for it"
        );
    }
    if record.layout != dataset.has_own_spaces().then(|| frame::layout(dataset)) {
        bail!(
            Data,
            "the split was made for another set of files, which have no georeferencing to go \
             by; split again, or split by file"
        );
    }
    if record.by == SplitBy::Cells && lengths::is_finer_than_pixels(dataset, &record.frame)? {
        bail!(
            Data,
            "the split's cells are smaller than the data's pixels; use the split that was \
             made for it"
        );
    }
    Ok(())
}

/// What keeps windows inside the chosen parts. Ground that another part claims too is left out if
/// the limit `is_strict`; only an audit wants it in.
pub(super) fn limit(
    dataset: &Dataset,
    record: &Record,
    chosen: &[bool],
    is_strict: bool,
) -> Result<Limit> {
    match &record.assignments {
        Assignments::Cells(cells) => cells::limit(dataset, record, cells, chosen, is_strict),
        Assignments::Polygons(polygons) => polygons::limit(record, polygons, chosen, is_strict),
        Assignments::Files(files) => files::limit(dataset, record, files, chosen),
        Assignments::Periods(spans) => periods::limit(dataset, spans, chosen),
    }
}

/// Each part by itself. See [`limit`] for `is_strict`.
pub(super) fn each_part(
    dataset: &Dataset,
    record: &Record,
    is_strict: bool,
) -> Result<IndexMap<String, Dataset>> {
    let part = |(number, name): (usize, &String)| {
        let chosen = Vec::from_iter((0..record.parts.len()).map(|other| other == number));
        let limit = limit(dataset, record, &chosen, is_strict)?;
        Ok((name.clone(), dataset.limited(limit).named(name, "")))
    };
    record.parts.keys().enumerate().map(part).collect()
}
