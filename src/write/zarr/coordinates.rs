//! The coordinates of a map, as CF has them.

use std::io;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::keys::write_at;
use super::node::node;
use crate::format::{DataType, Times};
use crate::geometry::{Grid, X, Y, Z};
use crate::write::contents::Contents;

/// The most coordinates in a chunk.
const CHUNK: i64 = 1 << 20;

/// Stores the centres of `len` pixels along an axis in `folder`, and returns their metadata.
pub(super) fn space(
    contents: &Contents,
    grid: &Grid,
    (axis, len): (usize, i64),
    folder: &Path,
) -> io::Result<Json> {
    let name = ["z", "y", "x"][axis];
    let centre = |at: i64| match axis {
        Z => grid.depth.apply(at as f64 + 0.5),
        _ => grid.affine.apply([at as f64 + 0.5; 2])[usize::from(axis == Y)],
    };
    let chunk = len.min(CHUNK);
    for first in (0..len).step_by(chunk as usize) {
        let centres: Vec<f64> = (first..first + chunk).map(centre).collect();
        write_at(&folder.join(format!("c/{}", first / chunk)), bytemuck::cast_slice(&centres), 0)?;
    }
    let mut array = node(&[len], &[chunk], DataType::F64, f64::NAN.into(), &[name]);
    array["attributes"] = json!({"axis": name.to_uppercase()});
    match (&grid.crs, &contents.metadata.unit) {
        (Some(crs), _) if axis != Z => {
            array["attributes"]["standard_name"] = match (crs.full_turn(), axis) {
                (Some(_), X) => json!("longitude"),
                (Some(_), _) => json!("latitude"),
                (None, _) => json!(format!("projection_{name}_coordinate")),
            };
        }
        (None, Some(unit)) => array["attributes"]["units"] = json!(unit),
        _ => {}
    }
    Ok(array)
}

/// Stores the times, and any bounds, in `group`. Returns the names and the metadata of those arrays.
pub(super) fn time(
    times: &Times,
    has_axis: bool,
    group: &Path,
) -> io::Result<Vec<(&'static str, Json)>> {
    let bounds = Vec::from_iter(times.bounds.iter().map(|it| it.times_in(times.calendar)));
    let has_bounds = !bounds.is_empty();
    let arrays = [("time", &times.instants[..], 1), ("time_bounds", bounds.as_flattened(), 2)];
    let mut made = Vec::new();
    for (name, values, axes) in arrays.into_iter().take(1 + usize::from(has_bounds)) {
        // The one time of an array without steps has no axis.
        let own = usize::from(!has_axis)..axes;
        let shape = &[times.instants.len() as i64, 2][own.clone()];
        let key = format!("{name}/c{}", "/0".repeat(shape.len()));
        write_at(&group.join(key), bytemuck::cast_slice(values), 0)?;
        let never = (i64::MIN as f64).into();
        let mut array = node(shape, shape, DataType::I64, never, &["time", "bounds"][own]);
        array["attributes"] =
            json!({"units": "seconds since 1970-01-01", "calendar": times.calendar.name()});
        made.push((name, array));
    }
    made[0].1["attributes"]["standard_name"] = json!("time");
    if has_bounds {
        made[0].1["attributes"]["bounds"] = json!("time_bounds");
    }
    Ok(made)
}
