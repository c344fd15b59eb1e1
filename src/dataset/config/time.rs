//! The settings that say which dates a layer shows.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Error, Result, error};
use crate::parse::setting::{Spelling, keywords};

keywords! {
    /// How several dates become one image. Only valid pixels count.
    Composite {
        /// The median of each band.
        Median = "median",
        /// The mean of each band.
        Mean = "mean",
        /// The greatest value of each band.
        Max = "max",
        /// The date with the most valid pixels in the window. The next best fill its gaps.
        LeastCloudy = "least-cloudy",
    }
}

/// How many dates a stack has. It converts from a number, and parses from one or from `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateCount {
    /// This many.
    Exactly(usize),
    /// All that a window has, padded to the most that any has.
    All,
}

impl DateCount {
    pub(crate) fn number(self) -> Option<usize> {
        match self {
            Self::Exactly(count) => Some(count),
            Self::All => None,
        }
    }
}

impl From<usize> for DateCount {
    fn from(count: usize) -> Self {
        Self::Exactly(count)
    }
}

impl FromStr for DateCount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let wrong = |_| error!(Config, "`{text}` is no number of dates; give one from 1, or `all`");
        text.trim().parse().map(Self::Exactly).map_err(wrong)
    }
}

impl Serialize for DateCount {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Exactly(count) => count.serialize(out),
            Self::All => out.serialize_str("all"),
        }
    }
}

impl<'de> Deserialize<'de> for DateCount {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Spelling::deserialize(input)?.into_text().parse().map_err(serde::de::Error::custom)
    }
}
