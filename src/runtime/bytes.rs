//! Amounts of memory, written as people write them.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, error};
use crate::parse::setting::{quantity, serde_as_text};

/// A number of bytes. It parses from text such as `512MiB`, `2 GB` or `1.5g`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl Bytes {
    /// That many mebibytes.
    pub const fn mib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 20))
    }

    /// Rounded for reading, where `Display` is exact.
    pub(crate) fn rounded(bytes: impl TryInto<u64>) -> String {
        let mut value = bytes.try_into().unwrap_or(u64::MAX) as f64;
        let mut unit = "B";
        for larger in ["KiB", "MiB", "GiB", "TiB"] {
            if value >= 1000.0 {
                (value, unit) = (value / 1024.0, larger);
            }
        }
        let decimals = usize::from(value < 10.0 && unit != "B");
        format!("{value:.decimals$} {unit}")
    }
}

impl FromStr for Bytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = quantity(text).and_then(|(number, unit)| {
            let factor: u64 = match unit.as_str() {
                "" | "b" => 1,
                "k" | "ki" | "kib" => 1 << 10,
                "m" | "mi" | "mib" => 1 << 20,
                "g" | "gi" | "gib" => 1 << 30,
                "t" | "ti" | "tib" => 1 << 40,
                "kb" => 1_000,
                "mb" => 1_000_000,
                "gb" => 1_000_000_000,
                "tb" => 1_000_000_000_000,
                _ => return None,
            };
            Some(Self((number * factor as f64) as u64))
        });
        bytes.ok_or_else(|| error!(Config, "`{text}` is not a size; write it like 512MiB or 2GB"))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.trailing_zeros() {
            30..64 => write!(f, "{}GiB", self.0 >> 30),
            20..30 => write!(f, "{}MiB", self.0 >> 20),
            _ => write!(f, "{}B", self.0),
        }
    }
}

serde_as_text!(Bytes);
