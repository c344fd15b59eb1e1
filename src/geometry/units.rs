//! Window sizes and lengths on the ground, as users write them.

use std::fmt;
use std::str::FromStr;

use super::Index;
use super::spacing::nanometres;
use crate::error::{Error, Result, bail, error};
use crate::parse::setting::{quantity, serde_as_text};

/// The longest side of a window.
const MAX_SIDE: u64 = 1 << 20;

/// A size in pixels: one number for every axis, `[y, x]`, or `[z, y, x]`. It parses from `256` or
/// `256,512`. In text, a side of `all` spans the whole of each file on that axis, and one such as
/// `640m` is the nearest number of pixels to that length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Size(Vec<Side>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    All,
    Pixels(u64),
    Nanometres(u64),
}

impl Size {
    /// Stands for a side of `all` in a resolved size.
    pub(crate) const WHOLE: i64 = 0;

    /// The whole of each file.
    pub fn all() -> Self {
        Self(vec![Side::All])
    }

    /// The size on each axis; two sides are one slice of a volume. `name` is the setting's.
    pub(crate) fn resolve(&self, name: &str, is_volume: bool) -> Result<Index> {
        let side = |side: &Side| match *side {
            Side::All => Ok(Self::WHOLE),
            Side::Pixels(pixels @ 1..=MAX_SIDE) => Ok(pixels as i64),
            _ => bail!(Config, "{name} is {self}; each side must be from 1 to {MAX_SIDE} pixels"),
        };
        let sides: Vec<i64> = self.0.iter().map(side).collect::<Result<_>>()?;
        match (&sides[..], is_volume) {
            (&[side], true) => Ok([side; 3]),
            (&[side], false) => Ok([1, side, side]),
            (&[y, x], _) => Ok([1, y, x]),
            (&[z, y, x], true) => Ok([z, y, x]),
            (_, true) => {
                bail!(Config, "{name} is {self}; give one number, y,x for slices, or z,y,x")
            }
            _ => bail!(
                Config,
                "{name} is {self}, but the data has two axes; give one number, or y,x"
            ),
        }
    }

    pub(crate) fn has_lengths(&self) -> bool {
        self.0.iter().any(|side| matches!(side, Side::Nanometres(_)))
    }

    /// The same without lengths, for pixels that have these nanometres along z, y and x.
    pub(crate) fn in_pixels(&self, pixel: [f64; 3], is_volume: bool) -> Self {
        let sides = if self.is_uniform() {
            self.0.repeat(2 + usize::from(is_volume))
        } else {
            self.0.clone()
        };
        let side = |(side, pixel): (&Side, f64)| match *side {
            Side::Nanometres(length) => Side::Pixels((length as f64 / pixel).round() as u64),
            other => other,
        };
        let pixel = pixel.into_iter().cycle().skip(3 - sides.len().min(3));
        Self(sides.iter().zip(pixel).map(side).collect())
    }

    /// Whether it is one number for every axis.
    pub(crate) fn is_uniform(&self) -> bool {
        self.0.len() == 1
    }

    /// Whether it names y and x only.
    pub(crate) fn is_flat(&self) -> bool {
        self.0.len() == 2
    }
}

impl From<usize> for Size {
    fn from(side: usize) -> Self {
        Self(vec![Side::Pixels(side as u64)])
    }
}

impl<const N: usize> From<[usize; N]> for Size {
    fn from(sides: [usize; N]) -> Self {
        Self(sides.iter().map(|&side| Side::Pixels(side as u64)).collect())
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let side = |side: &str| match (side.trim(), quantity(side)) {
            ("all", _) => Some(Side::All),
            (_, Some((length, unit))) if !unit.is_empty() => {
                Some(Side::Nanometres((length * nanometres(&unit)?).round() as u64))
            }
            (number, _) => number.parse().ok().map(Side::Pixels),
        };
        let sides = text.replace("px", "").split([',', 'x']).map(side).collect::<Option<_>>();
        sides.map(Self).ok_or_else(|| {
            error!(
                Config,
                "`{text}` is not a size in pixels or metres; write it like 256, 256,512 or 640m"
            )
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |side: &Side| match *side {
            Side::All => "all".into(),
            Side::Pixels(pixels) => pixels.to_string(),
            Side::Nanometres(length) => format!("{}m", length as f64 / 1e9),
        };
        f.write_str(&self.0.iter().map(spell).collect::<Vec<_>>().join(","))
    }
}

serde_as_text!(Size);

/// A length. It parses from `500m`, `2km` or `1024px`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Length {
    /// Metres on the ground.
    Metres(f64),
    /// Pixels of the dataset's grid.
    Pixels(f64),
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match quantity(text).as_ref().map(|(number, unit)| (*number, unit.as_str())) {
            Some((number, "m")) => Ok(Self::Metres(number)),
            Some((number, "km")) => Ok(Self::Metres(number * 1000.0)),
            Some((number, "px")) => Ok(Self::Pixels(number)),
            Some((0.0, "")) => Ok(Self::Pixels(0.0)),
            _ => bail!(
                Config,
                "`{text}` is not a length with a unit; write it like 500m, 2km or 1024px"
            ),
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Metres(number) => write!(f, "{number}m"),
            Self::Pixels(number) => write!(f, "{number}px"),
        }
    }
}

serde_as_text!(Length);
