//! The class or value of a feature.

use std::cmp::Ordering;
use std::fmt;

use unicode_normalization::UnicodeNormalization;

/// Labels sort with the missing one first, then numbers, then text.
#[derive(Clone, Debug)]
pub(crate) enum Label {
    Missing,
    Number(f64),
    Text(String),
}

impl Label {
    pub(crate) fn of_number(number: Option<f64>) -> Self {
        // Adding zero turns -0 into 0.
        number.filter(|number| !number.is_nan()).map_or(Self::Missing, |n| Self::Number(n + 0.0))
    }

    pub(crate) fn of_text(text: &str) -> Self {
        match text.trim() {
            "" => Self::Missing,
            text => Self::Text(text.nfc().collect()),
        }
    }
}

impl Ord for Label {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Missing, Self::Missing) => Ordering::Equal,
            (Self::Number(a), Self::Number(b)) => a.total_cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Missing, _) | (_, Self::Text(_)) => Ordering::Less,
            (_, Self::Missing) | (Self::Text(_), _) => Ordering::Greater,
        }
    }
}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Label {}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.pad("(missing)"),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.pad(text),
        }
    }
}
