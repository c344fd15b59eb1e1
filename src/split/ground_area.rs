//! The area of pixels on the ground.

use crate::dataset::{Dataset, Pixels, Scene};
use crate::error::Result;
use crate::geometry::{Bounds, Crs, Grid, Region, Window, X, Y};

/// Pixels are counted as being alike while their areas differ by no more than this factor.
const UNEVEN: f64 = 1.25;
/// A scene of fewer nominal metres has one scale all over.
const LARGE_METRES: f64 = 2e5;
/// A large scene is measured in this many steps along each side.
const STEPS: i64 = 64;
/// At the rim of a disc a pixel's ground has no bound. It counts for at most this many nominal ones.
const MAX_ENLARGEMENT: f64 = 10.0;

fn nominal_metres(grid: &Grid, window: &Window) -> f64 {
    Bounds::of_window(window).mapped(&grid.affine).longest_side()
        * grid.crs.as_ref().map_or(0.0, Crs::nominal_metres)
}

pub(super) fn is_large(scene: &Scene) -> bool {
    nominal_metres(&scene.grid, &scene.hull) > LARGE_METRES
}

/// Whether the ground under pixels strays from their nominal size by different amounts in
/// different places, or some have no ground.
pub(super) fn is_uneven<'a>(scenes: impl Iterator<Item = &'a Scene>) -> Result<bool> {
    let (mut least, mut most) = (f64::MAX, 0.0f64);
    for scene in scenes.filter(|scene| scene.grid.crs.is_some()) {
        let bounds = Bounds::of_window(&scene.hull).grown(-0.5);
        let points =
            if is_large(scene) { bounds.lattice(4).collect() } else { vec![bounds.centre()] };
        for scale in scene.grid.scales(&points)? {
            let ratio = scale.map_or(0.0, |scale| scale.area() / scene.pixel_size().powi(2));
            (least, most) = (least.min(ratio), most.max(ratio));
        }
    }
    Ok(most > least * UNEVEN)
}

/// The square metres under pixels that lie in `hull`, or the plane's units, times their slices.
pub(super) fn measured(grid: &Grid, hull: &Window, pixels: &Region) -> Result<f64> {
    let steps = if nominal_metres(grid, hull) > LARGE_METRES { STEPS } else { 1 };
    let [height, width] = [Y, X].map(|axis| hull.len(axis).div_ceil(steps as usize).max(1) as i64);
    let pieces = pixels.hull().tiles([i64::from(i32::MAX), height, width]);
    let pieces: Vec<Region> = pieces.map(|tile| pixels.clipped(&tile)).collect();
    let pieces = || pieces.iter().filter(|piece| !piece.is_empty());
    let centres = Vec::from_iter(pieces().map(|piece| Bounds::of_window(&piece.hull()).centre()));
    let unit = grid.unit();
    let most = MAX_ENLARGEMENT * grid.affine.determinant().abs() * unit * unit;
    let areas =
        grid.scales(&centres)?.into_iter().map(|it| it.map_or(0.0, |it| it.area().min(most)));
    Ok(pieces().zip(areas).map(|(piece, area)| piece.volume() as f64 * area).sum())
}

/// Whether any of a window is on the Earth, as the corners of a disc or an oval map are not.
pub(super) fn has_ground(grid: &Grid, window: &Window) -> Result<bool> {
    let bounds = Bounds::of_window(window).grown(-0.5);
    Ok(grid.scales(&[bounds.centre()])?[0].is_some()
        || grid.scales(&Vec::from_iter(bounds.lattice(16)))?.iter().any(Option::is_some))
}

/// The share of a window that is on the Earth.
pub(super) fn share_with_ground(grid: &Grid, window: &Window) -> Result<f64> {
    let points = Vec::from_iter(Bounds::of_window(window).grown(-0.5).lattice(STEPS as usize));
    Ok(grid.scales(&points)?.iter().flatten().count() as f64 / points.len() as f64)
}

/// Weighs the pixels of one dataset.
#[derive(Clone, Copy)]
pub(super) struct Weights {
    pub is_uneven: bool,
}

impl Weights {
    pub(super) fn of(dataset: &Dataset) -> Result<Self> {
        let is_uneven = || is_uneven(dataset.distinct_scenes());
        Ok(Self { is_uneven: *dataset.memo("uneven", is_uneven)? })
    }

    /// The area of pixels of a scene, or the volume of voxels.
    pub(super) fn area(&self, scene: &Scene, pixels: &Region) -> Result<f64> {
        Ok(match self.is_uneven {
            true => measured(&scene.grid, &scene.hull, pixels)? * scene.grid.depth.step.abs(),
            false => pixels.volume() as f64 * scene.pixel_volume(),
        })
    }
}

/// For each placement, the area of its usable pixels, if it has any. Unless `each_date` counts,
/// ground that a later placement has too is left to that.
pub(super) fn of_placements(dataset: &Dataset, each_date: bool) -> Result<Vec<Option<f64>>> {
    let weights = Weights::of(dataset)?;
    let placements = dataset.placements();
    let last = dataset.last_repeats(Pixels::Usable)?;
    let areas = crate::runtime::parallel_map("measuring", placements.len(), |number| {
        let placement = &placements[number];
        if last[number] != number {
            return Ok(None);
        }
        let usable = dataset.usable(placement, &placement.ground)?;
        if usable.is_empty() {
            return Ok(None);
        }
        let counted = if each_date { usable } else { dataset.distinct_ground(number, usable)? };
        weights.area(dataset.scene(placement), &counted).map(Some)
    })?;
    let area = |(number, &last): (usize, &usize)| {
        areas[last].map(|area| if each_date || last == number { area } else { 0.0 })
    };
    Ok(last.iter().enumerate().map(area).collect())
}
