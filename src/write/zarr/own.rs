//! Tells a store that was written here, by any release, from one that holds other work.

use std::path::Path;

use serde_json::Value as Json;

use crate::write::Reduction;

/// The folder in an array that says how far its jobs are, and the first file there.
pub(in crate::write) const JOBS: &str = "jobs";
pub(in crate::write) const PLAN: &str = "plan.json";

/// The arrays of a map, beside its mask.
const MAP_ARRAYS: [&str; 7] = ["data", "spatial_ref", "x", "y", "z", "time", "time_bounds"];

/// Whether the store at `root` could have got the file of these names from a writer. With no
/// names, whether its group could.
pub(in crate::write) fn is_own(root: &Path, names: &[&str]) -> bool {
    let attributes = |folder: &[&str]| {
        let text = std::fs::read(root.join(folder.join("/")).join("zarr.json")).unwrap_or_default();
        serde_json::from_slice::<Json>(&text).unwrap_or_default()["attributes"].clone()
    };
    let is_number = |name: &&str| name.parse::<u64>().is_ok();
    let is_mask = |name: &str| name == "mask" || name.strip_prefix("mask_").iter().any(is_number);
    let is_array = |path: &[&str]| match path {
        [name] if is_number(name) || is_mask(name) => true,
        [level @ .., name] if level.len() <= 1 && level.iter().all(is_number) => {
            MAP_ARRAYS.contains(name) || is_mask(name)
        }
        _ => false,
    };
    match names {
        [] => {
            let group = attributes(&[]);
            let (map, image) = (&group["multiscales"], &group["ome"]["multiscales"][0]);
            let is_reduction =
                |it: &Json| it.as_str().is_some_and(|it| it.parse::<Reduction>().is_ok());
            (map["layout"][0]["asset"] == "data" && is_reduction(&map["resampling_method"]))
                || (image["name"] == "image" && is_reduction(&image["type"]))
                || ["data", "0"]
                    .iter()
                    .any(|it| root.join(format!("{it}/{JOBS}/0/{PLAN}")).exists())
        }
        // GDAL keeps its statistics in the second.
        ["zarr.json" | "pam.aux.xml"] => true,
        ["data" | "0", JOBS, step, name] => is_number(step) && name.ends_with(".json"),
        [path @ .., "zarr.json"] if path.last().is_some_and(|name| is_mask(name)) => {
            is_array(path) && attributes(path)["flag_meanings"] == "invalid valid"
        }
        [path @ .., "zarr.json"] => is_array(path),
        _ => names.iter().position(|name| *name == "c").is_some_and(|chunks| {
            is_array(&names[..chunks]) && names[chunks + 1..].iter().all(is_number)
        }),
    }
}
