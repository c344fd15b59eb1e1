//! An array's time axis.
//!
//! The steps of an array are one raster, in which they follow each other along z. A chunk that
//! holds many steps is then decoded once for all of them.

use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::parse::period::Period;

/// The most steps along a time axis.
pub(super) const MAX_STEPS: u64 = 10_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Steps {
    pub count: u32,
    /// The time of each step, or none if the file does not say. They differ, in any order.
    #[serde(serialize_with = "as_runs", deserialize_with = "from_runs")]
    pub times: Arc<[Period]>,
}

impl Steps {
    /// A step's time, or else its number.
    pub(crate) fn time(&self, step: u32) -> Period {
        self.times.get(step as usize).copied().unwrap_or(Period::step(step))
    }
}

/// Evenly spaced times: the first, the seconds from one to the next, and their number.
type Run = (Period, i64, u32);

fn as_runs<S: Serializer>(mut times: &[Period], out: S) -> Result<S::Ok, S::Error> {
    let mut runs: Vec<Run> = Vec::new();
    while let Some(&first) = times.first() {
        let stride = times.get(1).map_or(0, |next| next.start.saturating_sub(first.start));
        let goes_on = |pair: &&[Period]| pair[0].shifted(stride) == Some(pair[1]);
        let count = 1 + times.windows(2).take_while(goes_on).count();
        runs.push((first, stride, count as u32));
        times = &times[count..];
    }
    runs.serialize(out)
}

fn from_runs<'de, D: Deserializer<'de>>(input: D) -> Result<Arc<[Period]>, D::Error> {
    let runs = Vec::<Run>::deserialize(input)?;
    if runs.iter().map(|run| u64::from(run.2)).sum::<u64>() > MAX_STEPS {
        return Err(D::Error::custom("too many steps"));
    }
    let times = |(first, stride, count): Run| {
        std::iter::successors(Some(first), move |time| time.shifted(stride)).take(count as usize)
    };
    Ok(runs.into_iter().flat_map(times).collect())
}
