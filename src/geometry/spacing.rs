//! Pixel sizes and offsets as users write them, and the units of length.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, bail, error};
use crate::parse::setting::serde_as_text;

/// The nanometres in a unit of length, if it is one.
pub(crate) fn nanometres(unit: &str) -> Option<f64> {
    let unit = unit.trim().to_lowercase().replace("metre", "meter");
    Some(match unit.trim_end_matches('s') {
        "pm" | "picometer" => 1e-3,
        "å" | "angstrom" => 0.1,
        "nm" | "nanometer" => 1.0,
        "um" | "µm" | "μm" | "micron" | "micrometer" => 1e3,
        "mm" | "millimeter" => 1e6,
        "cm" | "centimeter" => 1e7,
        "m" | "meter" => 1e9,
        "km" | "kilometer" => 1e12,
        _ => return None,
    })
}

/// One number for all axes or one for each, with or without a unit of length. It converts from
/// numbers, and parses from `10`, `1.5mm` or `3,1,1mm`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spacing {
    pub(crate) numbers: Vec<f64>,
    /// Empty if none was given.
    unit: String,
}

impl Spacing {
    pub(crate) fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// The nanometres in its unit, if it has one.
    pub(crate) fn unit(&self) -> Option<f64> {
        nanometres(&self.unit)
    }

    pub(crate) fn times(&self, factor: f64) -> Vec<f64> {
        self.numbers.iter().map(|number| number * factor).collect()
    }
}

impl<T: Into<Vec<f64>>> From<T> for Spacing {
    fn from(numbers: T) -> Self {
        Self { numbers: numbers.into(), unit: String::new() }
    }
}

impl FromStr for Spacing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let item = |item: &str| {
            let digits = item.trim().trim_end_matches(char::is_alphabetic);
            let number = digits.trim().parse().ok().filter(|number: &f64| number.is_finite());
            let unit = &item.trim()[digits.len()..];
            let scale = if unit.is_empty() { Some(None) } else { nanometres(unit).map(Some) };
            number.zip(scale).ok_or_else(|| {
                error!(Config, "`{item}` is not a number, or a length like 10m, 1.5mm or 8nm")
            })
        };
        let items = text.split(',').filter(|_| !text.is_empty());
        let items = items.map(item).collect::<Result<Vec<_>>>()?;
        let last = items.last().and_then(|item| item.1);
        if last.is_none() && items.iter().any(|item| item.1.is_some()) {
            bail!(Config, "`{text}` lacks a unit; give one after each number, or after the last");
        }
        let in_last = |(number, unit): &(f64, Option<f64>)| {
            unit.zip(last).map_or(*number, |(unit, last)| number * (unit / last))
        };
        let unit = &text.trim()[text.trim().trim_end_matches(char::is_alphabetic).len()..];
        Ok(Self { numbers: items.iter().map(in_last).collect(), unit: unit.into() })
    }
}

impl fmt::Display for Spacing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = Vec::from_iter(self.numbers.iter().map(f64::to_string)).join(",");
        write!(f, "{numbers}{}", self.unit)
    }
}

serde_as_text!(Spacing);
