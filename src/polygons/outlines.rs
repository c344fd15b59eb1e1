//! Regions that have closed, on their way to the file.

use super::corners::Place;

pub(super) struct Outline {
    /// The number of its map.
    pub map: usize,
    pub class: i64,
    pub area: f64,
    pub confidence: f64,
    /// How many rings it has. The outer one comes first.
    pub rings: usize,
}

#[derive(Default)]
pub(super) struct Outlines {
    pub regions: Vec<Outline>,
    /// How many points each ring has.
    pub rings: Vec<u32>,
    pub points: Vec<Place>,
}

impl Outlines {
    /// They are handed on when they have this many points.
    pub(super) const POINTS: usize = 1 << 15;
    /// The memory of that many, in regions of three points, with room to grow.
    pub(super) const BYTES: usize =
        2 * Self::POINTS * (size_of::<Place>() + size_of::<Outline>() / 3 + 2);
}
