//! Splits that the user drew.

use std::path::Path;

use indexmap::IndexMap;

use crate::dataset::{Dataset, Limit, Slab};
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Crs, Grid, Length, Projection, Ring, Zone, overlay};
use crate::split::fractions::MAX_PARTS;
use crate::split::frame::{Frame, Needs};
use crate::split::record::{Assignments, Record};
use crate::split::{SplitBy, lengths, names};
use crate::storage::Address;
use crate::vector::{FeatureQuery, Features, Label};

/// How closely, in pixels, an edge follows its true curve in the frame.
const CURVE_TOLERANCE: f64 = 0.01;
/// An image that is wider than this has come near to where its map is cut.
const MAX_IMAGE_METRES: f64 = 1.2e7;
/// The columns that a split file gives its features, beside that of the buffer.
const OWN_COLUMNS: [&[&str]; 4] = [
    &["part", "row", "column"],
    &["part", "slice", "row", "column"],
    &["part", "source"],
    &["part", "source", "crop"],
];

/// Without a `buffer`, it is the one that the file's features carry, if any.
pub(crate) fn read(
    dataset: &Dataset,
    path: &Path,
    field: &str,
    buffer: Option<f64>,
) -> Result<Record> {
    let features = column(path, field)?;
    let buffer = buffer.map_or_else(|| stored_buffer(dataset, path, features.fields()), Ok)?;
    let scenes = Vec::from_iter(dataset.counted_scenes());
    let mut frame = Frame::of(&scenes, Needs { buffer: buffer > 0.0, ..Needs::default() })?;
    let from = match (&frame.plane.crs, &features.grid().crs) {
        // GeoJSON has no way to say that its coordinates are those of a site's own grid.
        (Some(own), theirs)
            if own.is_local() && theirs.as_ref().is_none_or(|it| !it.is_local()) =>
        {
            frame.plane.clone()
        }
        (Some(_), None) => bail!(Data, "{}: has no CRS; save it with one", path.display()),
        (Some(_), Some(_)) => features.grid().clone(),
        (None, _) => Grid::of_crs(None),
    };
    let mut parts = IndexMap::<String, String>::new();
    let mut drawn = Vec::new();
    for feature in 0..features.len() {
        let name = match &features.labels()[features.label_of(feature)] {
            Label::Missing => String::new(),
            label => label.to_string().trim().to_owned(),
        };
        let own = features.polygons(feature);
        let place = format!("{}, feature {}", path.display(), feature + 1);
        if name.is_empty() || own.is_empty() {
            bail!(Data, "{place}: must be a polygon with a `{field}`; fill that in, or delete it");
        }
        let name = names::checked(&name).map_err(|error| error.at(&place))?;
        // `Train` beside `train` is a typo, not a part.
        let known = parts.keys().position(|known| known.to_lowercase() == name.to_lowercase());
        let part = known.unwrap_or_else(|| parts.insert_full(name, place.clone()).0);
        if part >= MAX_PARTS {
            bail!(
                Config,
                "{place}: `{field}` names more than {MAX_PARTS} parts; check that it is the right \
                 column"
            );
        }
        drawn.extend(own.into_iter().map(|rings| (rings, part)));
    }
    for (name, place) in &parts {
        names::refuse_stray(name, parts.keys()).map_err(|error| error.at(place))?;
    }
    if frame.west.is_none() && !all_fit(&Projection::new(&from, &frame.plane), &drawn)? {
        frame = Frame::world(&scenes)?;
    }
    let pixel = dataset.scenes()[0].pixel_size() * lengths::units_per_metre(&frame.plane);
    let projection = Projection::new(&from, &frame.plane);
    // A split file's corners lie on lines that are straight in the frame, and not in degrees.
    let is_copy = frame.west.is_none() && features.fields().iter().any(|field| field == "column");
    let is_copy = is_copy && features.fields().iter().any(|field| field == "buffer_m");
    let mut polygons = Vec::new();
    for (mut rings, part) in drawn {
        let pieces = if is_copy {
            rings.iter_mut().try_for_each(|ring| projection.apply(ring))?;
            rings.iter_mut().for_each(|ring| ring.retain(|point| point[0].is_finite()));
            vec![rings]
        } else {
            projection.polygon(&rings, CURVE_TOLERANCE * pixel, frame.west)?
        };
        polygons.extend(pieces.into_iter().map(|rings| (rings, part)));
    }
    let parts = parts.into_keys().map(|name| (name, None)).collect();
    let assignments = Assignments::Polygons(polygons);
    Ok(Record { parts, assignments, ..Record::new(dataset, SplitBy::Polygons, buffer, frame) })
}

fn column(path: &Path, field: &str) -> Result<Features> {
    Features::read(
        &Address::local(path),
        &FeatureQuery { field: Some(field), ..FeatureQuery::default() },
    )
}

/// The buffer that a copy of a split file has in a column.
fn stored_buffer(dataset: &Dataset, path: &Path, fields: &[String]) -> Result<f64> {
    let fields = Vec::from_iter(fields.iter().map(|it| it.to_lowercase()).filter(|it| it != "fid"));
    let has = |name: &&str| fields.iter().any(|field| field == name);
    let Some(name) = ["buffer_m", "buffer_px"].into_iter().find(has) else {
        if OWN_COLUMNS.iter().any(|own| fields == *own) {
            bail!(
                Config,
                "{}: looks like a copy of a split file that has lost its buffer; use the original, \
                 or make a split of it with `polygons` and `buffer`, which may be 0",
                path.display()
            );
        }
        return Ok(0.0);
    };
    let unit = if name == "buffer_m" { Length::Metres } else { Length::Pixels };
    let mut widest = 0.0f64;
    for label in column(path, name)?.labels().iter().filter(|label| **label != Label::Missing) {
        let Ok(number) = label.to_string().parse() else {
            bail!(Data, "{}: `{name}` is `{label}`; give a number", path.display());
        };
        let length = lengths::ground_length(dataset, unit(number), name);
        widest = widest.max(length.map_err(|error| error.at(path.display()))?);
    }
    Ok(widest)
}

/// Whether each polygon has one whole image, as half the Earth has not in a UTM zone.
fn all_fit(projection: &Projection, polygons: &[(Vec<Ring>, usize)]) -> Result<bool> {
    let bounds = |(rings, _): &(Vec<Ring>, usize)| Bounds::around(rings.iter().flatten().copied());
    for bounds in polygons.iter().filter_map(bounds).filter(|it| it.longest_side() > 0.0) {
        if projection.smooth_bounds(&bounds)?.is_some() {
            continue;
        }
        // Around a pole a map is far from flat, and holds a polygon all the same.
        let mut points = Vec::from_iter(bounds.lattice(16));
        projection.apply(&mut points)?;
        let crs = projection.grids().1.crs.as_ref();
        let metres = |image: Bounds| image.longest_side() * crs.map_or(0.0, Crs::nominal_metres);
        let is_lost = points.iter().any(|point| point[0].is_nan()) || crs.is_some_and(Crs::is_oval);
        if is_lost || Bounds::around(points).is_none_or(|image| metres(image) > MAX_IMAGE_METRES) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn of_parts(polygons: &[(Vec<Ring>, usize)], is_wanted: impl Fn(usize) -> bool) -> Vec<Vec<Ring>> {
    polygons.iter().filter(|(_, part)| is_wanted(*part)).map(|(rings, _)| rings.clone()).collect()
}

/// The area, in the frame's units, that a part shares with others.
pub(crate) fn shared_area(polygons: &[(Vec<Ring>, usize)], part: usize) -> f64 {
    overlay::shared_area(
        of_parts(polygons, |own| own == part),
        of_parts(polygons, |own| own != part),
    )
}

pub(crate) fn limit(
    record: &Record,
    polygons: &[(Vec<Ring>, usize)],
    chosen: &[bool],
    is_strict: bool,
) -> Result<Limit> {
    let own = of_parts(polygons, |part| chosen[part]);
    let others = of_parts(polygons, |part| !chosen[part]);
    let neighbours = overlay::merged(others.clone());
    let own = if is_strict { overlay::without(own, others) } else { overlay::merged(own) };
    let zone = Zone::apart_from(record.frame.crs.clone(), own, &neighbours, record.buffer)?;
    let slab = Slab { depths: [f64::MIN, f64::MAX], zone };
    Ok(Limit::Ground { slabs: vec![slab], clearance: 0.0, cells: None })
}
