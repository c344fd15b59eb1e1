//! Intervals by the jackknife: a score is worked out again without each cell in turn.
//!
//! With a dozen cells, a percentile bootstrap's interval is far too narrow. This one is symmetric
//! on a scale on which the score has no bounds, and as wide as Student's t demands.

use std::f64::consts::FRAC_PI_2;
use std::fmt;

use serde::Serialize;

/// A score that rests on fewer cells has no interval.
pub(super) const FEWEST_CELLS: usize = 5;

/// A score and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// It is NaN, and null in JSON, where it is undefined, as is the precision of a class that is
    /// never predicted.
    pub value: f64,
    /// The lower end, unless there are too few cells.
    pub low: Option<f64>,
    /// The upper end, unless there are too few cells.
    pub high: Option<f64>,
}

/// The bounds of a score.
#[derive(Clone, Copy)]
pub(super) enum Domain {
    /// From 0 to 1.
    Share,
    /// From 0 up.
    Positive,
}

/// One cell's part in a score.
pub(super) struct Omission {
    /// How much of the score rests on the cell.
    pub weight: f64,
    /// The score without it.
    pub score: f64,
}

impl Score {
    /// The ratio of two sums, from each cell's terms.
    pub(super) fn ratio(domain: Domain, terms: impl Iterator<Item = [f64; 2]> + Clone) -> Self {
        let [above, below] =
            terms.clone().fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
        let omit = |[a, b]: [f64; 2]| Omission { weight: b, score: (above - a) / (below - b) };
        Self::new(domain, above / below, terms.map(omit))
    }

    pub(super) fn new(domain: Domain, value: f64, cells: impl Iterator<Item = Omission>) -> Self {
        let cells: Vec<Omission> = cells.filter(|cell| cell.weight > 0.0).collect();
        let Some(margin) = margin(&cells).filter(|_| value.is_finite()) else {
            return Self { value, low: None, high: None };
        };
        let [low, high] = match domain {
            _ if margin == 0.0 || value == 0.0 => [value; 2],
            Domain::Share if value == 1.0 => [value; 2],
            Domain::Share => {
                let factor = (margin / (value * (1.0 - value))).exp();
                [factor, 1.0 / factor].map(|factor| value / (value + (1.0 - value) * factor))
            }
            Domain::Positive => [-margin, margin].map(|margin| value * (margin / value).exp()),
        };
        match high.is_finite() {
            true => Self { value, low: Some(low.min(value)), high: Some(high.max(value)) },
            false => Self { value, low: None, high: None },
        }
    }

    /// The score that a rising or falling function of it is.
    pub(super) fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let ends = self.low.zip(self.high).map(|(low, high)| (function(low), function(high)));
        Self {
            value: function(self.value),
            low: ends.map(|(a, b)| a.min(b)),
            high: ends.map(|(a, b)| a.max(b)),
        }
    }

    pub(super) fn lacks_interval(&self) -> bool {
        self.low.is_none() && !self.value.is_nan()
    }
}

/// Half the width of the interval, before the scale bends it.
fn margin(cells: &[Omission]) -> Option<f64> {
    if cells.len() < FEWEST_CELLS {
        return None;
    }
    let count = cells.len() as f64;
    let sum = |term: &dyn Fn(&Omission) -> f64| cells.iter().map(term).sum::<f64>();
    let mean = sum(&|cell| cell.score) / count;
    let squares = sum(&|cell| (cell.score - mean).powi(2));
    // Cells of unequal weight are worth fewer (Kish), and a spread that a few cells make is itself
    // uncertain (Satterthwaite).
    let effective = sum(&|cell| cell.weight).powi(2) / sum(&|cell| cell.weight.powi(2));
    let kurtosis = count * sum(&|cell| (cell.score - mean).powi(4)) / (squares * squares);
    let freedom = (effective - 1.0).min(2.0 * count / (kurtosis - 1.0).max(1.0));
    let margin = student(freedom.max(1.0)) * (squares * (count - 1.0) / count).sqrt();
    (effective >= 2.0 && margin.is_finite()).then_some(margin)
}

/// The value that Student's t exceeds in size one time in twenty.
fn student(freedom: f64) -> f64 {
    const STEPS: usize = 4096;
    // With t = √freedom · tan(angle), the angle's density is cos(angle)^(freedom − 1).
    let freedom = freedom.min(1000.0);
    let step = FRAC_PI_2 / STEPS as f64;
    let densities = (0..STEPS).map(|at| ((at as f64 + 0.5) * step).cos().powf(freedom - 1.0));
    let mut left = 0.95 * densities.clone().sum::<f64>();
    let mut angle = 0.0;
    for density in densities {
        angle += step * (left / density).min(1.0);
        left -= density;
        if left <= 0.0 {
            break;
        }
    }
    freedom.sqrt() * angle.tan()
}

/// A number to about four digits.
pub(super) fn decimals(value: f64) -> usize {
    match value.abs() {
        size if size < 0.1 && size > 0.0 => (2.0 - size.log10().floor()).min(12.0) as usize,
        size if size < 10.0 => 3,
        size if size < 1000.0 => 1,
        _ => 0,
    }
}

/// It prints as `0.912 (0.887 to 0.931)`, with three decimals unless told otherwise.
impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(3);
        match (self.value, self.low.zip(self.high)) {
            (value, _) if value.is_nan() => f.write_str("-"),
            (value, None) => write!(f, "{value:.digits$}"),
            (value, Some((low, high))) => {
                write!(f, "{value:.digits$} ({low:.digits$} to {high:.digits$})")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quantiles_are_those_of_the_tables() {
        for (freedom, table) in [(1.0, 12.706), (2.0, 4.303), (9.0, 2.262), (120.0, 1.980)] {
            assert!((student(freedom) - table).abs() < 1e-3, "{freedom}: {}", student(freedom));
        }
    }
}
