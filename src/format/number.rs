//! One stored value, such as nodata, exact in every data type.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, error};

/// A float, or else a whole number that no float holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Float(f64),
    Signed(i64),
    Unsigned(u64),
}

impl Number {
    /// The nearest float.
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
        }
    }

    /// As `==`, but NaN is the same as NaN.
    pub(crate) fn is_same(self, other: Self) -> bool {
        self == other || (self.to_f64().is_nan() && other.to_f64().is_nan())
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<i128> for Number {
    fn from(whole: i128) -> Self {
        match (i64::try_from(whole), u64::try_from(whole)) {
            _ if whole as f64 as i128 == whole => Self::Float(whole as f64),
            (Ok(signed), _) => Self::Signed(signed),
            (_, Ok(unsigned)) => Self::Unsigned(unsigned),
            _ => Self::Float(whole as f64),
        }
    }
}

impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let whole = text.trim().parse::<i128>().map(Self::from);
        let number = whole.or_else(|_| text.trim().parse().map(Self::Float));
        number.map_err(|_| error!(Config, "`{text}` is not a number"))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            // The shortest digits of a large whole float would be read back as another integer.
            Self::Float(value) if value.abs() > 1e15 && value.abs() < 2e19 => {
                write!(f, "{value:.0}")
            }
            Self::Float(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
        }
    }
}

crate::parse::setting::serde_as_text!(Number);
