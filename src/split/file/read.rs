//! Reads a split file, and notices what was edited by hand.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Member, Properties, VERSION};
use crate::dataset::{ClassTables, Dataset};
use crate::error::{Result, bail, error};
use crate::geometry::geojson::degrees;
use crate::geometry::{Affine, Bounds, Depth, Grid, Index, Point, Projection, Ring, Window};
use crate::parse::{json, stored, text};
use crate::split::file_ground::FileGround;
use crate::split::fractions::MAX_PARTS;
use crate::split::methods::{cell_areas, files, periods};
use crate::split::record::{AssignedFile, AssignedPeriod, Assignments, FileKey, Record};
use crate::split::{SplitBy, names};

const WHAT: &str = "split file";
/// Cells are numbered no further from the grid's corner than this.
const MAX_CELL_NUMBER: i64 = 1 << 40;
/// No coordinate or length is as large as this.
const MAX_LENGTH: f64 = 1e15;

/// What a file turns out to be.
pub(crate) enum Contents {
    Exact(Box<Record>),
    /// Its shapes are to be taken as drawn polygons, with what its member says if it has one.
    Drawn {
        buffer: Option<f64>,
        classes: ClassTables,
    },
}

#[derive(Deserialize)]
struct Feature {
    properties: Option<Properties>,
    geometry: Option<Geometry>,
    /// A drawn polygon's rings in the frame.
    rings: Option<Vec<Ring>>,
    /// A file's pixels.
    ground: Option<FileGround>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Geometry {
    One { coordinates: Vec<Ring> },
    Several { coordinates: Vec<Vec<Ring>> },
    Other(IgnoredAny),
}

pub(crate) fn read(path: &Path, dataset: &Dataset) -> Result<Contents> {
    let mut start = Vec::new();
    let opened = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
    opened.map_err(|cause| crate::Error::reading(path.display(), &cause))?;
    let is_padding = |byte: &&u8| {
        byte.is_ascii_whitespace() || matches!(byte, 0 | 0xbb | 0xbf | 0xef | 0xfe | 0xff)
    };
    if start.iter().find(|byte| !is_padding(byte)) != Some(&b'{') {
        return Ok(Contents::Drawn { buffer: None, classes: ClassTables::new() });
    }
    let open =
        || text::stream(File::open(path).map_err(|it| error!(Read, "cannot be read: {it}"))?);
    parse(open, dataset).map_err(|error| error.at(path.display()))
}

/// Reads the text that `open` gives twice, so that only one feature at a time is in memory.
pub(crate) fn parse<R: Read>(open: impl Fn() -> Result<R>, dataset: &Dataset) -> Result<Contents> {
    #[derive(Deserialize)]
    struct Head {
        quadrat: Option<Value>,
        /// Counted here, where they take no memory.
        features: Option<Vec<IgnoredAny>>,
    }
    let damaged =
        |cause| error!(Config, "is not a whole {WHAT} ({cause}); split again, or restore it");
    let head: Head = serde_json::from_reader(open()?).map_err(damaged)?;
    let count = head.features.map(|features| features.len());
    let is_few = count.is_some_and(|count| count <= cell_areas::MAX_CELLS);
    let Some(member) = head.quadrat else {
        return Ok(Contents::Drawn { buffer: None, classes: ClassTables::new() });
    };
    let member: Member = stored::from_json(member.to_string().as_bytes(), VERSION, WHAT)?;
    let Member { version, by, parts, buffer, rules, crs, transform, depth, west, layout, classes } =
        member;
    let [origin, step] = depth;
    let frame = Grid { affine: Affine(transform), crs, depth: Depth { origin, step } };
    let is_near = |number: &f64| number.abs() < MAX_LENGTH;
    let is_sound = frame.affine.is_invertible()
        && step.is_normal()
        && transform.iter().chain(&depth).chain(&west).all(is_near)
        && (0.0..MAX_LENGTH).contains(&buffer)
        && parts.len() <= MAX_PARTS
        && parts.values().flatten().all(|share| *share > 0.0 && is_near(share));
    let is_class = |number: &i64| i32::try_from(*number).is_ok();
    if !is_sound || !is_few || !classes.values().flat_map(IndexMap::values).all(is_class) {
        bail!(
            Config,
            "has an impossible grid, buffer, share, class, or number of parts or features; split again, \
             or restore it"
        );
    }
    let parts = parts.into_iter().map(|(name, share)| Ok((names::checked(&name)?, share)));
    let mut parts: IndexMap<String, Option<f64>> = parts.collect::<Result<_>>()?;
    let listed = parts.len();

    let mut cells = Vec::new();
    let mut keys = Vec::new();
    let mut polygons = Vec::new();
    let mut spans = Vec::new();
    let degrees = degrees(&frame)?;
    let (mut number, mut is_drawn) = (0, false);
    json::each_item(open()?, "features", damaged, |feature| {
        let Feature { properties, geometry, rings, ground } = feature;
        number += 1;
        if is_drawn {
            return Ok(());
        }
        let Properties { part, slice, row, column, source, crop, period, .. } =
            properties.unwrap_or_default();
        let name = part.ok_or_else(|| {
            error!(Config, "feature {number} has no `part`; fill it in, or delete the feature")
        })?;
        let name = names::checked(&name)?;
        if !rings.iter().flatten().flatten().flatten().all(is_near) {
            bail!(Config, "feature {number} has impossible `rings`; split again, or restore it");
        }
        if ground.as_ref().is_some_and(|ground| !ground.is_sound()) {
            bail!(
                Config,
                "feature {number} has an impossible `ground`; split again, or restore it"
            );
        }
        let part = parts.get_index_of(&name).unwrap_or_else(|| parts.insert_full(name, None).0);
        let cell = row
            .zip(column)
            .map(|(row, column)| [slice.unwrap_or(0), row, column])
            .filter(|cell| cell.iter().all(|at| at.unsigned_abs() < MAX_CELL_NUMBER as u64));
        let points = points(geometry.as_ref());
        let shown = |rings: &[Ring]| is_shown(&points, &Projection::new(&degrees, &frame), rings);
        match (by, cell, rings, source, period) {
            _ if part >= MAX_PARTS => {
                bail!(Config, "names more than {MAX_PARTS} parts; restore it")
            }
            (SplitBy::Cells, Some(cell), ..)
                if shown(&[Bounds::of_window(&Window::new(cell, [1; 3])).corners().to_vec()])? =>
            {
                cells.push((cell, part))
            }
            (SplitBy::Polygons, _, Some(rings), ..) if shown(&rings)? => {
                polygons.push((rings, part))
            }
            // A shape was drawn or moved by hand, so the shapes are what the user means.
            (SplitBy::Cells | SplitBy::Polygons, ..) => is_drawn = true,
            (SplitBy::Time, .., Some(text)) => spans.push(AssignedPeriod { part, text }),
            (SplitBy::File | SplitBy::Group | SplitBy::Manifest, .., Some(source), _) => {
                let ground = match version {
                    1 if !dataset.has_own_spaces() => outlined(points, &degrees, &frame)?,
                    _ => ground,
                };
                keys.push(AssignedFile { key: FileKey { source, crop }, part, ground })
            }
            _ => bail!(
                Config,
                "feature {number} has lost its `source` or `period`; split again, or restore it"
            ),
        }
        Ok(())
    })?;
    if is_drawn {
        return Ok(Contents::Drawn { buffer: Some(buffer), classes });
    }
    if version < 3 && !spans.is_empty() {
        periods::in_dates(dataset, &mut spans)?;
    }
    for name in parts.keys().skip(listed) {
        names::refuse_stray(name, parts.keys())?;
    }
    if version == 1 {
        // A file that is here knows its ground better than its outline does.
        let placements = files::placements_of_entries(dataset, &keys);
        for (placement, entry) in placements.into_iter().zip(&mut keys) {
            if let Some(placement) = placement
                && entry.ground.as_ref().map_or(Ok(true), |it| it.fits(dataset, placement))?
            {
                entry.ground = Some(FileGround::of_placement(dataset, placement));
            }
        }
    }
    let west =
        frame.wrap().map(|wrap| west.unwrap_or_else(|| west_of(&frame, wrap.period, &cells)));
    let assignments = match by {
        SplitBy::Cells => Assignments::Cells(cells),
        SplitBy::Polygons => Assignments::Polygons(polygons),
        SplitBy::Time => Assignments::Periods(spans),
        SplitBy::File | SplitBy::Group | SplitBy::Manifest => Assignments::Files(keys),
    };
    let record = Record { by, parts, rules, buffer, frame, west, layout, classes, assignments };
    Ok(Contents::Exact(Box::new(record)))
}

fn points(geometry: Option<&Geometry>) -> Vec<Point> {
    match geometry {
        Some(Geometry::One { coordinates }) => coordinates.concat(),
        Some(Geometry::Several { coordinates }) => coordinates.concat().concat(),
        _ => Vec::new(),
    }
}

/// Version 1 has only the outline of a file.
fn outlined(mut points: Vec<Point>, degrees: &Grid, frame: &Grid) -> Result<Option<FileGround>> {
    let plane = frame.plane();
    // An outline that is cut at 180° is one piece again where the two sides are near each other.
    let projection = Projection::new(degrees, &plane);
    let first = points.first().map(|first| projection.point(*first)).transpose()?;
    first.map_or(projection, |first| projection.near(first)).apply(&mut points)?;
    let ground = Bounds::around(points).map(|bounds| FileGround::of_bounds(&plane, &bounds));
    Ok(ground.filter(FileGround::is_sound))
}

/// Version 1 does not say where its turn starts. It is the one that holds the cells, or if they
/// reach beyond both edges of the map, the map's own.
fn west_of(frame: &Grid, period: f64, cells: &[(Index, usize)]) -> f64 {
    let hull = cells.iter().map(|(cell, _)| Window::new(*cell, [1; 3])).reduce(|a, b| a.hull(&b));
    match hull.map(|hull| Bounds::of_window(&hull).mapped(&frame.affine)) {
        Some(cells) if cells.size()[0] <= period => cells.centre()[0] - period / 2.0,
        Some(cells) => cells.min[0].max(-period / 2.0),
        None => -period / 2.0,
    }
}

/// Whether a geometry's points still lie where the exact rings do, to a fiftieth of their size.
fn is_shown(points: &[Point], projection: &Projection, rings: &[Ring]) -> Result<bool> {
    let Some(exact) = Bounds::around(rings.iter().flatten().copied()) else { return Ok(true) };
    // Points at 180° are where a shape was cut, and a pole has any longitude.
    let is_own = |[x, y]: &Point| x.abs() != 180.0 && y.abs() < 90.0 - 1e-6;
    let mut points: Vec<Point> = points.iter().copied().filter(is_own).collect();
    projection.near(exact.centre()).apply(&mut points)?;
    let around = exact.grown(exact.longest_side() / 50.0);
    if Bounds::around(points).is_none_or(|shown| around.contains(&shown)) {
        return Ok(true);
    }
    // A shape that leaves the map has no geometry to be held against.
    let mut corners = exact.corners();
    projection.reversed().apply(&mut corners)?;
    Ok(corners.iter().any(|corner| corner[0].is_nan()))
}
