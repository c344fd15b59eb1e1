//! Which placements show the same objects where they share ground.

use crate::dataset::index::{Dataset, Placement};
use crate::parse::period::Period;

/// It is equal for placements of one date, unless they are samples of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Showing {
    time: Option<Period>,
    row: Option<u32>,
    separate_file: Option<u32>,
}

impl Showing {
    /// Whether ground and date are not enough to tell it from others.
    pub(crate) fn stands_alone(&self) -> bool {
        self.row.or(self.separate_file).is_some()
    }
}

impl Dataset {
    pub(crate) fn showing(&self, placement: &Placement) -> Showing {
        Showing {
            time: self.scene(placement).time,
            row: self.asset(placement).row,
            separate_file: self.is_separate().then_some(placement.asset),
        }
    }
}
