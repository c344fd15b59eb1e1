//! Numbers the positions at which a window touches as few blocks as it can, so that they can be
//! drawn as evenly as all positions are.

use std::array::from_fn;

use crate::dataset::{Dataset, SampleWindows};
use crate::geometry::{Bounds, Index, Region, Window};
use crate::parse::setting::keywords;

keywords! {
    /// Which positions random windows may take.
    Align {
        /// Any.
        None = "none",
        /// Those at which a window touches as few blocks of the first image layer as it can.
        Block = "block",
    }
}

/// On each axis, the first `good` of every `block` positions from `origin`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ranks {
    origin: Index,
    block: Index,
    good: Index,
}

impl Ranks {
    const ALL: Self = Self { origin: [0; 3], block: [1; 3], good: [1; 3] };

    /// A file that is resampled has no blocks on the window's grid, so all of its positions count.
    pub(super) fn new(align: Align, dataset: &Dataset, windows: &SampleWindows) -> Self {
        if align == Align::None {
            return Self::ALL;
        }
        let source = dataset.asset(&windows.placement).main();
        let header = &source.opened().values.raster.header;
        let relative = windows.layers[dataset.primary_number()];
        let grid = dataset.grid(&windows.placement);
        let offset = grid.offset_of(&source.read_grid(), &Window::of_shape(header.shape));
        let Some(corner) = offset else { return Self::ALL };
        let block: Index = from_fn(|axis| header.block[axis].min(header.shape[axis]));
        let good = from_fn(|axis| (-relative.shape()[axis]).rem_euclid(block[axis]) + 1);
        Self { origin: from_fn(|axis| corner[axis] - relative.start[axis]), block, good }
    }

    /// How many good positions come before `position` on each axis.
    fn rank(&self, position: Index) -> Index {
        from_fn(|axis| {
            let along = position[axis] - self.origin[axis];
            let block = self.block[axis];
            let good = self.good[axis];
            along.div_euclid(block) * good + along.rem_euclid(block).min(good)
        })
    }

    pub(super) fn position(&self, rank: Index) -> Index {
        from_fn(|axis| {
            self.origin[axis]
                + rank[axis].div_euclid(self.good[axis]) * self.block[axis]
                + rank[axis].rem_euclid(self.good[axis])
        })
    }

    /// The bounds of an anchor at all positions in a box of ranks.
    pub(super) fn swept(&self, ranks: &Window, anchor: &Window) -> Bounds {
        let [start, end] = [ranks.start, ranks.end].map(|rank| self.position(rank));
        Bounds::of_window(&Window { start, end }.swept(anchor))
    }

    /// The ranks of the good positions in a region.
    pub(super) fn of(&self, positions: Region) -> Region {
        if *self == Self::ALL {
            return positions;
        }
        Region::union_of(positions.windows().map(|Window { start, end }| {
            Window { start: self.rank(start), end: self.rank(end) }.into()
        }))
    }
}
