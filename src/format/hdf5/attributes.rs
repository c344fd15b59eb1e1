//! HDF5 attributes as JSON. All of it is called inside `library::call`.
#![allow(unsafe_code)]

use hdf5_metno::types::{TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5_metno::{Attribute, H5Type, Location, Result, h5check};
use hdf5_metno_sys::h5a::H5Aread;
use serde_json::Value;

use crate::format::Attributes;
use crate::format::container::{float, text};

/// Larger attributes are left out.
const MAX_BYTES: usize = 1 << 20;

/// What netCDF and dimension scales keep for themselves.
const INTERNAL: [&str; 6] = [
    "DIMENSION_LIST",
    "REFERENCE_LIST",
    "_NCProperties",
    "_Netcdf4Coordinates",
    "_Netcdf4Dimid",
    "_nc3_strict",
];

/// Those that hold numbers, booleans or text. netCDF stores a single value as a list of one.
pub(super) fn read(owner: &Location, is_netcdf: bool) -> Result<Attributes> {
    let mut attributes = Attributes::new();
    for name in owner.attr_names()?.into_iter().filter(|name| !INTERNAL.contains(&&**name)) {
        let value = match value(&owner.attr(&name)?)? {
            Some(Value::Array(mut list)) if is_netcdf && list.len() == 1 => list.pop(),
            other => other,
        };
        attributes.extend(value.map(|value| (name, value)));
    }
    Ok(attributes)
}

/// Whether the netCDF library wrote the file that `array` is in.
pub(super) fn is_netcdf(file: &Location, array: &Location) -> Result<bool> {
    let is_mark = |name: &String| name == "_NCProperties" || name.starts_with("_Netcdf4");
    Ok(file.attr_names()?.iter().chain(&array.attr_names()?).any(is_mark))
}

fn value(attribute: &Attribute) -> Result<Option<Value>> {
    fn all<T: H5Type>(attribute: &Attribute, convert: impl Fn(T) -> Value) -> Result<Vec<Value>> {
        Ok(attribute.read_raw()?.into_iter().map(convert).collect())
    }
    let text = |bytes: &[u8]| Value::from(text(bytes));
    let stored = attribute.dtype()?;
    let len = attribute.size().saturating_mul(stored.size());
    let (1..=MAX_BYTES, Ok(kind)) = (len, stored.to_descriptor()) else { return Ok(None) };
    let mut values = match kind {
        TypeDescriptor::Integer(_) => all::<i64>(attribute, Value::from)?,
        TypeDescriptor::Unsigned(_) => all::<u64>(attribute, Value::from)?,
        TypeDescriptor::Float(_) => all::<f64>(attribute, float)?,
        TypeDescriptor::Boolean => all::<bool>(attribute, Value::from)?,
        TypeDescriptor::VarLenAscii => all(attribute, |value: VarLenAscii| text(value.as_bytes()))?,
        TypeDescriptor::VarLenUnicode => {
            all(attribute, |value: VarLenUnicode| text(value.as_bytes()))?
        }
        TypeDescriptor::FixedAscii(_) | TypeDescriptor::FixedUnicode(_) => {
            let mut bytes = vec![0u8; len];
            // SAFETY: `bytes` has room for every value in its own type.
            h5check(unsafe { H5Aread(attribute.id(), stored.id(), bytes.as_mut_ptr().cast()) })?;
            bytes.chunks(stored.size()).map(text).collect()
        }
        _ => return Ok(None),
    };
    for side in attribute.shape().into_iter().rev() {
        values = values.chunks(side).map(Value::from).collect();
    }
    Ok(values.pop())
}
