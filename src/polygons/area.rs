//! Areas as users write them.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, bail};
use crate::parse::setting::{quantity, serde_as_text};

/// An area. It parses from `10m2`, `0.5ha`, `2km2` or `16px`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Area {
    /// Square metres on the ground.
    SquareMetres(f64),
    /// A number of the map's pixels.
    Pixels(f64),
}

impl FromStr for Area {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let spelt = text.to_lowercase().replace("m2", "msq").replace("m²", "msq");
        match quantity(&spelt).as_ref().map(|(number, unit)| (*number, unit.as_str())) {
            Some((number, "msq")) => Ok(Self::SquareMetres(number)),
            Some((number, "ha")) => Ok(Self::SquareMetres(number * 1e4)),
            Some((number, "kmsq")) => Ok(Self::SquareMetres(number * 1e6)),
            Some((number, "px")) => Ok(Self::Pixels(number)),
            Some((0.0, "")) => Ok(Self::Pixels(0.0)),
            _ => bail!(
                Config,
                "`{text}` is not an area with a unit; write it like 10m2, 0.5ha, 2km2 or 16px"
            ),
        }
    }
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SquareMetres(number) => write!(f, "{number}m2"),
            Self::Pixels(number) => write!(f, "{number}px"),
        }
    }
}

serde_as_text!(Area);
