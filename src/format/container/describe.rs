//! From an array in an open file to its header.

use super::array::{FileAt, InnerArray};
use super::file::{Container, Node, Storing, no_numbers};
use super::siblings::Siblings;
use crate::error::{Error, Result, bail};
use crate::format::array::{ArrayDescription, Cf, Tiling, Variable};
use crate::format::description::ArrayPath;
use crate::format::{DataType, Header, Hints, Number};
use crate::storage::Address;

/// Describes the array at `path`, which `address` stands for.
pub(crate) fn describe(
    file: &dyn Container,
    address: &ArrayPath<'_>,
    path: String,
    hints: &Hints,
) -> Result<Header> {
    let Some(variable) = file.variable(&path)? else {
        bail!(Data, "is no array, or is a link that leads nowhere; choose another");
    };
    if file.node(&path)? != Some(Node::Numbers) {
        return Err(no_numbers());
    }
    let siblings = Siblings::of(file, &path, &variable)?;
    let cf = Cf::new(&variable, &siblings, hints.axes.as_deref())?;
    let mut tiling = file.tiling(&path, cf.axes.clone())?;
    tiling.check()?;
    let mut description = cf.describe(&mut tiling)?;
    description.meaning.missing.extend(unwritten(&variable, &tiling));
    if path != address.inner {
        description.meaning.variable.clone_from(&path);
    }
    let depth = address.inner.split_terminator('/').count();
    let around = std::iter::successors(Some(address.address.clone()), Address::parent).nth(depth);
    let is_inside = around.as_ref() == Some(&address.outer);
    let at = if is_inside { FileAt::Depth(depth) } else { FileAt::Subdataset };
    let Storing { encoding, is_direct } =
        file.storing(InnerArray { path: path.clone(), file: at, tiling })?;
    ArrayDescription { is_direct, ..description }.header(encoding)
}

/// What netCDF puts where nothing was written, if the variable names no fill value of its own.
/// Bytes, unsigned integers and packed values often span their type, so theirs stay data.
fn unwritten(variable: &Variable, tiling: &Tiling) -> Option<Number> {
    let has = |key| variable.attributes.contains_key(key);
    let (words, number) = default_fill(tiling.data_type)?;
    let is_packed = has("scale_factor") || has("add_offset");
    let is_float = matches!(tiling.data_type, DataType::F32 | DataType::F64);
    (tiling.fill == words && !has("_FillValue") && (is_float || !is_packed)).then_some(number)
}

/// netCDF's fill value for floats and for wide signed integers, as a tiling has it and as a number.
pub(crate) fn default_fill(data_type: DataType) -> Option<([u64; 2], Number)> {
    const FLOAT: f64 = 9.969_209_968_386_869e36;
    fn words<T: bytemuck::Pod>(value: T) -> [u64; 2] {
        let mut words = [0; 2];
        bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
        words
    }
    Some(match data_type {
        DataType::F32 => (words(FLOAT as f32), FLOAT.into()),
        DataType::F64 => (words(FLOAT), FLOAT.into()),
        DataType::I16 => (words(-i16::MAX), i128::from(-i16::MAX).into()),
        DataType::I32 => (words(-i32::MAX), i128::from(-i32::MAX).into()),
        DataType::I64 => (words(1 - i64::MAX), i128::from(1 - i64::MAX).into()),
        _ => return None,
    })
}

/// Puts `address` in front of an error that does not start with it yet.
pub(crate) fn named(error: Error, address: &Address) -> Error {
    if error.to_string().starts_with(&format!("{address}: ")) { error } else { error.at(address) }
}
