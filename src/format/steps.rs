//! An array's time axis.
//!
//! The steps of an array are one raster, in which they follow each other along z. A chunk that
//! holds many steps is then decoded once for all of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::parse::period::Period;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Steps {
    pub count: u32,
    /// The time of each step, or none if the file does not say.
    pub times: Arc<[Period]>,
}

impl Steps {
    /// A step's time, or else its number.
    pub(crate) fn time(&self, step: u32) -> Period {
        self.times.get(step as usize).copied().unwrap_or(Period::step(step))
    }
}
