//! Lengths in pixels, on the ground, and in the plane of a split.

use crate::dataset::{Dataset, Scene};
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Crs, Grid, Length, Projection, nominal_if_true};

/// The plane's units in a nominal metre.
pub(super) fn units_per_metre(plane: &Grid) -> f64 {
    1.0 / plane.crs.as_ref().and_then(Crs::metres_per_unit).unwrap_or(1.0)
}

/// The plane's units in a metre on the ground, in the middle of the data.
pub(super) fn units_per_ground_metre(dataset: &Dataset, frame: &Grid) -> Result<f64> {
    let plane = frame.plane();
    let scenes = dataset.scenes();
    let scene = &scenes[scenes.len() / 2];
    let middle =
        Projection::new(&scene.grid, &plane).point(Bounds::of_window(&scene.hull).centre())?;
    let nominal = units_per_metre(&plane);
    let scale = plane.scales(&[middle])?[0];
    Ok(scale.map_or(nominal, |scale| nominal_if_true(scale.area().sqrt().recip(), nominal)))
}

/// The longest side of any scene's pixels, in nominal metres or in the plane's units.
pub(super) fn coarsest_pixel(dataset: &Dataset) -> f64 {
    dataset.distinct_scenes().map(nominal_pixel).fold(0.0, f64::max)
}

fn nominal_pixel(scene: &Scene) -> f64 {
    let [width, height] = scene.grid.pixel_size(Bounds::of_window(&scene.hull).centre());
    width.max(height)
}

/// The same on the ground.
fn coarsest_ground_pixel(dataset: &Dataset) -> Result<f64> {
    dataset.distinct_scenes().try_fold(0.0, |coarsest: f64, scene| {
        let scale = scene.grid.scales(&[Bounds::of_window(&scene.hull).centre()])?[0];
        let side = scale.map(|scale| scale.steps()[0].max(scale.steps()[1]));
        let nominal = nominal_pixel(scene);
        Ok(coarsest.max(side.map_or(nominal, |side| nominal_if_true(side, nominal))))
    })
}

pub(super) fn coarsest_slice(dataset: &Dataset) -> f64 {
    dataset.distinct_scenes().map(|scene| scene.grid.depth.step.abs()).fold(0.0, f64::max)
}

/// The side of the coarsest pixels in a plane's units.
pub(super) fn pixel_in_plane(dataset: &Dataset, plane: &Grid) -> Result<f64> {
    let is_own = dataset.distinct_scenes().all(|scene| scene.grid.crs == plane.crs);
    let metres = if is_own { coarsest_pixel(dataset) } else { coarsest_ground_pixel(dataset)? };
    Ok(metres * units_per_metre(plane))
}

/// Whether cells are so small that there would be many to a pixel.
pub(super) fn is_finer_than_pixels(dataset: &Dataset, cells: &Grid) -> Result<bool> {
    let [width, height] = cells.affine.steps();
    let narrowest = cells.affine.determinant().abs() / width.max(height);
    let slice = if dataset.is_volume() { coarsest_slice(dataset) } else { 1.0 };
    Ok(2.0 * narrowest < pixel_in_plane(dataset, cells)? || 2.0 * cells.depth.step.abs() < slice)
}

/// The depth that has as many slices as a unit of length has pixels. Cells and buffers count
/// voxels on every axis, however flat those are.
pub(super) fn depth_per_length(dataset: &Dataset) -> f64 {
    if dataset.is_volume() { coarsest_slice(dataset) / coarsest_pixel(dataset) } else { 1.0 }
}

/// A length in metres on the ground, or in the plane's units where there is no CRS.
pub(super) fn ground_length(dataset: &Dataset, length: Length, name: &str) -> Result<f64> {
    match length {
        Length::Metres(metres) | Length::Pixels(metres) if !(0.0..1e12).contains(&metres) => {
            bail!(Config, "{name} is {length}; it must be from 0 to 10^12")
        }
        Length::Pixels(pixels) => Ok(pixels * coarsest_ground_pixel(dataset)?),
        Length::Metres(metres) if metres == 0.0 || dataset.scenes()[0].grid.crs.is_some() => {
            Ok(metres)
        }
        Length::Metres(_) => bail!(
            Config,
            "{name} is {length}, but the data has no CRS to measure that in; give it in pixels, \
             like 256px"
        ),
    }
}
