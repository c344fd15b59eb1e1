//! The coordinates along an axis.

use crate::error::Result;
use crate::format::DataType;

/// Evenly spaced coordinates, known to within `slack`.
#[derive(Clone, Copy)]
pub(crate) struct Coordinates {
    /// Where the first pixel starts.
    pub edge: f64,
    pub step: f64,
    len: f64,
    slack: f64,
}

impl Coordinates {
    /// From a few of the `len` centres that `at` gives. `None` if they are not evenly spaced.
    pub(crate) fn read(
        len: u64,
        data_type: DataType,
        mut at: impl FnMut(u64) -> Result<f64>,
    ) -> Result<Option<Self>> {
        let first = at(0)?;
        let last = at(len - 1)?;
        let step = (last - first) / (len - 1) as f64;
        let rounding = if data_type == DataType::F32 { 2.0 * f64::from(f32::EPSILON) } else { 0.0 };
        let slack = (step.abs() / 100.0).max(first.abs().max(last.abs()) * rounding);
        for index in [1, len / 4, len / 2, len - len / 4 - 1] {
            if (at(index)? - first - index as f64 * step).abs() > slack {
                return Ok(None);
            }
        }
        Ok(Some(Self { edge: first - step / 2.0, step, len: len as f64, slack }))
    }

    /// Whether pixels of `step` from `edge` on lie at these coordinates.
    pub(super) fn fit(&self, edge: f64, step: f64) -> bool {
        let error = |at: f64| (edge - self.edge + at * (step - self.step)).abs();
        error(0.0) <= self.slack && error(self.len) <= self.slack
    }
}
