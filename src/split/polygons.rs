//! Splits that the user drew.

use std::path::Path;

use indexmap::IndexMap;

use super::fractions::{MAX_PARTS, check_name};
use super::record::{Pieces, Record, Rules};
use super::{SplitBy, cells, frame};
use crate::dataset::{Dataset, Limit, Slab};
use crate::error::{Result, bail};
use crate::geometry::{Grid, Length, Projection, Ring, overlay};
use crate::storage::Address;
use crate::vector::{Features, Label, Request};

/// How closely, in pixels, an edge follows its true curve in the frame.
const CURVE_TOLERANCE: f64 = 0.01;

pub(super) fn read(
    dataset: &Dataset,
    path: &Path,
    field: &str,
    buffer: Option<Length>,
) -> Result<Record> {
    let features = Features::read(
        &Address::local(path),
        &Request { field: Some(field), ..Request::default() },
    )?;
    let mut record = Record::new(
        dataset,
        SplitBy::Polygons,
        IndexMap::new(),
        Rules::default(),
        buffer,
        Pieces::Polygons(Vec::new()),
    )?;
    let from = match (&record.frame.crs, &features.grid().crs) {
        (Some(_), None) => bail!(Data, "{}: has no CRS; save it with one", path.display()),
        (Some(_), Some(_)) => features.grid().clone(),
        (None, _) => Grid::of_crs(None),
    };
    let tolerance = CURVE_TOLERANCE
        * dataset.core.scenes[0].pixel_size()
        * frame::units_per_metre(&record.frame);
    let mut polygons = Vec::new();
    for feature in 0..features.len() {
        let name = match &features.labels()[features.label_of(feature)] {
            Label::Missing => String::new(),
            label => label.to_string().trim().to_owned(),
        };
        let (own, place) =
            (features.polygons(feature), format!("{}, feature {}", path.display(), feature + 1));
        if name.is_empty() || own.is_empty() {
            bail!(Data, "{place}: must be a polygon with a `{field}`; fill that in, or delete it");
        }
        check_name(&name).map_err(|error| error.at(&place))?;
        // `Train` beside `train` is a slip of the hand, not a part.
        let known =
            record.parts.keys().position(|known| known.to_lowercase() == name.to_lowercase());
        let part = known.unwrap_or_else(|| record.parts.insert_full(name, None).0);
        if part >= MAX_PARTS {
            bail!(
                Config,
                "{place}: `{field}` names more than {MAX_PARTS} parts; check that it is the right \
                 column"
            );
        }
        for rings in own {
            let projection = Projection::new(&from, &record.frame);
            polygons.push((
                rings.iter().map(|ring| projection.ring(ring, tolerance)).collect::<Result<_>>()?,
                part,
            ));
        }
    }
    Ok(Record { pieces: Pieces::Polygons(polygons), ..record })
}

fn of_parts(polygons: &[(Vec<Ring>, usize)], is_wanted: impl Fn(usize) -> bool) -> Vec<Vec<Ring>> {
    polygons.iter().filter(|(_, part)| is_wanted(*part)).map(|(rings, _)| rings.clone()).collect()
}

/// The area, in the frame's units, that a part shares with others.
pub(super) fn shared_area(polygons: &[(Vec<Ring>, usize)], part: usize) -> f64 {
    overlay::shared_area(
        of_parts(polygons, |own| own == part),
        of_parts(polygons, |own| own != part),
    )
}

pub(super) fn limit(
    record: &Record,
    polygons: &[(Vec<Ring>, usize)],
    chosen: &[bool],
    is_strict: bool,
) -> Result<Limit> {
    let (own, others) =
        (of_parts(polygons, |part| chosen[part]), of_parts(polygons, |part| !chosen[part]));
    let fences = overlay::merged(others.clone());
    let own = if is_strict { overlay::without(own, others) } else { overlay::merged(own) };
    let slab = Slab { depths: [f64::MIN, f64::MAX], zone: cells::zone(record, own, &fences) };
    Ok(Limit::Ground { slabs: vec![slab], clearance: 0.0 })
}
