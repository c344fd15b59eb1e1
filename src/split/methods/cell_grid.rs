//! Chooses the size of a split's cells.

use crate::dataset::{Dataset, SampleShape};
use crate::error::{Result, bail};
use crate::geometry::{Affine, CellGrid, Depth, Grid, Index, Length, Size, Z};
use crate::split::frame::{Frame, Needs};
use crate::split::ground_area::{self, Weights};
use crate::split::lengths::{
    coarsest_slice, ground_length, pixel_in_plane, units_per_ground_metre, units_per_metre,
};

/// By default there are about this many cells, or at least the second number where that lets a cell
/// reach the usual side.
const USUAL_CELLS: f64 = 100.0;
const FEWEST_CELLS: f64 = 12.0;
/// In pixels, where no window size is given.
const USUAL_SIDE: f64 = 512.0;

/// What decides the side of a cell.
#[derive(Clone, Copy, Default)]
pub(crate) struct CellSize {
    pub length: Option<Length>,
    pub across: Option<u32>,
    /// The pixels that the widest layer's window has on each axis.
    pub window: Option<Index>,
    /// In metres on the ground.
    pub buffer: f64,
}

/// The pixels that the widest layer's window has on each axis.
pub(crate) fn widest_window(dataset: &Dataset, size: &Size) -> Result<Index> {
    let SampleShape { size, layers, .. } = SampleShape::new(dataset, size, false)?;
    Ok(std::array::from_fn(|axis| {
        layers.iter().map(|sides| sides[axis]).fold(size[axis], i64::max)
    }))
}

impl CellSize {
    /// The side of a cell that can hold a window with its buffer, in the plane's units.
    pub(crate) fn least_side(&self, dataset: &Dataset, plane: &Grid) -> Result<Option<f64>> {
        let Some(pixels) = self.window.and_then(|window| window.into_iter().max()) else {
            return Ok(None);
        };
        let buffer = self.buffer * units_per_ground_metre(dataset, plane)?;
        Ok(Some(pixels as f64 * pixel_in_plane(dataset, plane)? + buffer))
    }

    /// The cells. They start at the data's top left corner.
    pub(crate) fn grid(&self, dataset: &Dataset, frame: &Frame) -> Result<CellGrid> {
        let plane = &frame.plane;
        let (bounds, depths) = frame.extent(dataset)?;
        let pixel = pixel_in_plane(dataset, plane)?;
        let metre = units_per_ground_metre(dataset, plane)?;
        let whole_pixels = |side: f64| (side / pixel - 1e-6).ceil().max(1.0) * pixel;
        let side = match (self.length, self.across) {
            (Some(length), _) => match (length, ground_length(dataset, length, "cell_size")?) {
                (Length::Pixels(pixels), _) => pixels * pixel,
                (_, metres) => metres * metre,
            },
            (_, Some(0)) => 0.0,
            (_, Some(count)) => {
                let longest = bounds.longest_side();
                let count = f64::from(count);
                Some(whole_pixels(longest / count))
                    .filter(|side| side * (count - 1.0) < longest)
                    .unwrap_or(longest / count)
            }
            (None, None) => {
                let least = self.least_side(dataset, plane)?;
                let buffer = self.buffer * metre;
                let side = side_for_count(dataset, plane)?;
                let wanted = least.map_or(USUAL_SIDE * pixel + buffer, |least| 2.0 * least);
                let usual = side(USUAL_CELLS).max(wanted.min(side(FEWEST_CELLS)));
                whole_pixels(usual.max(least.unwrap_or(2.0 * buffer)))
            }
        };
        if side < pixel * (1.0 - 1e-9) {
            bail!(
                Config,
                "cells would be smaller than a pixel; raise cell_size, or give from 1 cells_across \
                 to as many as there are pixels"
            );
        }
        let affine = match plane.crs.is_some() {
            true => Affine([side, 0.0, bounds.min[0], 0.0, -side, bounds.max[1]]),
            false => Affine([side, 0.0, bounds.min[0], 0.0, side, bounds.min[1]]),
        };
        let depth = match dataset.is_volume() {
            true => Depth { origin: depths[0], step: side / pixel * coarsest_slice(dataset) },
            false => Depth::UNIT,
        };
        Ok(CellGrid { grid: Grid { affine, crs: plane.crs.clone(), depth }, west: frame.west })
    }

    pub(crate) fn needs(&self) -> Needs {
        Needs {
            cell_size: matches!(self.length, Some(Length::Metres(_))),
            buffer: self.buffer > 0.0,
        }
    }
}

/// The side, in the plane's units, at which the data makes about a given number of cells.
fn side_for_count(dataset: &Dataset, plane: &Grid) -> Result<impl Fn(f64) -> f64> {
    let is_volume = dataset.is_volume();
    let is_uneven = Weights::of(dataset)?.is_uneven;
    let is_own = dataset.distinct_scenes().all(|scene| scene.grid.crs == plane.crs);
    let mut area = 0.0;
    let mut volume = 0.0;
    for (pixels, placement) in dataset.distinct_pixels()?.into_iter().zip(dataset.placements()) {
        if pixels == 0 {
            continue;
        }
        let scene = dataset.scene(placement);
        let share = match is_own && is_uneven && ground_area::is_large(scene) {
            true => ground_area::share_with_ground(&scene.grid, &placement.ground)?,
            false => 1.0,
        };
        let pixels = pixels as f64 * share;
        let side = scene.pixel_size();
        area += pixels / placement.ground.len(Z) as f64 * side * side;
        volume += pixels * side.powi(3);
    }
    if !is_own && !is_volume && is_uneven {
        area = ground_area::of_placements(dataset, false)?.into_iter().flatten().sum();
    }
    let units = units_per_metre(plane);
    Ok(move |cells: f64| {
        let flat = (area / cells).sqrt();
        units * if is_volume { flat.max((volume / cells).cbrt()) } else { flat }
    })
}

impl CellGrid {
    /// The cells of the split that a part comes from, or else those that a split would have.
    pub(crate) fn of(dataset: &Dataset) -> Result<Self> {
        dataset.cells().cloned().map_or_else(|| Self::sized(dataset, CellSize::default()), Ok)
    }

    pub(crate) fn with_size(dataset: &Dataset, length: Length) -> Result<Self> {
        Self::sized(dataset, CellSize { length: Some(length), ..CellSize::default() })
    }

    fn sized(dataset: &Dataset, size: CellSize) -> Result<Self> {
        size.grid(dataset, &Frame::of(&Vec::from_iter(dataset.counted_scenes()), size.needs())?)
    }
}
