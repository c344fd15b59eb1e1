//! OME-Zarr images: one array for each level of detail.

use serde_json::Value;

use super::node::Node;
use crate::error::{Result, error};
use crate::format::array::{Axes, voxels};
use crate::geometry::{Grid, X, Y, Z};

/// The most levels of a multiscale image that are read.
pub(super) const MAX_LEVELS: usize = 32;

/// The first image that a group lists.
pub(super) struct Multiscale<'a> {
    image: &'a Value,
    /// From fine to coarse.
    levels: &'a [Value],
}

impl<'a> Multiscale<'a> {
    pub(super) fn of(group: &'a Node) -> Option<Self> {
        let images =
            group.attribute("ome").get("multiscales").unwrap_or(group.attribute("multiscales"));
        let levels = images[0]["datasets"].as_array().filter(|levels| !levels.is_empty())?;
        Some(Self { image: &images[0], levels })
    }

    /// The path of each level's array, none of which may lead out of the group.
    pub(super) fn paths(&self) -> Result<Vec<&'a str>> {
        let path = |level: &'a Value| {
            let path =
                level["path"].as_str().map(|path| path.trim_start_matches("./").trim_matches('/'));
            let is_inside = |path: &&str| path.split('/').all(|part| !matches!(part, "" | ".."));
            path.filter(is_inside).ok_or_else(|| {
                error!(
                    Read,
                    "lists a level at {}, which is no path inside it; correct its metadata",
                    level["path"]
                )
            })
        };
        self.levels.iter().map(path).collect()
    }

    pub(super) fn axis_names(&self) -> Vec<String> {
        let name = |axis: &Value| match axis["type"].as_str() {
            Some(kind @ ("time" | "channel")) => kind.to_owned(),
            _ => axis.as_str().or(axis["name"].as_str()).unwrap_or_default().to_owned(),
        };
        self.image["axes"].as_array().into_iter().flatten().map(name).collect()
    }

    /// Whether coarser levels are known to be picked from the finest.
    pub(super) fn keeps_values(&self) -> bool {
        self.image["type"]
            .as_str()
            .is_some_and(|method| ["nearest", "mode"].contains(&&*method.to_lowercase()))
    }

    /// The time from one step to the next, and its unit.
    pub(super) fn time_step(&self) -> Option<(f64, Option<String>)> {
        let axes = self.image["axes"].as_array()?;
        let dim = axes.iter().position(|axis| axis["type"] == "time")?;
        let steps = transformations(&self.levels[0]).iter().chain(transformations(self.image));
        let step = steps.filter_map(|step| step["scale"][dim].as_f64()).product();
        Some((step, axes[dim]["unit"].as_str().map(String::from)))
    }

    /// The nanometres in the unit of x, if it names one.
    pub(super) fn unit(&self, axes: &Axes) -> Option<f64> {
        voxels::known_unit(&voxels::spatial(&self.image["axes"], axes)?[X]?["unit"])
    }

    /// The grid of a level, unless the image is of a version that has none.
    pub(super) fn grid(&self, level: usize, axes: &Axes) -> Result<Option<Grid>> {
        if transformations(&self.levels[level]).is_empty() {
            return Ok(None);
        }
        let (size, centre) = self.place(level, axes)?;
        // A translation is that of the first voxel's centre. Without any, levels share a corner.
        let is_moved =
            self.levels.iter().flat_map(transformations).any(|step| step["type"] == "translation");
        let reference = if is_moved { size } else { self.place(0, axes)?.0 };
        let units = voxels::spatial(&self.image["axes"], axes).unwrap_or_default();
        let units = units.map(|axis| axis.map_or(1.0, |axis| voxels::nanometres(&axis["unit"])));
        let mut corner = [Z, Y, X].map(|axis| (centre[axis] - reference[axis] / 2.0) * units[axis]);
        if axes.find('z').is_none() {
            corner[Z] = 0.0;
        }
        voxels::grid([Z, Y, X].map(|axis| size[axis] * units[axis]), corner).map(Some)
    }

    /// A level's voxel size and its first voxel's centre, in the units of the axes.
    fn place(&self, level: usize, axes: &Axes) -> Result<([f64; 3], [f64; 3])> {
        let mut size = [1.0; 3];
        let mut centre = [0.0; 3];
        for step in transformations(&self.levels[level]).iter().chain(transformations(self.image)) {
            let parts = match step["type"].as_str() {
                Some("identity") => continue,
                Some("scale") => voxels::numbers(&step["scale"], axes, 1.0).zip(Some([0.0; 3])),
                Some("translation") => {
                    Some([1.0; 3]).zip(voxels::numbers(&step["translation"], axes, 0.0))
                }
                _ => None,
            };
            let unfit = || {
                error!(
                    Data,
                    "has the transformation {step}, which is no scale or translation of its axes; \
                     correct its metadata"
                )
            };
            let (scale, shift) = parts.ok_or_else(unfit)?;
            for axis in [Z, Y, X] {
                (size[axis], centre[axis]) =
                    (size[axis] * scale[axis], centre[axis] * scale[axis] + shift[axis]);
            }
        }
        Ok((size, centre))
    }
}

fn transformations(owner: &Value) -> &[Value] {
    owner["coordinateTransformations"].as_array().map_or(&[], Vec::as_slice)
}
