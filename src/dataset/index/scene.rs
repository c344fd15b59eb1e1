//! Where the files of the first image layer lie beside each other.

use std::ops::Range;

use indexmap::IndexMap;

use crate::geometry::{Bounds, Grid, Point, Window};
use crate::parse::period::Period;

/// Files of one date that touch and share a lattice: one picture, however it was cut up.
#[derive(Clone)]
pub(crate) struct Scene {
    pub grid: Grid,
    pub time: Option<Period>,
    pub placements: Range<usize>,
    /// The smallest window around the ground of its placements.
    pub hull: Window,
    /// How far its own space was moved to lie beside the others.
    pub shift: Point,
}

/// A file's place in a scene.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub scene: u32,
    pub asset: u32,
    pub window: Window,
    /// The smallest window around what every layer covers of it.
    pub ground: Window,
    /// The next asset of the scene that has the same pixels, and so lies right on top of it.
    pub repeated_by: Option<u32>,
}

impl Scene {
    /// The number of the first scene with each grid and hull, and how many have them.
    pub(in crate::dataset) fn distinct(scenes: &[Self]) -> Vec<(usize, usize)> {
        let mut counts = IndexMap::new();
        for (number, scene) in scenes.iter().enumerate() {
            counts.entry((scene.grid.key(), scene.hull)).or_insert((number, 0)).1 += 1;
        }
        counts.into_values().collect()
    }

    /// The area of the middle pixel, or the volume of the middle voxel.
    pub(crate) fn pixel_volume(&self) -> f64 {
        self.pixel_size().powi(2) * self.grid.depth.step.abs()
    }

    /// The side of a square as large as the middle pixel, in metres if there is a CRS.
    pub(crate) fn pixel_size(&self) -> f64 {
        self.grid.pixel_size(Bounds::of_window(&self.hull).centre()).iter().product::<f64>().sqrt()
    }
}
