//! Voxel sizes and offsets, from the attributes in which tools keep them.

use serde_json::Value;

use super::Axes;
use crate::error::{Result, bail};
use crate::format::Attributes;
use crate::geometry::{Affine, Depth, Grid, X, Y, Z};

/// The nanometres in a unit, or 1 for one that is not known.
pub(crate) fn nanometres(unit: &Value) -> f64 {
    let unit = unit.as_str().unwrap_or_default().to_lowercase().replace("metre", "meter");
    match unit.trim_end_matches('s') {
        "pm" | "picometer" => 1e-3,
        "å" | "angstrom" => 0.1,
        "um" | "µm" | "μm" | "micron" | "micrometer" => 1e3,
        "mm" | "millimeter" => 1e6,
        "cm" | "centimeter" => 1e7,
        "m" | "meter" => 1e9,
        "km" | "kilometer" => 1e12,
        _ => 1.0,
    }
}

/// Brings a grid to nanometres, in which files' grids are, if its unit is known.
pub(crate) fn to_nanometres(grid: &mut Grid, unit: &mut Option<String>) {
    let scale = nanometres(&unit.as_deref().into());
    if scale != 1.0 {
        grid.affine = Affine::scaling([scale; 2]).after(&grid.affine);
        grid.depth = Depth { origin: grid.depth.origin * scale, step: grid.depth.step * scale };
        *unit = Some("nanometer".into());
    }
}

/// Whether the attributes name a unit that is known, so that the grid is in nanometres.
pub(super) fn has_unit(attributes: &Attributes) -> bool {
    let get = |key| attributes.get(key).unwrap_or(&Value::Null);
    let images = get("ome").get("multiscales").unwrap_or(get("multiscales"));
    let of_axes = images[0]["axes"].as_array().into_iter().flatten().map(|axis| &axis["unit"]);
    let own = [get("units"), get("unit")]
        .map(|units| units.as_array().map_or(std::slice::from_ref(units), Vec::as_slice));
    let is_nanometre = |unit: &str| unit == "nm" || unit.starts_with("nanomet");
    let is_known =
        |unit: &Value| nanometres(unit) != 1.0 || unit.as_str().is_some_and(is_nanometre);
    attributes.contains_key("element_size_um")
        || of_axes.chain(own.into_iter().flatten()).any(is_known)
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

/// The grid that `voxel_size`, `resolution` or `element_size_um`, and `offset`, give.
pub(crate) fn from_attributes(attributes: &Attributes, axes: &Axes) -> Result<Option<Grid>> {
    let list = |key: &str, default| {
        let Some(list) = attributes.get(key).filter(|list| list.is_array()) else {
            return Ok(None);
        };
        match numbers(list, axes, default) {
            None => bail!(
                Data,
                "has the attribute {key} = {list}, which does not fit its axes; set `axes`, or \
                 correct it"
            ),
            numbers => Ok(numbers),
        }
    };
    let units = attributes.get("units").or(attributes.get("unit")).unwrap_or(&Value::Null);
    let mut units = match spatial(units, axes) {
        Some(units) => units.map(|unit| unit.map_or(1.0, nanometres)),
        None => [nanometres(units); 3],
    };
    let mut size = list("voxel_size", 1.0)?;
    if size.is_none() {
        size = list("resolution", 1.0)?;
    }
    if size.is_none()
        && let Some(micrometres) = list("element_size_um", 1.0)?
    {
        (size, units) = (Some(micrometres), [1e3; 3]);
    }
    if axes.find('z').is_none() {
        units[Z] = 1.0;
    }
    let scaled = |numbers: [f64; 3]| [Z, Y, X].map(|axis| numbers[axis] * units[axis]);
    match (size, list("offset", 0.0)?) {
        (None, None) => Ok(None),
        (size, offset) => {
            grid(scaled(size.unwrap_or([1.0; 3])), scaled(offset.unwrap_or_default())).map(Some)
        }
    }
}
