//! Chooses the size of a split's cells.

use super::Splitter;
use super::frame::{coarsest_pixel, coarsest_slice, extent, ground_length, units_per_metre};
use super::record::Record;
use crate::dataset::{Dataset, Shape};
use crate::error::{Result, bail};
use crate::geometry::{Affine, Depth, Grid, Size, Z};

/// By default there are about this many cells, or at least the second number where that lets a cell
/// reach the usual side.
const USUAL_CELLS: f64 = 100.0;
const FEWEST_CELLS: f64 = 12.0;
/// In pixels, where no window size is given.
const USUAL_SIDE: f64 = 512.0;

/// The side of a cell that can hold a window with its buffer, in the frame's units.
pub(super) fn least_side(
    dataset: &Dataset,
    record: &Record,
    size: Option<&Size>,
) -> Result<Option<f64>> {
    let Some(shape) = size.map(|size| Shape::new(dataset, size, false)).transpose()? else {
        return Ok(None);
    };
    let pixels =
        shape.layers.iter().chain([&shape.size]).flatten().copied().max().unwrap_or(1) as f64;
    Ok(Some((pixels * coarsest_pixel(dataset) + record.buffer) * units_per_metre(&record.frame)))
}

/// The grid whose pixels are the cells. It starts at the data's top left corner.
pub(super) fn cell_grid(
    dataset: &Dataset,
    frame: &Grid,
    splitter: &Splitter,
    least: Option<f64>,
) -> Result<Grid> {
    let ((bounds, depths), units) = (extent(dataset, frame)?, units_per_metre(frame));
    let (pixel, slice) = (coarsest_pixel(dataset) * units, coarsest_slice(dataset));
    let whole_pixels = |side: f64| (side / pixel - 1e-6).ceil().max(1.0) * pixel;
    let side = match (splitter.cell_size, splitter.cells_across) {
        (Some(size), _) => ground_length(dataset, size, "cell_size")? * units,
        (_, Some(0)) => 0.0,
        (_, Some(count)) => {
            let (longest, count) = (bounds.longest_side(), f64::from(count));
            Some(whole_pixels(longest / count))
                .filter(|side| side * (count - 1.0) < longest)
                .unwrap_or(longest / count)
        }
        (None, None) => {
            let buffer = splitter
                .buffer
                .map_or(Ok(0.0), |buffer| ground_length(dataset, buffer, "buffer"))?
                * units;
            let side = |cells| usual_side(dataset, cells).map(|side| side * units);
            let wanted = least.map_or(USUAL_SIDE * pixel + buffer, |least| 2.0 * least);
            whole_pixels(
                side(USUAL_CELLS)?
                    .max(wanted.min(side(FEWEST_CELLS)?))
                    .max(least.unwrap_or(2.0 * buffer)),
            )
        }
    };
    if side < pixel * (1.0 - 1e-9) {
        bail!(
            Config,
            "cells would be smaller than a pixel; raise cell_size, or give from 1 cells_across to \
             as many as there are pixels"
        );
    }
    let affine = match frame.crs.is_some() {
        true => Affine([side, 0.0, bounds.min[0], 0.0, -side, bounds.max[1]]),
        false => Affine([side, 0.0, bounds.min[0], 0.0, side, bounds.min[1]]),
    };
    let depth = if dataset.core.is_volume {
        Depth { origin: depths[0], step: side / pixel * slice }
    } else {
        Depth::UNIT
    };
    Ok(Grid { affine, crs: frame.crs.clone(), depth })
}

/// The side at which the data makes about `cells` cells.
fn usual_side(dataset: &Dataset, cells: f64) -> Result<f64> {
    let (mut area, mut volume) = (0.0, 0.0);
    for (ground, site) in dataset.distinct_pixels()?.into_iter().zip(&dataset.core.sites) {
        let pixel = dataset.scene(site).pixel_size();
        area += ground as f64 / site.ground.len(Z) as f64 * pixel * pixel;
        volume += ground as f64 * pixel.powi(3);
    }
    let flat = (area / cells).sqrt();
    Ok(if dataset.core.is_volume { flat.max((volume / cells).cbrt()) } else { flat })
}
