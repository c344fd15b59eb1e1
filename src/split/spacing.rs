//! A cell size or a buffer, as it is asked for.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::geometry::Length;
use crate::parse::setting::serde_as_text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spacing {
    /// What the range of spatial dependence suggests.
    Auto,
    Of(Length),
}

impl Spacing {
    pub(super) fn or(self, suggested: Option<Length>) -> Option<Length> {
        match self {
            Self::Auto => suggested,
            Self::Of(length) => Some(length),
        }
    }
}

impl FromStr for Spacing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().eq_ignore_ascii_case("auto") {
            true => Ok(Self::Auto),
            false => text.parse().map(Self::Of),
        }
    }
}

impl fmt::Display for Spacing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Of(length) => length.fmt(f),
        }
    }
}

serde_as_text!(Spacing);
