//! Chooses the tiles to read, so that some are near each other at every scale.

use std::array::from_fn;

use super::space::{Position, Space, middle, order_by_position};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::geometry::{Index, Region, Window};
use crate::runtime::{Random, parallel_map};

/// The choice is spread evenly over this many areas, and is clustered only within each.
const AREAS: usize = 32;

/// A window of a placement. Tiles start at the corner of its file, as its blocks do, but their
/// size is the same for any blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tile {
    pub placement: usize,
    number: Index,
}

impl Tile {
    pub(super) fn shape(dataset: &Dataset) -> Index {
        if dataset.is_volume() { [64; 3] } else { [1, 512, 512] }
    }

    pub(super) fn window(&self, dataset: &Dataset) -> Window {
        let placement = &dataset.placements()[self.placement];
        let shape = Self::shape(dataset);
        let start = from_fn(|axis| placement.window.start[axis] + self.number[axis] * shape[axis]);
        Window::new(start, shape).intersection(&placement.ground)
    }
}

/// The usable ground of one placement.
#[derive(Clone)]
pub(super) struct PlacementTiles {
    pub placement: usize,
    pub pixels: u64,
    /// Each of its tiles as a pixel.
    tiles: Region,
    place: Position,
}

/// The placements that have usable ground, with neighbours near each other in the list.
pub(super) struct UsableTiles {
    pub shares: Vec<PlacementTiles>,
    /// Whether several dates show the same ground. Pixels are then paired within each date.
    pub is_series: bool,
}

impl UsableTiles {
    pub(super) fn of(space: &Space) -> Result<Self> {
        let dataset = space.dataset;
        let shares = parallel_map("measuring", dataset.placements().len(), |number| {
            let placement = &dataset.placements()[number];
            let usable = dataset.usable(placement, &placement.ground)?;
            if usable.is_empty() {
                return Ok(None);
            }
            let tiles = usable.windows().map(|window| {
                window.relative_to(placement.window.start).tile_numbers(Tile::shape(dataset)).into()
            });
            Ok(Some(PlacementTiles {
                placement: number,
                pixels: usable.volume(),
                tiles: Region::union_of(tiles),
                place: space.places(placement, &[middle(placement)])?[0].unwrap_or_default(),
            }))
        })?;
        let mut shares: Vec<PlacementTiles> = shares.into_iter().flatten().collect();
        let time =
            |share: &PlacementTiles| dataset.scene(&dataset.placements()[share.placement]).time;
        shares.sort_by_key(time);
        let is_series = is_series(dataset, &shares)?;
        for same in shares.chunk_by_mut(|a, b| !is_series || time(a) == time(b)) {
            order_by_position(same, &|share| share.place);
        }
        Ok(Self { shares, is_series })
    }

    pub(super) fn tiles(&self) -> u64 {
        count(&self.shares)
    }

    /// The same ground with only these of its tiles, which are in ascending order.
    pub(super) fn only(&self, tiles: &[Tile]) -> Self {
        let kept = |share: &PlacementTiles| {
            let own = &tiles[tiles.partition_point(|tile| tile.placement < share.placement)..];
            let own = own.iter().take_while(|tile| tile.placement == share.placement);
            let tiles = Region::union_of(own.map(|tile| Window::new(tile.number, [1; 3]).into()));
            (!tiles.is_empty()).then_some(PlacementTiles { tiles, ..*share })
        };
        Self { shares: self.shares.iter().filter_map(kept).collect(), ..*self }
    }

    /// Up to `most` tiles, in the order in which their files store them.
    pub(super) fn choose(&self, most: usize, random: &mut Random) -> Vec<Tile> {
        let mut choice = Choice { tiles: Vec::new(), clustered: (most / AREAS) as u64, random };
        choice.among(&self.shares, most as u64);
        choice.tiles.sort_unstable();
        choice.tiles
    }
}

fn is_series(dataset: &Dataset, shares: &[PlacementTiles]) -> Result<bool> {
    let placements = dataset.placements();
    for share in shares.iter().step_by(shares.len().div_ceil(AREAS).max(1)) {
        let placement = &placements[share.placement];
        let scene = dataset.scene(placement);
        let mut others =
            dataset.placements_near(&scene.grid, &Window::new(middle(placement), [1; 3]))?;
        if others.any(|(_, other)| dataset.scene(other).time != scene.time) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn count(shares: &[PlacementTiles]) -> u64 {
    shares.iter().map(|share| share.tiles.volume()).fold(0, u64::saturating_add)
}

struct Choice<'a> {
    tiles: Vec<Tile>,
    /// More tiles than this are always shared between two halves.
    clustered: u64,
    random: &'a mut Random,
}

impl Choice<'_> {
    /// Halves the ground again and again. Each time the tiles that are `wanted` go to both halves
    /// or to one, by a chance that spreads the partings evenly over all scales.
    fn among(&mut self, shares: &[PlacementTiles], wanted: u64) {
        let all = count(shares);
        if wanted == 0 {
            return;
        }
        if all <= wanted {
            for share in shares {
                let numbers = share.tiles.windows().flat_map(|window| window.tiles([1; 3]));
                self.tiles.extend(
                    numbers.map(|at| Tile { placement: share.placement, number: at.start }),
                );
            }
            return;
        }
        let parted;
        let halves = match shares {
            [only] => {
                let half = |half| PlacementTiles { tiles: only.tiles.clipped(&half), ..*only };
                parted = only.tiles.hull().halves().map(half);
                parted.split_at(1)
            }
            _ => shares.split_at(shares.len() / 2),
        };
        let first = count(halves.0);
        let share = first as f64 / all as f64;
        let chance = (wanted as f64).ln() / (all as f64).ln();
        let to_first = match wanted > self.clustered || self.random.unit() < chance {
            true => (wanted as f64 * share + self.random.unit()) as u64,
            false if self.random.unit() < share => wanted,
            false => 0,
        };
        let to_first = to_first.min(first).min(wanted).max(wanted.saturating_sub(all - first));
        self.among(halves.0, to_first);
        self.among(halves.1, wanted - to_first);
    }
}
