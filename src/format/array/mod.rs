//! What Zarr and HDF5 arrays have in common: named axes, chunks, filters and voxel sizes.
// Each format needs only a part of it.
#![cfg_attr(not(all(feature = "hdf5", feature = "zarr")), allow(dead_code, unused_imports))]

mod axes;
#[cfg(feature = "zarr")]
mod blosc;
mod filters;
mod tiling;
pub(super) mod voxels;

pub(super) use axes::Axes;
pub(super) use filters::{Filter, Work};
use serde_json::Value;
pub(super) use tiling::{Dims, Tiling};

use super::{Header, Metadata};
use crate::error::{Result, bail, listing};

/// The most steps along a time axis.
const MAX_STEPS: u64 = 100_000;
/// The most arrays and groups that are searched for the one that a group stands for.
const MAX_MEMBERS: usize = 1000;

pub(super) type Attributes = serde_json::Map<String, Value>;

/// Fails if the search of a group, having found `count` members, may not take another.
pub(super) fn check_members(count: usize) -> Result<()> {
    if count >= MAX_MEMBERS {
        bail!(
            Config,
            "has over {MAX_MEMBERS} members, too many to search; add the path of an array to its \
             name"
        );
    }
    Ok(())
}

/// A header for each step in time, if `axes` have such an axis.
pub(super) fn steps(header: Header, tiling: &Tiling) -> Result<Vec<Header>> {
    let Some(count) = tiling.axes.find('t').map(|dim| tiling.shape[dim]) else {
        return Ok(vec![header]);
    };
    if !(1..=MAX_STEPS).contains(&count) {
        bail!(
            Data,
            "has {count} steps in time, but the limit is {MAX_STEPS}; set `axes` to take that \
             axis as z"
        );
    }
    let at = |step| {
        let mut header = Header { step: Some(step), ..header.clone() };
        header.overviews.iter_mut().for_each(|overview| overview.step = Some(step));
        header.mask.iter_mut().for_each(|mask| mask.step = Some(step));
        header
    };
    Ok((0..count as u32).map(at).collect())
}

/// The array that a group stands for, given the paths of those in it.
pub(super) fn only_one(arrays: &[String]) -> Result<&str> {
    match arrays {
        [array] => Ok(array),
        [] => bail!(Data, "holds no array of two or more axes; check the path"),
        _ => bail!(
            Data,
            "holds several arrays; add one of these to the path: {}",
            listing(arrays, 20)
        ),
    }
}

/// The metadata of an array of `bands` bands, from its attributes and those of its file.
pub(super) fn metadata(attributes: Attributes, bands: usize) -> Metadata {
    let number = |key| attributes.get(key).and_then(Value::as_f64);
    let scale = number("scale_factor");
    let offset = number("add_offset");
    let scaling =
        scale.or(offset).map(|_| vec![[scale.unwrap_or(1.0), offset.unwrap_or(0.0)]; bands]);
    let list =
        |key| attributes.get(key).and_then(Value::as_array).filter(|list| list.len() == bands);
    let each = list("scales").zip(list("offsets")).and_then(|(scales, offsets)| {
        let pair = |(scale, offset): (&Value, &Value)| Some([scale.as_f64()?, offset.as_f64()?]);
        scales.iter().zip(offsets).map(pair).collect()
    });
    let omero = attributes.get("omero").or_else(|| attributes.get("ome")?.get("omero"));
    let name = |band: usize| {
        let label = omero.and_then(|omero| omero["channels"][band]["label"].as_str());
        Some(label.or_else(|| list("long_name")?[band].as_str())?.to_owned())
    };
    Metadata {
        band_names: (0..bands).map(|band| name(band).unwrap_or_default()).collect(),
        colours: attributes
            .get("color_table")
            .and_then(|table| serde_json::from_value(table.clone()).ok()),
        scaling: scaling.or(each),
        has_control_points: false,
        unit: voxels::has_unit(&attributes).then(|| "nanometer".into()),
        attributes,
    }
}
