//! How many cells of each size the data would fill, be it one scene or scattered chips.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use super::space::{Position, Space, centre};
use super::tiles::UsableTiles;
use crate::error::Result;
use crate::geometry::{Index, Region};
use crate::runtime::{Purpose, Random, go_on};

const LOCATIONS: usize = 1024;
const STEPS_PER_DOUBLING: f64 = 64.0;

pub(super) struct Extent {
    /// Distances in ascending order, each with the share of all pairs of places that are as near.
    nearness: Vec<(f64, f64)>,
    /// The side of a cell in radii of a disc, or a ball, of its size.
    side_per_radius: f64,
    /// The longest side of a usual pixel of the coarsest file.
    pub pixel: f64,
}

struct Location {
    place: Position,
    frame: u32,
    area: f64,
}

impl Extent {
    /// It depends on the ground alone, and on no seed.
    pub(super) fn of(space: &Space, ground: &UsableTiles) -> Result<Self> {
        let dataset = space.dataset;
        let all: f64 = ground.shares.iter().map(|share| share.pixels as f64).sum();
        let mut random = Random::new(Purpose::Position, 0, 1, 0);
        let mut locations = Vec::new();
        let mut pixel = if space.is_in_metres { 0.0f64 } else { 1.0 };
        let mut due = 0.5;
        for share in &ground.shares {
            due += share.pixels as f64 / all * LOCATIONS as f64;
            let count = due as usize;
            due -= count as f64;
            if count == 0 {
                continue;
            }
            go_on("measuring", locations.len() as u64)?;
            let placement = &dataset.placements()[share.placement];
            let grid = dataset.grid(placement);
            let pixels = draw(&dataset.usable(placement, &placement.ground)?, count, &mut random);
            let mut sides = Vec::new();
            for (place, at) in space.places(placement, &pixels)?.into_iter().zip(pixels) {
                let Some(place) = place else { continue };
                let [width, height] = grid.ground_steps(centre(at), [[1.0, 0.0], [0.0, 1.0]])?;
                sides.push(width.max(height));
                let place = space.in_voxels(place);
                locations.push(Location {
                    place,
                    frame: space.frame(placement),
                    area: width * height,
                });
            }
            // Pixels at the rim of a satellite's disc are of any length.
            sides.sort_by(f64::total_cmp);
            if let Some(side) = sides.get(sides.len() / 2).filter(|_| space.is_in_metres) {
                pixel = pixel.max(*side);
            }
        }
        let side_per_radius = if dataset.is_volume() { (4.0 / 3.0 * PI).cbrt() } else { PI.sqrt() };
        Ok(Self { nearness: nearness(space, &locations), side_per_radius, pixel })
    }

    /// The side at which the data fills about that many cells: two places then share a cell once
    /// in so many times. It is endless if there are more separate spaces than that.
    pub(super) fn side(&self, cells: f64) -> f64 {
        let reached = self.nearness.iter().find(|(_, share)| *share >= 1.0 / cells);
        reached.map_or(f64::INFINITY, |(radius, _)| radius * self.side_per_radius)
    }
}

/// Pixels of a region, each as likely as any other.
fn draw(region: &Region, count: usize, random: &mut Random) -> Vec<Index> {
    let volume = region.volume();
    let mut ranks: Vec<u64> = (0..count).map(|_| random.below(volume)).collect();
    ranks.sort_unstable();
    let mut pixels = Vec::with_capacity(count);
    let mut before = 0u64;
    for window in region.windows() {
        let after = before.saturating_add(window.volume() as u64);
        while let Some(rank) = ranks.get(pixels.len()).filter(|rank| **rank < after) {
            pixels.push(window.tile_at((rank - before) as usize, [1; 3]).start);
        }
        before = after;
    }
    pixels
}

fn nearness(space: &Space, locations: &[Location]) -> Vec<(f64, f64)> {
    let mut steps = BTreeMap::<i32, f64>::new();
    let mut all = 0.0;
    for (number, a) in locations.iter().enumerate() {
        for b in &locations[..number] {
            all += a.area * b.area;
            if a.frame == b.frame {
                let step = space.distance(&a.place, &b.place).log2() * STEPS_PER_DOUBLING;
                *steps.entry(step.round() as i32).or_default() += a.area * b.area;
            }
        }
    }
    let mut nearer = 0.0;
    let share = |(step, weight): (i32, f64)| {
        nearer += weight;
        ((f64::from(step) / STEPS_PER_DOUBLING).exp2(), nearer / all)
    };
    steps.into_iter().map(share).collect()
}
