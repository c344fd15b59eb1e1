//! Boxes of whole pixels.

use std::array::from_fn;
use std::ops::Range;

/// A position or a shape, as z, y and x.
pub(crate) type Index = [i64; 3];

pub(crate) const Z: usize = 0;
pub(crate) const Y: usize = 1;
pub(crate) const X: usize = 2;

/// The pixels from `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Window {
    pub start: Index,
    pub end: Index,
}

impl Window {
    pub(crate) fn new(start: Index, shape: Index) -> Self {
        Self { start, end: from_fn(|axis| start[axis] + shape[axis]) }
    }

    pub(crate) fn of_shape(shape: Index) -> Self {
        Self { start: [0; 3], end: shape }
    }

    pub(crate) fn shape(&self) -> Index {
        from_fn(|axis| (self.end[axis] - self.start[axis]).max(0))
    }

    pub(crate) fn len(&self, axis: usize) -> usize {
        self.shape()[axis] as usize
    }

    pub(crate) fn range(&self, axis: usize) -> Range<i64> {
        self.start[axis]..self.end[axis]
    }

    pub(crate) fn volume(&self) -> usize {
        self.len(Z).saturating_mul(self.len(Y)).saturating_mul(self.len(X))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.volume() == 0
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        (0..3)
            .all(|axis| self.start[axis] <= other.start[axis] && other.end[axis] <= self.end[axis])
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis].max(other.start[axis])),
            end: from_fn(|axis| self.end[axis].min(other.end[axis])),
        }
    }

    /// The smallest window that holds both.
    pub(crate) fn hull(&self, other: &Self) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis].min(other.start[axis])),
            end: from_fn(|axis| self.end[axis].max(other.end[axis])),
        }
    }

    pub(crate) fn shifted(&self, by: Index) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis] + by[axis]),
            end: from_fn(|axis| self.end[axis] + by[axis]),
        }
    }

    /// Its rows and columns, in the slices of `other`.
    pub(crate) fn at_depths(mut self, other: &Self) -> Self {
        (self.start[Z], self.end[Z]) = (other.start[Z], other.end[Z]);
        self
    }

    /// The same pixels, counted from `origin`.
    pub(crate) fn relative_to(&self, origin: Index) -> Self {
        self.shifted(origin.map(|at| -at))
    }

    pub(crate) fn grown(&self, by: Index) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis] - by[axis]),
            end: from_fn(|axis| self.end[axis] + by[axis]),
        }
    }

    /// All that `kernel` covers as its origin moves over this window.
    pub(crate) fn swept(&self, kernel: &Self) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis] + kernel.start[axis]),
            end: from_fn(|axis| self.end[axis] + kernel.end[axis] - 1),
        }
    }

    /// The origins from which `kernel` meets this window.
    pub(crate) fn origins_meeting(&self, kernel: &Self) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis] - kernel.end[axis] + 1),
            end: from_fn(|axis| self.end[axis] - kernel.start[axis]),
        }
    }

    /// The two halves across the longest axis.
    pub(crate) fn halves(&self) -> [Self; 2] {
        let axis = [X, Y, Z].into_iter().max_by_key(|&axis| self.len(axis)).unwrap_or(X);
        let (mut first, mut second) = (*self, *self);
        first.end[axis] = self.start[axis] + self.shape()[axis] / 2;
        second.start[axis] = first.end[axis];
        [first, second]
    }

    /// The (z, y) of each row, in memory order.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (i64, i64)> + use<> {
        let window = if self.is_empty() { Self::default() } else { *self };
        window.range(Z).flat_map(move |z| window.range(Y).map(move |y| (z, y)))
    }

    /// Where a pixel is in an array that holds just this window.
    pub(crate) fn offset(&self, [z, y, x]: Index) -> usize {
        let [_, height, width] = self.shape();
        (((z - self.start[Z]) * height + y - self.start[Y]) * width + x - self.start[X]) as usize
    }

    /// For each row of `part`, where it is in an array that holds just this window.
    pub(crate) fn spans(&self, part: &Self) -> impl Iterator<Item = Range<usize>> + use<> {
        let whole = *self;
        let part = *part;
        part.rows().map(move |(z, y)| {
            let start = whole.offset([z, y, part.start[X]]);
            start..start + part.len(X)
        })
    }

    /// The tiles that meet this window, in a tiling from the origin.
    pub(crate) fn tiles(&self, tile: Index) -> impl Iterator<Item = Self> + use<> {
        let numbers = self.tile_numbers(tile);
        numbers.rows().flat_map(move |(z, y)| {
            numbers.range(X).map(move |x| Self::new([z * tile[Z], y * tile[Y], x * tile[X]], tile))
        })
    }

    /// Of these tile numbers, in memory order, the tile at `offset`.
    pub(crate) fn tile_at(&self, offset: usize, tile: Index) -> Self {
        let row = offset / self.len(X);
        let width = self.len(X);
        let place = [row / self.len(Y), row % self.len(Y), offset % width];
        Self::new(from_fn(|axis| (self.start[axis] + place[axis] as i64) * tile[axis]), tile)
    }

    /// The same tiles, each as one pixel.
    pub(crate) fn tile_numbers(&self, tile: Index) -> Self {
        if self.is_empty() {
            return Self::default();
        }
        Self {
            start: from_fn(|axis| self.start[axis].div_euclid(tile[axis])),
            end: from_fn(|axis| (self.end[axis] - 1).div_euclid(tile[axis]) + 1),
        }
    }
}
