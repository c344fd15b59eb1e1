//! Places between which distances can be measured, whatever grid they came from.

use std::array::from_fn;

use crate::dataset::{Dataset, Placement};
use crate::error::Result;
use crate::geometry::{Bounds, Crs, Index, Point, X, Y, Z};

const MEAN_RADIUS: f64 = 6_371_008.8;

/// Three coordinates from the Earth's centre, or two in a plane and a 0; then the depth.
pub(super) type Position = [f64; 4];
const DEPTH: usize = 3;

/// Lengths are metres on the ground, or pixels where there is no CRS.
pub(super) struct Space<'a> {
    pub dataset: &'a Dataset,
    pub is_in_metres: bool,
    is_round: bool,
    /// What a length of 1 is in the units of a flat grid.
    unit: f64,
    /// The length of a unit of depth.
    depth: f64,
    /// The pixels that are as long as a slice is thick.
    pub pixels_per_slice: f64,
}

impl<'a> Space<'a> {
    pub(super) fn new(dataset: &'a Dataset) -> Result<Self> {
        let scenes = dataset.scenes();
        let sides = scenes
            .iter()
            .flat_map(|scene| scene.grid.pixel_size(Bounds::of_window(&scene.hull).centre()));
        let pixel = sides.fold(0.0, f64::max);
        let slice = scenes.iter().map(|scene| scene.grid.depth.step.abs()).fold(0.0, f64::max);
        let crs = scenes[0].grid.crs.as_ref();
        let is_volume = dataset.is_volume();
        Ok(Self {
            dataset,
            is_in_metres: crs.is_some(),
            is_round: crs.is_some_and(Crs::is_on_earth),
            unit: crs.map_or(pixel, |crs| 1.0 / crs.nominal_metres()),
            depth: match crs {
                _ if !is_volume => 0.0,
                // A CRS says nothing of the unit of z, so a slice counts as a pixel, as in a split.
                Some(_) => pixel / slice,
                None => 1.0 / pixel,
            },
            pixels_per_slice: if is_volume && crs.is_none() { slice / pixel } else { 1.0 },
        })
    }

    /// Where the centres of a placement's pixels are. Those that are off the Earth have no place.
    pub(super) fn places(
        &self,
        placement: &Placement,
        pixels: &[Index],
    ) -> Result<Vec<Option<Position>>> {
        let grid = self.dataset.grid(placement);
        let points = pixels.iter().map(|pixel| grid.affine.apply(centre(*pixel)));
        let points = match grid.crs.as_ref().filter(|_| self.is_round) {
            Some(crs) => crs.in_space(points.collect())?,
            None => points.map(|[x, y]| [x / self.unit, y / self.unit, 0.0]).collect(),
        };
        let place = |([a, b, c], pixel): ([f64; 3], &Index)| {
            let place = [a, b, c, grid.depth.apply(pixel[Z] as f64 + 0.5) * self.depth];
            place.iter().all(|at| at.is_finite()).then_some(place)
        };
        Ok(points.into_iter().zip(pixels).map(place).collect())
    }

    /// Only places of one frame have a distance. Files without georeferencing each have their own.
    pub(super) fn frame(&self, placement: &Placement) -> u32 {
        if self.dataset.has_own_spaces() { placement.scene } else { 0 }
    }

    pub(super) fn distance(&self, a: &Position, b: &Position) -> f64 {
        let squares: Position = from_fn(|axis| (a[axis] - b[axis]) * (a[axis] - b[axis]));
        let mut across = squares[0] + squares[1] + squares[2];
        // Below 100 km, the arc is longer than its chord by a metre at most.
        if self.is_round && across > 1e10 {
            let sine = (across.sqrt() / (2.0 * MEAN_RADIUS)).min(1.0);
            across = (2.0 * MEAN_RADIUS * sine.asin()).powi(2);
        }
        (across + squares[DEPTH]).sqrt()
    }

    /// The place in the measure of a split's cells, for which a slice is as thick as a pixel.
    pub(super) fn in_voxels(&self, mut place: Position) -> Position {
        place[DEPTH] /= self.pixels_per_slice;
        place
    }
}

pub(super) fn middle(placement: &Placement) -> Index {
    from_fn(|axis| placement.ground.start[axis].midpoint(placement.ground.end[axis] - 1))
}

pub(super) fn centre(pixel: Index) -> Point {
    [pixel[X] as f64 + 0.5, pixel[Y] as f64 + 0.5]
}

/// Opposite corners of the box around places.
pub(super) fn corners(places: impl Iterator<Item = Position>) -> [Position; 2] {
    places.fold([[f64::MAX; 4], [f64::MIN; 4]], |[low, high], place| {
        [from_fn(|axis| low[axis].min(place[axis])), from_fn(|axis| high[axis].max(place[axis]))]
    })
}

/// Orders items as the leaves of a k-d tree, so that those near in the list are near in space.
pub(super) fn order_by_position<T>(items: &mut [T], place: &impl Fn(&T) -> Position) {
    if items.len() < 3 {
        return;
    }
    let [low, high] = corners(items.iter().map(place));
    let width = |axis: &usize| high[*axis] - low[*axis];
    let axis = (0..4).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0);
    // A stable sort leaves nothing to the library's choice.
    items.sort_by(|a, b| place(a)[axis].total_cmp(&place(b)[axis]));
    let (first, second) = items.split_at_mut(items.len() / 2);
    order_by_position(first, place);
    order_by_position(second, place);
}
