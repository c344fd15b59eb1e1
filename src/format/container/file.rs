//! What a format gives of an open file of named arrays.

use std::sync::Arc;

use serde_json::Value;

use super::array::InnerArray;
use crate::error::{Error, Result, error};
use crate::format::array::{Axes, Tiling, Values, Variable};
use crate::format::{Attributes, DataType, Encoding};

/// An open file. Paths start from its root, whose own is empty.
pub(crate) trait Container {
    /// What `path` leads to, if anything.
    fn node(&self, path: &str) -> Result<Option<Node>>;

    /// The names in a group.
    fn members(&self, group: &str) -> Result<Vec<String>>;

    fn attributes(&self, group: &str) -> Result<Attributes>;

    /// `None` unless `path` leads to an array.
    fn variable(&self, path: &str) -> Result<Option<Variable>>;

    /// The path of the coordinates that the file attaches to each axis of an array, where it does.
    fn scales(&self, _path: &str) -> Result<Vec<Option<String>>> {
        Ok(Vec::new())
    }

    /// Whether an array may end before its coordinates do, as along an unlimited axis.
    fn may_lag(&self, _path: &str) -> Result<bool> {
        Ok(false)
    }

    /// `None` if they are neither real numbers nor text.
    fn values(&self, path: &str) -> Result<Option<Values>>;

    /// How an array with these axes is stored. Its `fill` is what was never written reads as.
    fn tiling(&self, path: &str, axes: Axes) -> Result<Tiling>;

    fn storing(&self, array: InnerArray) -> Result<Storing>;
}

pub(crate) struct Storing {
    pub encoding: Arc<dyn Encoding>,
    pub is_direct: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Node {
    /// Links to one group give the same number.
    Group(usize),
    /// An array of numbers.
    Numbers,
    /// An array of anything else, or a link that leads nowhere.
    Other,
}

pub(crate) fn no_numbers() -> Error {
    error!(Data, "holds text, records or other values than numbers; choose another array")
}

/// `name` inside `group`.
pub(crate) fn joined(group: &str, name: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{group}/{name}") }
}

/// A number as an attribute. JSON lacks those that are not finite.
pub(crate) fn float(value: f64) -> Value {
    match value {
        _ if value.is_nan() => "NaN".into(),
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => value.into(),
    }
}

/// Stored text, without its padding. Older files have it in Latin-1.
pub(crate) fn text(bytes: &[u8]) -> String {
    let bytes = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let latin = |_| bytes.iter().copied().map(char::from).collect();
    str::from_utf8(bytes).map_or_else(latin, String::from)
}

pub(crate) fn rows_of_text(bytes: &[u8], row: usize) -> Values {
    Values::Texts(bytes.chunks(row.max(1)).map(text).collect())
}

/// The real numbers in `bytes`, which are in native order.
pub(crate) fn numbers(data_type: DataType, bytes: &[u8]) -> Option<Values> {
    fn each<T: bytemuck::Pod, U>(bytes: &[u8], convert: impl Fn(T) -> U) -> Vec<U> {
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).map(convert).collect()
    }
    Some(Values::Integers(match data_type {
        DataType::U8 => each::<u8, _>(bytes, i64::from),
        DataType::I8 => each::<i8, _>(bytes, i64::from),
        DataType::U16 => each::<u16, _>(bytes, i64::from),
        DataType::I16 => each::<i16, _>(bytes, i64::from),
        DataType::U32 => each::<u32, _>(bytes, i64::from),
        DataType::I32 => each::<i32, _>(bytes, i64::from),
        DataType::U64 | DataType::I64 => each::<i64, _>(bytes, i64::from),
        DataType::F32 => return Some(Values::Singles(each::<f32, _>(bytes, f32::from))),
        DataType::F64 => return Some(Values::Doubles(each::<f64, _>(bytes, f64::from))),
        _ => return None,
    }))
}
