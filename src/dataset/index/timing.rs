//! How layers choose among their dates.

use std::ops::Range;

use crate::parse::interval::Periods;
use crate::parse::period::Period;

/// Layers that choose their dates together. The others follow the first.
#[derive(Clone)]
pub(crate) struct StackGroup {
    pub layers: Vec<usize>,
    pub choice: Choice,
}

#[derive(Clone)]
pub(crate) enum Choice {
    /// So many of the dates that all layers have.
    Dates(usize),
    /// All of them, which must be at least so many.
    All(usize),
    /// So many periods in a row, or all. The range has those from the first date to the last.
    Periods(Periods, Range<i64>, Option<usize>),
    /// The date nearest to the sample's.
    Nearest,
    /// All dates as one image.
    Composite,
}

/// The dates of the first image layer at one place, along which `steps` count.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::dataset) struct Timeline {
    pub times: Vec<Period>,
    /// The places of the dates that come after a gap in a regular series, ascending.
    pub gaps: Vec<usize>,
}

impl Timeline {
    /// The date that lies some steps from another, unless the series ends or has a gap before.
    pub(in crate::dataset) fn step(&self, from: Period, steps: i64) -> Option<Period> {
        let start = self.times.binary_search(&from).ok()?;
        let end = start.checked_add_signed(steps as isize)?;
        let stretch = |place: usize| self.gaps.partition_point(|&gap| gap <= place);
        self.times.get(end).copied().filter(|_| stretch(start) == stretch(end))
    }
}
