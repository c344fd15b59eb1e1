//! Sums of the errors of predicted values, and the scores that follow.

use super::interval::{Domain, Omission, Score};
use crate::survey::Moments;

/// The sums of one cell.
#[derive(Clone, Copy)]
pub(super) struct Errors {
    pub labels: Moments,
    squared: f64,
    absolute: f64,
}

impl Errors {
    pub(super) const NONE: Self = Self { labels: Moments::NONE, squared: 0.0, absolute: 0.0 };

    pub(super) fn of(labels: &[f64], predictions: &[f64]) -> Self {
        let errors = labels.iter().zip(predictions).map(|(label, prediction)| label - prediction);
        Self {
            labels: Moments::of(labels),
            squared: errors.clone().map(|error| error * error).sum(),
            absolute: errors.map(f64::abs).sum(),
        }
    }

    pub(super) fn joined(self, other: Self) -> Self {
        Self {
            labels: self.labels.joined(other.labels),
            squared: self.squared + other.squared,
            absolute: self.absolute + other.absolute,
        }
    }

    /// The squared errors, and their number.
    pub(super) fn squares(&self) -> [f64; 2] {
        [self.squared, self.labels.count as f64]
    }

    /// One less R². It is undefined where all labels are the same.
    fn unexplained(&self) -> f64 {
        let spread = self.labels.deviation().powi(2) * self.labels.count as f64;
        if self.labels.min < self.labels.max { self.squared / spread } else { f64::NAN }
    }
}

pub(super) fn rmse(cells: &[Errors]) -> Score {
    Score::ratio(Domain::Positive, cells.iter().map(Errors::squares)).map(f64::sqrt)
}

pub(super) fn mae(cells: &[Errors]) -> Score {
    let terms = cells.iter().map(|cell| [cell.absolute, cell.labels.count as f64]);
    Score::ratio(Domain::Positive, terms)
}

pub(super) fn r2(cells: &[Errors]) -> Score {
    // All but one cell are those before it and those after it. Subtracting would lose digits.
    let mut after = vec![Errors::NONE; cells.len() + 1];
    for (at, cell) in cells.iter().enumerate().rev() {
        after[at] = cell.joined(after[at + 1]);
    }
    let mut before = Errors::NONE;
    let omit = |(cell, after): (&Errors, &Errors)| {
        let score = before.joined(*after).unexplained();
        before = before.joined(*cell);
        Omission { weight: cell.labels.count as f64, score }
    };
    let omissions = cells.iter().zip(&after[1..]).map(omit);
    Score::new(Domain::Positive, after[0].unexplained(), omissions).map(|share| 1.0 - share)
}
