//! An array's name for each axis and its attributes, and the variables beside it.

use serde_json::Value;

use crate::error::Result;
use crate::format::{Attributes, Number};

/// The most values that are read of a variable beside an array.
pub(crate) const MAX_VALUES: u64 = 20_000_000;

/// An array of any rank, without its values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variable {
    /// The name of each axis, or none at all. That of an axis without a name is empty.
    pub dimensions: Vec<String>,
    pub shape: Vec<u64>,
    /// A list of one counts as its item. Numbers that JSON lacks are `NaN`, `Infinity` and
    /// `-Infinity`, as text.
    pub attributes: Attributes,
}

/// A variable's values as they are stored, in row-major order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Values {
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Floats of 32 bits, whose rounding is allowed for.
    Singles(Vec<f32>),
    /// Floats of 64 bits.
    Doubles(Vec<f64>),
    /// An array of characters has one for each row.
    Texts(Vec<String>),
}

impl Values {
    pub(in crate::format) fn len(&self) -> usize {
        match self {
            Self::Integers(all) => all.len(),
            Self::Singles(all) => all.len(),
            Self::Doubles(all) => all.len(),
            Self::Texts(all) => all.len(),
        }
    }
}

/// The group that holds an array, through which a format gives the variables beside it.
pub(crate) trait Group {
    /// Those of the group itself.
    fn attributes(&self) -> &Attributes;

    /// `name` comes from a file, and may be anything.
    fn variable(&self, name: &str) -> Result<Option<Variable>>;

    /// Those of a variable that was found, and has at most [`MAX_VALUES`]. `None` if they are
    /// neither real numbers nor text.
    fn values(&self, name: &str) -> Result<Option<Values>>;
}

impl Variable {
    /// The items of an attribute, of which one that is no list is its only one.
    pub(super) fn items(&self, key: &str) -> &[Value] {
        match self.attributes.get(key) {
            Some(Value::Array(items)) => items,
            None | Some(Value::Null) => &[],
            Some(item) => std::slice::from_ref(item),
        }
    }

    /// It is empty if there is none.
    pub(super) fn text(&self, key: &str) -> &str {
        match self.items(key) {
            [Value::String(text)] => text.trim(),
            _ => "",
        }
    }

    /// There are none unless all items are numbers, which may be spelt as text.
    pub(super) fn numbers(&self, key: &str) -> Vec<Number> {
        let spelt = self.text(key).split([' ', ',']).filter(|word| !word.is_empty());
        let number = |item: &Value| match item {
            Value::Number(number) => {
                number.as_i128().map(Number::from).or(number.as_f64().map(Number::from))
            }
            _ => item.as_str()?.parse().ok(),
        };
        let numbers: Option<_> = match self.text(key) {
            "" => self.items(key).iter().map(number).collect(),
            _ => spelt.map(|word| word.parse().ok()).collect(),
        };
        numbers.unwrap_or_default()
    }

    pub(super) fn number(&self, key: &str) -> Option<f64> {
        self.numbers(key).first().map(|number| number.to_f64())
    }

    pub(in crate::format) fn count(&self) -> u64 {
        self.shape.iter().fold(1, |count, &side| count.saturating_mul(side))
    }
}
