//! Writes a split file.

use std::io::Write;

use serde_json::{Value, json};

use super::{Member, Properties, VERSION};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::geometry::{Bounds, Grid, Projection, Ring, Window, geojson};
use crate::split::lengths;
use crate::split::methods::files;
use crate::split::record::{AssignedFile, Assignments, FileKey, Record};

/// Only one feature at a time is in memory. `failed` words the errors of `out`.
pub(crate) fn write(
    dataset: &Dataset,
    record: &Record,
    out: &mut dyn Write,
    failed: &dyn Fn(std::io::Error) -> Error,
) -> Result<()> {
    let Record { parts, buffer, frame, assignments, .. } = record;
    let member = json!(Member {
        version: VERSION,
        by: record.by,
        parts: parts.clone(),
        buffer: *buffer,
        rules: record.rules.clone(),
        transform: frame.affine.0,
        depth: [frame.depth.origin, frame.depth.step],
        crs: frame.crs.clone(),
        west: record.west,
        layout: record.layout.clone(),
        classes: record.classes.clone(),
    });
    write!(out, "{{\"type\":\"FeatureCollection\",\n\"quadrat\":{member},\n\"features\":[")
        .map_err(failed)?;
    let plane = frame.plane();
    let degrees = geojson::degrees(frame)?;
    let in_pixels = buffer / lengths::coarsest_pixel(dataset);
    let mut separator = "\n";
    let mut add = |part: usize, own: Properties, geometry: Value, exact: Option<(&str, Value)>| {
        let mut own = json!(Properties {
            part: parts.get_index(part).map(|(name, _)| name.clone()),
            buffer_m: frame.crs.is_some().then(|| json!(buffer)),
            buffer_px: frame.crs.is_none().then(|| json!(in_pixels)),
            ..own
        });
        own.as_object_mut().into_iter().for_each(|own| own.retain(|_, value| !value.is_null()));
        let mut feature = json!({ "type": "Feature", "properties": own, "geometry": geometry });
        exact.into_iter().for_each(|(key, value)| feature[key] = value);
        write!(out, "{}{feature}", std::mem::replace(&mut separator, ",\n")).map_err(failed)
    };
    let of_window = |grid: &Grid, window: &Window| {
        geometry(grid, &[Bounds::of_window(window).corners().to_vec()], None, &degrees)
    };
    match assignments {
        Assignments::Cells(cells) => {
            let grid = record.cells();
            // One tolerance gives neighbours the same points along the side that they share.
            let side = frame.affine.steps()[0];
            for &(cell @ [z, y, x], part) in cells {
                let slice = dataset.is_volume().then_some(z);
                let own = Properties { slice, row: Some(y), column: Some(x), ..Default::default() };
                let geometry = geometry(&plane, &[grid.outline(cell)], Some(side), &degrees)?;
                add(part, own, geometry, None)?;
            }
        }
        Assignments::Files(all) => {
            for (entry, placement) in all.iter().zip(files::placements_of_entries(dataset, all)) {
                let AssignedFile { key: FileKey { source, crop }, part, ground } = entry;
                let geometry = match (placement, ground) {
                    (Some(placement), _) => of_window(dataset.grid(placement), &placement.ground)?,
                    (None, Some(ground)) if !dataset.has_own_spaces() => {
                        of_window(&ground.grid, &ground.window())?
                    }
                    (None, _) => Value::Null,
                };
                let source = Some(source.clone());
                let own = Properties { source, crop: *crop, ..Default::default() };
                add(*part, own, geometry, ground.as_ref().map(|ground| ("ground", json!(ground))))?;
            }
        }
        Assignments::Polygons(polygons) => {
            for (rings, part) in polygons {
                let geometry = geometry(&plane, rings, None, &degrees)?;
                add(*part, Properties::default(), geometry, Some(("rings", json!(rings))))?;
            }
        }
        Assignments::Periods(spans) => {
            let all = [record.frame().extent(dataset)?.0.corners().to_vec()];
            for span in spans {
                let own = Properties { period: Some(span.text.clone()), ..Default::default() };
                add(span.part, own, geometry(&plane, &all, None, &degrees)?, None)?;
            }
        }
    }
    out.write_all(b"\n]}\n").and_then(|()| out.flush()).map_err(failed)
}

/// A polygon as RFC 7946 wants it: closed, anticlockwise, and cut at 180°. It follows its curves to
/// a small share of `size`, in the units of its CRS, which by default is its own.
fn geometry(grid: &Grid, rings: &[Ring], size: Option<f64>, degrees: &Grid) -> Result<Value> {
    let own = Bounds::around(rings.iter().flatten().copied());
    let size = size.or(own.map(|own| own.mapped(&grid.affine).longest_side())).unwrap_or(0.0);
    let tolerance = size * grid.unit() / degrees.unit() / 2000.0;
    let polygons = Projection::new(grid, degrees).polygon(rings, tolerance, Some(-180.0))?;
    Ok(match &geojson::finished(polygons)[..] {
        [] => Value::Null,
        [one] => json!({ "type": "Polygon", "coordinates": one }),
        several => json!({ "type": "MultiPolygon", "coordinates": several }),
    })
}
