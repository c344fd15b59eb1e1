//! The tiles of many windows, in runs whose results can be joined in order.

use crate::geometry::{Index, Window};

/// Sums are kept for this many runs of tiles, and joined in order so that timing cannot show.
const RUNS: usize = 1024;

/// Tiles are numbered rather than listed, as a header may claim any number of them.
pub(crate) struct Runs<T> {
    /// The number of each window's first tile, its tile numbers, and what it stands for.
    areas: Vec<(usize, Window, T)>,
    tiles: usize,
    tile: Index,
}

impl<T: Copy> Runs<T> {
    pub(crate) fn new(tile: Index) -> Self {
        Self { areas: Vec::new(), tiles: 0, tile }
    }

    pub(crate) fn add(&mut self, window: &Window, owner: T) {
        let numbers = window.tile_numbers(self.tile);
        self.areas.push((self.tiles, numbers, owner));
        self.tiles = self.tiles.saturating_add(numbers.volume());
    }

    pub(crate) fn count(&self) -> usize {
        self.tiles.div_ceil(self.run_len())
    }

    fn run_len(&self) -> usize {
        self.tiles.div_ceil(RUNS).max(1)
    }

    pub(crate) fn tiles(&self, run: usize) -> impl Iterator<Item = (Window, T)> {
        (run * self.run_len()..self.tiles).take(self.run_len()).map(|number| {
            let (first, numbers, owner) =
                self.areas[self.areas.partition_point(|area| area.0 <= number) - 1];
            (numbers.tile_at(number - first, self.tile), owner)
        })
    }
}
