//! The regions that reach the current row. Two become one where they turn out to touch.

use std::ops::{Index, IndexMut};

use super::corners::{CornerId, Corners, NO_CORNER};

pub(super) type RegionId = u32;

/// Stands for all pixels that give no polygon.
pub(super) const NO_REGION: RegionId = 0;

#[derive(Clone, Copy, Default)]
pub(super) struct Region {
    /// The region that it became part of, or itself.
    parent: RegionId,
    /// The last row in which it has pixels so far.
    pub last_row: u32,
    pub class: i64,
    pub pixels: u64,
    /// Sums over its pixels.
    pub area: f64,
    pub confidence: f64,
    /// How many corners it has.
    pub corners: u32,
    /// The first and the last of those at which one of its rings may start.
    pub starts: [CornerId; 2],
}

pub(super) struct Regions {
    all: Vec<Region>,
    free: Vec<RegionId>,
    /// Those that became part of another in this row.
    joined: Vec<RegionId>,
}

impl Regions {
    pub(super) fn new() -> Self {
        Self { all: vec![Region::default()], free: Vec::new(), joined: Vec::new() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.all.len() * (size_of::<Region>() + 2 * size_of::<RegionId>())
    }

    pub(super) fn add(&mut self, class: i64) -> RegionId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.all.push(Region::default());
            self.all.len() as RegionId - 1
        });
        self[id] = Region { parent: id, class, ..Region::default() };
        id
    }

    /// The whole region of which this is a part.
    pub(super) fn find(&mut self, mut id: RegionId) -> RegionId {
        while let parent = self[id].parent
            && parent != id
        {
            self[id].parent = self[parent].parent;
            id = parent;
        }
        id
    }

    /// Makes two whole regions one, and returns it.
    pub(super) fn join(&mut self, a: RegionId, b: RegionId, corners: &mut Corners) -> RegionId {
        if a == b {
            return a;
        }
        let (kept, part) = if self[a].pixels >= self[b].pixels { (a, b) } else { (b, a) };
        self[part].parent = kept;
        self.joined.push(part);
        let part = self[part];
        let whole = &mut self[kept];
        whole.pixels += part.pixels;
        whole.area += part.area;
        whole.confidence += part.confidence;
        whole.corners += part.corners;
        if part.starts[0] != NO_CORNER {
            self.add_starts(kept, part.starts, corners);
        }
        kept
    }

    /// Appends a list of corners, given by its first and its last, to those of a whole region.
    pub(super) fn add_starts(
        &mut self,
        id: RegionId,
        [first, last]: [CornerId; 2],
        corners: &mut Corners,
    ) {
        let starts = &mut self[id].starts;
        corners[starts[1]].next_start = first;
        *starts = [if starts[0] == NO_CORNER { first } else { starts[0] }, last];
    }

    pub(super) fn remove(&mut self, id: RegionId) {
        self.free.push(id);
    }

    /// Frees the parts that were joined, once nothing names them.
    pub(super) fn end_row(&mut self) {
        self.free.append(&mut self.joined);
    }
}

impl Index<RegionId> for Regions {
    type Output = Region;

    fn index(&self, id: RegionId) -> &Region {
        &self.all[id as usize]
    }
}

impl IndexMut<RegionId> for Regions {
    fn index_mut(&mut self, id: RegionId) -> &mut Region {
        &mut self.all[id as usize]
    }
}
