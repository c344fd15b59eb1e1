//! The variables beside a Zarr array, as the CF conventions see them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::node::Node;
use super::values::{self, Kind};
use crate::error::Result;
use crate::format::Attributes;
use crate::format::array::{Group, Values, Variable};
use crate::storage::{Address, Storage};

pub(super) struct Siblings<'a> {
    pub storage: &'a Storage,
    pub array: &'a Node,
    /// Those of the groups around the array.
    pub attributes: Attributes,
    /// The only ones that are looked for, if not all are. Each miss costs a request.
    pub only: Option<&'a [&'a str]>,
}

impl Siblings<'_> {
    fn node(&self, name: &str) -> Result<Option<Node>> {
        match self.only {
            Some(names) if !names.contains(&name) => Ok(None),
            _ => self.array.sibling(self.storage, name),
        }
    }
}

impl Group for Siblings<'_> {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn variable(&self, name: &str) -> Result<Option<Variable>> {
        Ok(self.node(name)?.as_ref().map(variable))
    }

    fn values(&self, name: &str) -> Result<Option<Values>> {
        self.node(name)?.map_or(Ok(None), |node| values::read(self.storage, &node))
    }
}

/// Runs `read` on the group around `address`, if that is a Zarr array's.
pub(crate) fn with_siblings<T>(
    storage: &Storage,
    address: &Address,
    read: impl FnOnce(&dyn Group) -> Result<T>,
) -> Result<Option<T>> {
    let is_file = address.is_supplied() || address.path().is_some_and(|path| !path.is_dir());
    let node = if is_file { None } else { Node::read(storage, address)? };
    let read =
        |array| read(&Siblings { storage, array, attributes: Attributes::new(), only: None });
    node.as_ref().map(read).transpose()
}

/// An array with the attributes that it would have in netCDF.
pub(super) fn variable(node: &Node) -> Variable {
    let mut attributes = node.attributes.clone();
    for key in ["_FillValue", "missing_value"] {
        if let Some(number) = node.attribute(key).as_str().and_then(base64_double) {
            attributes.insert(key.into(), format!("{number:?}").into());
        }
    }
    if let Some(fill) = masking_fill(node).filter(|fill| fill.as_f64() != Some(0.0)) {
        attributes.entry("_FillValue").or_insert_with(|| fill.clone());
    }
    if let Some(Kind::Time(unit, count)) = Kind::of(&node.document) {
        attributes.insert("units".into(), format!("{unit} since 1970-01-01").into());
        attributes.insert("calendar".into(), "proleptic_gregorian".into());
        attributes.extend((count != 1).then(|| ("scale_factor".into(), count.into())));
    }
    let shape = Vec::deserialize(&node.document["shape"]).unwrap_or_default();
    Variable { dimensions: node.axis_names(), shape, attributes }
}

/// In version 2, xarray and GDAL take the fill value for a missing one.
pub(super) fn masking_fill(node: &Node) -> Option<&Value> {
    let is_theirs =
        node.document["zarr_format"] == 2 && node.attribute("_ARRAY_DIMENSIONS").is_array();
    Some(&node.document["fill_value"]).filter(|fill| is_theirs && !fill.is_null())
}

/// xarray writes a float in version 3 as the Base64 of a little-endian double.
fn base64_double(text: &str) -> Option<f64> {
    Some(f64::from_le_bytes(BASE64_STANDARD.decode(text).ok()?.try_into().ok()?))
}
