//! NumPy's arrays as layers, with no copy.
#![allow(unsafe_code)]

use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use quadrat::{DataType, MemoryArray, Values};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::json;

/// The bytes of an array, which it keeps alive.
pub(crate) struct Bytes {
    _owner: Py<PyArray1<u8>>,
    address: usize,
    len: usize,
}

impl Bytes {
    pub(crate) fn of(array: &Bound<'_, PyArray1<u8>>) -> Self {
        let len = if array.is_c_contiguous() { array.len() } else { 0 };
        Self { _owner: array.clone().unbind(), address: array.data().expose_provenance(), len }
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: NumPy neither frees nor moves the memory of an array that has a view. The manual
        // says that its values must not change.
        unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.address), self.len)
        }
    }
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    dimensions: Vec<String>,
    shape: Vec<usize>,
    attributes: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Listed {
    Integers(Vec<i64>),
    Singles(Vec<Option<f32>>),
    Doubles(Vec<Option<f64>>),
    Texts(Vec<String>),
}

#[derive(Deserialize)]
struct Described {
    variable: Variable,
    data_type: DataType,
    strides: Vec<usize>,
    transform: Option<[f64; 6]>,
    coordinates: Vec<(Variable, Listed)>,
}

fn names(variable: &Variable) -> Vec<&str> {
    variable.dimensions.iter().map(String::as_str).collect()
}

/// An array's name, and the array.
pub(crate) fn described(json: &str, bytes: Bytes) -> quadrat::Result<(String, MemoryArray)> {
    let Described { variable, data_type, strides, transform, coordinates } = json::parse(json)?;
    let mut array = MemoryArray::strided(bytes, data_type, &variable.shape, &strides)
        .described(&names(&variable), variable.attributes.clone());
    for (own, values) in coordinates {
        let values = match values {
            Listed::Integers(all) => Values::Integers(all),
            Listed::Singles(all) => {
                Values::Singles(all.iter().map(|it| it.unwrap_or(f32::NAN)).collect())
            }
            Listed::Doubles(all) => {
                Values::Doubles(all.iter().map(|it| it.unwrap_or(f64::NAN)).collect())
            }
            Listed::Texts(all) => Values::Texts(all),
        };
        array =
            array.coordinate(&own.name, (&names(&own), &own.shape), values, own.attributes.clone());
    }
    Ok((variable.name, transform.into_iter().fold(array, MemoryArray::transform)))
}
