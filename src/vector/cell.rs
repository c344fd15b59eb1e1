//! The attributes of features, as they are handed on.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    Missing,
    Whole(i64),
    Number(f64),
    Text(Box<str>),
}

/// Some columns of a file's features.
#[derive(Clone, Default)]
pub(crate) struct Cells {
    /// Row by row, with the rows that have no geometry.
    pub all: Vec<Cell>,
    /// Those rows, from 0.
    pub empty_rows: Vec<usize>,
}

impl Cell {
    pub(super) fn of_text(text: &str) -> Self {
        if text.is_empty() { Self::Missing } else { Self::Text(text.into()) }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Whole(whole) => Some(whole as f64),
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::Missing => Value::Null,
            Self::Whole(whole) => (*whole).into(),
            Self::Number(number) => (*number).into(),
            Self::Text(text) => (**text).into(),
        }
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Missing => Ok(()),
            Self::Whole(whole) => whole.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.pad(text),
        }
    }
}
