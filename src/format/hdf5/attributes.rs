//! HDF5 attributes as JSON. All of it is called inside `library::locked`.
#![allow(unsafe_code)]

use hdf5_metno::types::{TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5_metno::{Attribute, H5Type, Location, Result, h5check};
use hdf5_metno_sys::h5a::H5Aread;
use serde_json::Value;

use crate::format::Attributes;

/// Larger attributes are left out.
const MAX_BYTES: usize = 1 << 20;

/// Those that hold numbers, booleans or text.
pub(super) fn read(owner: &Location) -> Result<Attributes> {
    let mut attributes = Attributes::new();
    for name in owner.attr_names()? {
        if let Some(value) = value(&owner.attr(&name)?)? {
            attributes.insert(name, value);
        }
    }
    Ok(attributes)
}

fn value(attribute: &Attribute) -> Result<Option<Value>> {
    fn all<T: H5Type>(attribute: &Attribute, convert: impl Fn(T) -> Value) -> Result<Vec<Value>> {
        Ok(attribute.read_raw()?.into_iter().map(convert).collect())
    }
    let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes).trim_end_matches('\0'));
    let stored = attribute.dtype()?;
    let len = attribute.size().saturating_mul(stored.size());
    let (1..=MAX_BYTES, Ok(kind)) = (len, stored.to_descriptor()) else { return Ok(None) };
    let mut values = match kind {
        TypeDescriptor::Integer(_) => all::<i64>(attribute, Value::from)?,
        TypeDescriptor::Unsigned(_) => all::<u64>(attribute, Value::from)?,
        TypeDescriptor::Float(_) => all::<f64>(attribute, Value::from)?,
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
