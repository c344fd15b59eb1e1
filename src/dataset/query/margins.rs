//! How far beyond a window resampling draws on source pixels.

use super::SampleWindows;
use crate::dataset::index::{Asset, Dataset, Source};
use crate::error::Result;
use crate::geometry::{Affine, Bounds, Grid, Point, Projection, Window, X, Y};

/// A file's pixels count as having one size if none differs from the middle one by this factor.
const UNEVEN: f64 = 1.1;
/// Where they do, a placement is measured in this many tiles along each side,
const TILES: usize = 32;
/// but none of fewer pixels than this.
const SMALLEST_TILE: usize = 2;

/// Pixels, and how many pixels beyond them resampling draws on: along z, and across.
pub(super) type Margins = (Window, [f64; 2]);

impl Dataset {
    /// The margins of `within`, which is cut into tiles if they differ from place to place.
    pub(super) fn margins(&self, windows: &SampleWindows, within: &Window) -> Result<Vec<Margins>> {
        let placement = &windows.placement;
        let grid = self.grid(placement);
        let whole = Bounds::of_window(&placement.window);
        let mut margins = [0.0f64; 2];
        let mut uneven = Vec::new();
        let layers = self.layers().iter().enumerate();
        for (number, layer) in layers.filter(|(_, layer)| !layer.assets().is_empty()) {
            let steps = windows.view(self).steps(number).into_iter();
            let assets =
                steps.map(|view| view.assets(number, within)).collect::<Result<Vec<_>>>()?;
            for source in assets.into_iter().flatten().flat_map(Asset::all_sources) {
                if grid.offset_of(&source.grid, &Window::of_shape(source.shape)).is_some() {
                    continue;
                }
                // Half a pixel more keeps the whole of the farthest one inside.
                let reach = layer.resampling.radius() + 0.5;
                let depth = (source.grid.depth.step / grid.depth.step).abs();
                let (middle, others) = pixel_sides(grid, &whole, source)?;
                let is_like = |middle: f64| {
                    others.iter().all(|side| (side / middle).max(middle / side) <= UNEVEN)
                };
                let side = middle.filter(|middle| is_like(*middle));
                uneven.extend(side.is_none().then_some((source, reach)));
                let sides = [
                    if self.is_volume() { depth.max(1.0) } else { 0.0 },
                    side.map_or(1.0, |it| it.max(1.0)),
                ];
                margins = [0, 1].map(|axis| margins[axis].max(reach * sides[axis]));
            }
        }
        if uneven.is_empty() {
            return Ok(vec![(*within, margins)]);
        }
        let [height, width] =
            [Y, X].map(|axis| (placement.window.len(axis) / TILES).max(SMALLEST_TILE) as i64);
        let of_tile = |tile: Window| {
            let mut across = margins[1];
            for (source, reach) in &uneven {
                let (_, sides) = pixel_sides(grid, &Bounds::of_window(&tile), source)?;
                across = sides.into_iter().fold(across, |across, side| across.max(reach * side));
            }
            Ok((
                tile.at_depths(within).intersection(within),
                [margins[0], across.min(whole.longest_side())],
            ))
        };
        within.at_depths(&Window::of_shape([1; 3])).tiles([1, height, width]).map(of_tile).collect()
    }
}

/// How many pixels of `grid` one pixel of a file spans: in the middle of `area`, and at those points
/// all over it that lie on the file.
fn pixel_sides(grid: &Grid, area: &Bounds, source: &Source) -> Result<(Option<f64>, Vec<f64>)> {
    const STEP: f64 = 0.125;
    let theirs = Bounds::of_window(&Window::of_shape(source.shape));
    let inwards = Projection::new(grid, &source.grid).near(theirs.centre());
    let mut places = vec![area.centre()];
    if !inwards.is_affine() {
        // Points of the file, for one that is so small that those of the area miss it.
        let mut back: Vec<Point> = theirs.grown(-0.5).lattice(2).collect();
        inwards.reversed().near(area.centre()).apply(&mut back)?;
        places.extend(
            area.grown(-0.5).lattice(2).chain(back.into_iter().filter(|at| area.holds(*at))),
        );
    }
    let steps = |&[x, y]: &Point| [[x, y], [x + STEP, y], [x, y + STEP]];
    let mut points: Vec<Point> = places.iter().flat_map(steps).collect();
    inwards.apply(&mut points)?;
    let side = |&[[x, y], right, down]: &[Point; 3]| {
        let [a, b, d, e] = [right[0] - x, down[0] - x, right[1] - y, down[1] - y];
        let inverse = Affine([a, b, 0.0, d, e, 0.0]);
        inverse
            .is_invertible()
            .then(|| Bounds { min: [0.0; 2], max: [STEP; 2] }.unmapped(&inverse).longest_side())
    };
    let points = points.as_chunks().0;
    let on_file = points.iter().filter(|points| theirs.holds(points[0]));
    Ok((side(&points[0]), on_file.filter_map(side).collect()))
}
