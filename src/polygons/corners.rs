//! The outlines of open regions, as corners that each point to the next of their ring.
//!
//! Rings run with their region on the left, as the map is shown. Each region that meets at a point
//! has a corner of its own there.

use std::ops::{Index, IndexMut};

/// A column and a row of the lattice between the pixels.
pub(super) type Place = [u32; 2];
pub(super) type CornerId = u32;

/// Stands for the corner of pixels that give no polygon. It can be written to, to no effect.
pub(super) const NO_CORNER: CornerId = 0;
/// The place of a corner that is not in use.
pub(super) const NOWHERE: Place = [u32::MAX; 2];

#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub place: Place,
    pub next: CornerId,
    /// The next in its region's list of the corners at which a ring may start.
    pub next_start: CornerId,
}

pub(super) struct Corners {
    all: Vec<Corner>,
    /// The first of those that are not in use, which point to each other.
    free: CornerId,
}

impl Corners {
    pub(super) fn new() -> Self {
        let none = Corner { place: NOWHERE, next: NO_CORNER, next_start: NO_CORNER };
        Self { all: vec![none], free: NO_CORNER }
    }

    /// The most that were ever in use.
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn add(&mut self, place: Place) -> CornerId {
        let (corner, id) = (Corner { place, next: NO_CORNER, next_start: NO_CORNER }, self.free);
        if id == NO_CORNER {
            self.all.push(corner);
            return self.all.len() as CornerId - 1;
        }
        self.free = std::mem::replace(&mut self[id], corner).next;
        id
    }

    pub(super) fn remove(&mut self, id: CornerId) -> Corner {
        let unused = Corner { place: NOWHERE, next: self.free, next_start: NO_CORNER };
        self.free = id;
        std::mem::replace(&mut self[id], unused)
    }
}

impl Index<CornerId> for Corners {
    type Output = Corner;

    fn index(&self, id: CornerId) -> &Corner {
        &self.all[id as usize]
    }
}

impl IndexMut<CornerId> for Corners {
    fn index_mut(&mut self, id: CornerId) -> &mut Corner {
        &mut self.all[id as usize]
    }
}

/// The ways from a point, in the order in which they go round it.
pub(super) const EAST: usize = 0;
pub(super) const SOUTH: usize = 1;
pub(super) const WEST: usize = 2;
pub(super) const NORTH: usize = 3;
