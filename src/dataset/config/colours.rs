//! The table by which the colours of a mask become classes.

use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;

use crate::error::{Error, Result, bail, error};

/// What a pixel of a colour-coded mask shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Colour {
    Transparent,
    Rgb([u8; 3]),
}

impl FromStr for Colour {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = text.trim().trim_matches(['[', ']', '(', ')']);
        if plain.eq_ignore_ascii_case("transparent") {
            return Ok(Self::Transparent);
        }
        let digits = plain.strip_prefix('#').unwrap_or(plain);
        let is_hex = digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        let levels: Option<Vec<u8>> = match is_hex {
            true => (0..3).map(|at| u8::from_str_radix(&digits[2 * at..][..2], 16).ok()).collect(),
            false => plain.split(',').map(|level| level.trim().parse().ok()).collect(),
        };
        levels.and_then(|levels| levels.try_into().ok()).map(Self::Rgb).ok_or_else(|| {
            error!(
                Config,
                "`{text}` in `colours` is no colour; write it like \"#0000ff\", \"0,0,255\" or \
                 \"transparent\""
            )
        })
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transparent => f.write_str("transparent"),
            Self::Rgb([red, green, blue]) => write!(f, "#{red:02x}{green:02x}{blue:02x}"),
        }
    }
}

/// Colours in ascending order, each with its class.
pub(crate) struct ColourTable(Vec<(Colour, i64)>);

impl ColourTable {
    pub(crate) fn new(setting: &IndexMap<String, i64>) -> Result<Self> {
        let entries = setting.iter().map(|(colour, &class)| Ok((colour.parse()?, class)));
        let mut entries: Vec<(Colour, i64)> = entries.collect::<Result<_>>()?;
        entries.sort_unstable();
        entries.dedup();
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!(Config, "`colours` gives {} two classes; keep one", pair[0].0);
        }
        Ok(Self(entries))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn class(&self, colour: Colour) -> Option<i64> {
        self.0.binary_search_by_key(&colour, |entry| entry.0).ok().map(|place| self.0[place].1)
    }
}
