//! Reads a split file, and notices what was edited by hand.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Member, Properties, VERSION, degrees};
use crate::error::{Result, bail, error};
use crate::geometry::{Affine, Bounds, Depth, Grid, Point, Projection, Ring, Window};
use crate::split::fractions::{MAX_PARTS, check_name};
use crate::split::record::{FileKey, Pieces, Record, Span};
use crate::split::{SplitBy, cells};
use crate::{stored, text};

const WHAT: &str = "split file";
/// Cells are numbered no further from the grid's corner than this.
const MAX_CELL_NUMBER: i64 = 1 << 40;
/// No coordinate or length is as large as this.
const MAX_LENGTH: f64 = 1e15;

/// What a file turns out to be.
pub(in crate::split) enum Reading {
    Exact(Box<Record>),
    /// Its shapes are to be taken as drawn polygons.
    Drawn,
    /// So are these, but they were a split file's until it lost its member.
    Stripped,
}

#[derive(Deserialize)]
struct Feature {
    properties: Option<Properties>,
    geometry: Option<Geometry>,
    /// A drawn polygon's rings in the frame.
    rings: Option<Vec<Ring>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Geometry {
    One { coordinates: Vec<Ring> },
    Several { coordinates: Vec<Vec<Ring>> },
    Other(IgnoredAny),
}

pub(in crate::split) fn read(path: &Path) -> Result<Reading> {
    let mut start = Vec::new();
    let opened = std::fs::File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
    opened.map_err(|cause| crate::Error::reading(path.display(), &cause))?;
    let is_padding = |byte: &&u8| {
        byte.is_ascii_whitespace() || matches!(byte, 0 | 0xbb | 0xbf | 0xef | 0xfe | 0xff)
    };
    if start.iter().find(|byte| !is_padding(byte)) != Some(&b'{') {
        return Ok(Reading::Drawn);
    }
    parse(&text::read(path)?).map_err(|error| error.at(path.display()))
}

/// Whether any feature has what a split file gives its features.
fn has_our_features(text: &str) -> bool {
    #[derive(Deserialize)]
    struct Marks {
        properties: Properties,
        rings: Option<IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Body {
        features: Vec<Marks>,
    }
    let is_ours = |Marks { properties, rings }: &Marks| {
        let Properties { row, column, source, period, .. } = properties;
        row.and(*column).is_some() || source.is_some() || period.is_some() || rings.is_some()
    };
    serde_json::from_str(text).is_ok_and(|body: Body| body.features.iter().any(is_ours))
}

pub(in crate::split) fn parse(text: &str) -> Result<Reading> {
    #[derive(Deserialize)]
    struct Head {
        quadrat: Option<Value>,
        /// Counted here, where they take no memory.
        features: Option<Vec<IgnoredAny>>,
    }
    #[derive(Deserialize)]
    struct Body {
        features: Vec<Feature>,
    }
    let damaged =
        |cause| error!(Config, "is not a whole {WHAT} ({cause}); split again, or restore it");
    let head: Head = serde_json::from_str(text).map_err(damaged)?;
    let is_few = head.features.map_or(0, |features| features.len()) <= cells::MAX_CELLS;
    let Some(member) = head.quadrat else {
        return Ok(if is_few && has_our_features(text) {
            Reading::Stripped
        } else {
            Reading::Drawn
        });
    };
    let Member {
        by, mut parts, buffer, rules, crs, transform, depth: [origin, step], layout, ..
    } = stored::from_json(member.to_string().as_bytes(), VERSION, WHAT)?;
    let frame = Grid { affine: Affine(transform), crs, depth: Depth { origin, step } };
    let is_near = |number: &f64| number.abs() < MAX_LENGTH;
    let is_sound = frame.affine.is_invertible()
        && step.is_normal()
        && transform.iter().chain([&origin, &step]).all(is_near)
        && (0.0..MAX_LENGTH).contains(&buffer)
        && parts.len() <= MAX_PARTS
        && parts.values().flatten().all(|share| *share > 0.0 && is_near(share));
    if !is_sound || !is_few {
        bail!(
            Config,
            "has an impossible grid, buffer, share, or number of parts or features; split again, \
             or restore it"
        );
    }
    parts.keys().try_for_each(|name| check_name(name))?;
    let features = serde_json::from_str::<Body>(text).map_err(damaged)?.features;

    let (mut cells, mut keys, mut polygons, mut spans) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let degrees = degrees(&frame)?;
    for (Feature { properties, geometry, rings }, number) in features.into_iter().zip(1..) {
        let Properties { part, slice, row, column, source, crop, period } =
            properties.unwrap_or_default();
        let name = part.ok_or_else(|| {
            error!(Config, "feature {number} has no `part`; fill it in, or delete the feature")
        })?;
        check_name(&name)?;
        if !rings.iter().flatten().flatten().flatten().all(is_near) {
            bail!(Config, "feature {number} has impossible `rings`; split again, or restore it");
        }
        let part = parts.get_index_of(&name).unwrap_or_else(|| parts.insert_full(name, None).0);
        let cell = row
            .zip(column)
            .map(|(row, column)| [slice.unwrap_or(0), row, column])
            .filter(|cell| cell.iter().all(|at| at.unsigned_abs() < MAX_CELL_NUMBER as u64));
        let shown =
            |rings: &[Ring]| is_shown(geometry.as_ref(), &Projection::new(&degrees, &frame), rings);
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
            (SplitBy::Cells | SplitBy::Polygons, ..) if buffer == 0.0 => return Ok(Reading::Drawn),
            (SplitBy::Cells | SplitBy::Polygons, ..) => {
                bail!(
                    Config,
                    "feature {number} was drawn or moved by hand; make a split of the file's \
                     shapes with `polygons` and `buffer`"
                )
            }
            (SplitBy::Time, .., Some(text)) => spans.push(Span { part, text }),
            (SplitBy::File | SplitBy::Group | SplitBy::Manifest, .., Some(source), _) => {
                keys.push((FileKey { source, crop }, part))
            }
            _ => bail!(
                Config,
                "feature {number} has lost its `source` or `period`; split again, or restore it"
            ),
        }
    }
    let pieces = match by {
        SplitBy::Cells => Pieces::Cells(cells),
        SplitBy::Polygons => Pieces::Polygons(polygons),
        SplitBy::Time => Pieces::Periods(spans),
        SplitBy::File | SplitBy::Group | SplitBy::Manifest => Pieces::Files(keys),
    };
    Ok(Reading::Exact(Box::new(Record { by, parts, rules, buffer, frame, layout, pieces })))
}

/// Whether a geometry still lies where the exact rings do, to a fiftieth of their size.
fn is_shown(geometry: Option<&Geometry>, projection: &Projection, rings: &[Ring]) -> Result<bool> {
    let mut points: Vec<Point> = match geometry {
        Some(Geometry::One { coordinates }) => coordinates.concat(),
        Some(Geometry::Several { coordinates }) => coordinates.concat().concat(),
        _ => Vec::new(),
    };
    // Shapes at the rim of the map lose points, and those on it may come back on its other side.
    points.retain(|[x, y]| x.abs() != 180.0 && y.abs() != 90.0);
    projection.apply(&mut points)?;
    let bounds = Bounds::around(points).zip(Bounds::around(rings.iter().flatten().copied()));
    Ok(bounds
        .is_none_or(|(shown, exact)| exact.grown(exact.longest_side() / 50.0).contains(&shown)))
}
