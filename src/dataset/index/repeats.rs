//! Finds placements by their ground.
//!
//! Dates, steps and rows repeat the same ground many times over. Such repeats are indexed once, so
//! that a search does not grow with their number.

use indexmap::IndexMap;

use super::{Asset, Footprints, Membership, Placement, Scene};
use crate::error::Result;
use crate::geometry::{Bounds, Grid};

/// The numbers of the placements, in sets that have the same grid, window and ground.
#[derive(Clone, Default)]
pub(in crate::dataset) struct Repeats {
    /// Each in ascending order.
    sets: Vec<smallvec::SmallVec<[u32; 2]>>,
    set_of: Vec<u32>,
    footprints: Option<Footprints>,
}

impl Repeats {
    pub(in crate::dataset) fn new(
        assets: &[Asset],
        scenes: &[Scene],
        placements: &[Placement],
    ) -> Result<Self> {
        let mut sets = IndexMap::<_, smallvec::SmallVec<[u32; 2]>>::new();
        let mut set_of = Vec::with_capacity(placements.len());
        for (placement, number) in placements.iter().zip(0..) {
            let grid = scenes[placement.scene as usize].grid.key();
            let set = sets.entry((grid, placement.window, placement.ground));
            set_of.push(set.index() as u32);
            set.or_default().push(number);
        }
        let sets = Vec::from_iter(sets.into_values());
        let place = |set: &smallvec::SmallVec<_>| {
            let placement = &placements[set[0] as usize];
            // Rows may be small crops of one large file.
            let is_row = assets[placement.asset as usize].row.is_some();
            let taken = if is_row { &placement.ground } else { &placement.window };
            (&scenes[placement.scene as usize].grid, Some(Bounds::of_window(taken)))
        };
        let places = Vec::from_iter(sets.iter().map(place));
        let footprints = Some(Footprints::new(&places, |_| Membership::default())?);
        Ok(Self { sets, set_of, footprints })
    }

    /// The set that a placement is in.
    pub(in crate::dataset) fn of(&self, placement: usize) -> &[u32] {
        &self.sets[self.set_of[placement] as usize]
    }

    /// The sets that may meet bounds on a grid.
    pub(in crate::dataset) fn around(&self, grid: &Grid, bounds: &Bounds) -> Result<Vec<&[u32]>> {
        let search = |all: &Footprints| all.around(grid, bounds, Membership::default());
        let numbers = self.footprints.as_ref().map(search).transpose()?.unwrap_or_default();
        Ok(numbers.into_iter().map(|set| &self.sets[set as usize][..]).collect())
    }
}
