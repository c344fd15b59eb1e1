//! Voxel sizes and offsets, from the attributes in which tools keep them.

use serde_json::Value;

use super::{Axes, Variable};
use crate::error::{Result, bail};
use crate::geometry::{self, Affine, Depth, Grid, X, Y, Z};

/// The nanometres in a unit, if it is known.
pub(crate) fn known_unit(unit: &Value) -> Option<f64> {
    geometry::nanometres(unit.as_str()?)
}

/// The same, or 1 for one that is not.
pub(crate) fn nanometres(unit: &Value) -> f64 {
    known_unit(unit).unwrap_or(1.0)
}

/// Brings a grid to nanometres, in which files' grids are, from a unit of `scale` of them.
pub(crate) fn to_nanometres(grid: &mut Grid, scale: f64) {
    grid.affine = Affine::scaling([scale; 2]).after(&grid.affine);
    grid.depth = Depth { origin: grid.depth.origin * scale, step: grid.depth.step * scale };
}

/// A list with a number for each axis. A single number, or an offset beside a scale, is no place.
fn list<'a>(array: &'a Variable, key: &str) -> Option<&'a Value> {
    let is_of_values = key == "offset" && array.attributes.contains_key("scale_factor");
    array.attributes.get(key).filter(|_| array.items(key).len() > 1 && !is_of_values)
}

/// Whether an array's `units` are those of its voxels, rather than of its values.
pub(super) fn measures_voxels(array: &Variable) -> bool {
    let has_size =
        ["voxel_size", "resolution", "offset"].iter().any(|key| list(array, key).is_some());
    let is_quantity = ["standard_name", "long_name"].iter().any(|key| !array.text(key).is_empty())
        || ["scale_factor", "add_offset"].iter().any(|key| array.number(key).is_some());
    match array.items("units") {
        [unit] => has_size && !is_quantity && known_unit(unit).is_some(),
        _ => has_size,
    }
}

/// The grid of voxels of `size` whose first has its corner at `corner`, both as z, y and x.
pub(crate) fn grid(size: [f64; 3], corner: [f64; 3]) -> Result<Grid> {
    let affine = Affine([size[X], 0.0, corner[X], 0.0, size[Y], corner[Y]]);
    if !(affine.is_invertible() && size[Z].is_normal() && corner[Z].is_finite()) {
        bail!(
            Data,
            "has a voxel size of {size:?} and an offset of {corner:?}; correct its attributes"
        );
    }
    Ok(Grid { affine, crs: None, depth: Depth { origin: corner[Z], step: size[Z] } })
}

/// The items for z, y and x of a list with one for each axis, or for each axis in space.
pub(crate) fn spatial<'a>(list: &'a Value, axes: &Axes) -> Option<[Option<&'a Value>; 3]> {
    let list = list.as_array()?;
    let dims = axes.spatial();
    let before = |dim| dims.iter().flatten().filter(|&&other| other < dim).count();
    match list.len() {
        len if len == axes.letters().count() => Some(dims.map(|dim| list.get(dim?))),
        len if len == dims.iter().flatten().count() => Some(dims.map(|dim| list.get(before(dim?)))),
        // A slice keeps the depth of the volume that it was cut from.
        3 => Some([None, list.get(1), list.get(2)]),
        _ => None,
    }
}

/// The same for numbers, with `default` for an axis that the array lacks.
pub(crate) fn numbers(list: &Value, axes: &Axes, default: f64) -> Option<[f64; 3]> {
    let [z, y, x] = spatial(list, axes)?.map(|item| item.map_or(Some(default), Value::as_f64));
    Some([z?, y?, x?])
}

/// The grid that `voxel_size`, `resolution` or `element_size_um`, and `offset`, give, and the
/// nanometres in its unit.
pub(super) fn from_attributes(
    array: &Variable,
    axes: &Axes,
) -> Result<(Option<Grid>, Option<f64>)> {
    let list = |key: &str, default| {
        let Some(list) = list(array, key) else { return Ok(None) };
        match numbers(list, axes, default) {
            None => bail!(
                Data,
                "has the attribute {key} = {list}, which does not fit its axes; set `axes`, or \
                 correct it"
            ),
            numbers => Ok(numbers),
        }
    };
    let key =
        if array.items("units").is_empty() || !measures_voxels(array) { "unit" } else { "units" };
    let mut units = match array.items(key) {
        [] => [None; 3],
        [unit] => [known_unit(unit); 3],
        _ => spatial(&array.attributes[key], axes).unwrap_or_default().map(|it| known_unit(it?)),
    };
    let mut size = list("voxel_size", 1.0)?;
    if size.is_none() {
        size = list("resolution", 1.0)?;
    }
    if size.is_none()
        && let Some(micrometres) = list("element_size_um", 1.0)?
    {
        (size, units) = (Some(micrometres), [Some(1e3); 3]);
    }
    if axes.find('z').is_none() {
        units[Z] = None;
    }
    let scaled =
        |numbers: [f64; 3]| [Z, Y, X].map(|axis| numbers[axis] * units[axis].unwrap_or(1.0));
    match (size, list("offset", 0.0)?) {
        (None, None) => Ok((None, None)),
        (size, offset) => {
            let grid = grid(scaled(size.unwrap_or([1.0; 3])), scaled(offset.unwrap_or_default()))?;
            Ok((Some(grid), units[X]))
        }
    }
}
