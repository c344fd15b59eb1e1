//! The parts that the `zarr.json` of every array has.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use crate::format::{DataType, Number, Value, for_type};

pub(super) fn node(
    shape: &[i64],
    chunk: &[i64],
    data_type: DataType,
    fill: Number,
    names: &[&str],
) -> Json {
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": if data_type.is_complex() {
            json!([number(data_type, fill), 0.0])
        } else {
            number(data_type, fill)
        },
        "codecs": [little_endian()],
        "dimension_names": names,
    })
}

pub(super) fn little_endian() -> Json {
    json!({"name": "bytes", "configuration": {"endian": "little"}})
}

pub(super) fn number(data_type: DataType, exact: Number) -> Json {
    match exact.to_f64() {
        _ if data_type == DataType::U64 => json!(exact.to::<u64>()),
        _ if data_type.is_integer() => json!(exact.to::<i64>()),
        f64::INFINITY => json!("Infinity"),
        f64::NEG_INFINITY => json!("-Infinity"),
        value if value.is_nan() => json!("NaN"),
        value => json!(for_type!(data_type, T => T::from_f64(value).to_f64())),
    }
}

/// `_FillValue` as xarray wants it: a float as the Base64 of its eight bytes.
pub(super) fn fill_value(data_type: DataType, nodata: Number) -> Json {
    let text = |value: f64| BASE64_STANDARD.encode(value.to_le_bytes());
    let rounded = for_type!(data_type, T => nodata.to::<T>().to_f64());
    match data_type {
        _ if data_type.is_integer() => number(data_type, nodata),
        _ if data_type.is_complex() => json!([text(rounded), text(0.0)]),
        _ => json!(text(rounded)),
    }
}
