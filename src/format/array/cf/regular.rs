//! The even spacing of coordinates along an axis.

/// How far from its coordinate a pixel may lie, in pixels. The latitudes of a Gaussian grid stray
/// by under 0.02, and coordinates that were rounded in text by about as much.
const STRAY: f64 = 0.05;

/// Evenly spaced coordinates, known to within `slack`.
#[derive(Clone, Copy)]
pub(super) struct Regular {
    /// Where the first pixel starts.
    pub edge: f64,
    pub step: f64,
    len: f64,
    slack: f64,
}

impl Regular {
    /// That of two or more centres, whose relative error is up to `precision`. `None` if they are
    /// not evenly spaced.
    pub(super) fn of(centres: &[f64], precision: f64) -> Option<Self> {
        let &[mut first, .., last] = centres else { return None };
        let gaps = (centres.len() - 1) as f64;
        let mut step = (last - first) / gaps;
        let rounding = first.abs().max(last.abs()) * precision;
        let lie_within = |first: f64, step: f64, error: f64| {
            let is_near = |(at, centre)| f64::abs(first + at as f64 * step - centre) <= error;
            centres.iter().enumerate().all(is_near)
        };
        if !step.is_normal() || !lie_within(first, step, (step.abs() * STRAY).max(2.0 * rounding)) {
            return None;
        }
        // Single floats blur a grid such as that of 1/24°, which other files state exactly.
        let plain = if step.abs() < 1.0 { step.recip().round().recip() } else { step.round() };
        let start = (2.0 * first / plain).round() * plain / 2.0;
        if precision > f64::EPSILON && lie_within(start, plain, rounding) {
            (first, step) = (start, plain);
        }
        let slack = (step.abs() / 100.0).max(2.0 * rounding);
        Some(Self { edge: first - step / 2.0, step, len: gaps + 1.0, slack })
    }

    /// That of a single pixel.
    pub(super) fn around(centre: f64, step: f64) -> Self {
        Self { edge: centre - step / 2.0, step, len: 1.0, slack: step.abs() / 100.0 }
    }

    pub(super) fn scaled(self, by: f64) -> Self {
        Self { edge: self.edge * by, step: self.step * by, slack: self.slack * by, ..self }
    }

    /// Whether pixels of `step` from `edge` on lie at these coordinates.
    pub(super) fn fits(&self, edge: f64, step: f64) -> bool {
        let error = |at: f64| (edge - self.edge + at * (step - self.step)).abs();
        error(0.0) <= self.slack && error(self.len) <= self.slack
    }

    /// Whether they only number the pixels.
    pub(super) fn counts_pixels(&self) -> bool {
        self.step == 1.0 && [-0.5, 0.0].contains(&self.edge)
    }

    /// The greatest distance of a centre from 0.
    pub(super) fn reach(&self) -> f64 {
        let [first, last] = [0.5, self.len - 0.5].map(|at| (self.edge + at * self.step).abs());
        first.max(last)
    }
}
