//! The sums of a pass.

use std::collections::{BTreeMap, BTreeSet};

use super::classes::Counts;
use super::values::Errors;
use crate::dataset::Placement;
use crate::geometry::Index;

/// What all threads add to.
#[derive(Default)]
pub(super) struct Totals {
    pub counts: Counts,
    /// Each run's sums. They are joined in order, so that timing cannot show.
    pub errors: BTreeMap<(Index, usize), Errors>,
    pub labelled: u64,
    pub missing: u64,
    /// The classes of the missing pixels, and the first file that has any.
    pub missed: BTreeSet<i64>,
    pub first_missed: Option<u32>,
    /// Whether any label is not a whole number.
    pub has_fractions: bool,
}

impl Totals {
    pub(super) fn errors(&self) -> BTreeMap<Index, Errors> {
        let mut cells = BTreeMap::new();
        for (&(cell, _), &errors) in &self.errors {
            let sum = cells.entry(cell).or_insert(Errors::NONE);
            *sum = sum.joined(errors);
        }
        cells
    }

    pub(super) fn note(&mut self, placement: &Placement, labelled: u64, missing: u64) {
        self.labelled += labelled;
        self.missing += missing;
        let own = (missing > 0).then_some(placement.asset);
        self.first_missed = self.first_missed.into_iter().chain(own).min();
    }
}
