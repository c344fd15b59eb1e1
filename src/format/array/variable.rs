//! An array's name for each axis and its attributes, and the variables beside it.

use serde_json::Value;

use crate::error::Result;
use crate::format::Attributes;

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

/// A variable's values as they are stored, in C order.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    Integers(Vec<i64>),
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
    /// An array of characters has one for each row.
    Texts(Vec<String>),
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
    pub(super) fn attribute(&self, key: &str) -> &Value {
        self.attributes.get(key).unwrap_or(&Value::Null)
    }
}
