//! The header of a new NIfTI file.

use super::Orientation;
use super::fields::{
    BITPIX, DATATYPE, DIM, Fields, INTENT, PIXDIM, SCALING, SECONDS, TIME_SERIES, TYPES, UNITS,
};
use crate::error::{Result, bail};
use crate::format::DataType;
use crate::geometry::{Grid, Index};

/// Its volumes follow each other with steps fastest, then bands.
pub(crate) struct NewFile<'a> {
    pub orientation: &'a Orientation,
    pub grid: Option<&'a Grid>,
    /// Whether the grid is in nanometres. Otherwise its numbers are written as they are.
    pub has_unit: bool,
    pub shape: Index,
    pub bands: usize,
    pub steps: usize,
    /// The seconds from one step to the next.
    pub time_step: f64,
    pub data_type: DataType,
    pub scaling: [f64; 2],
    pub description: &'a str,
}

/// All bytes before the voxels, which are little-endian.
pub(crate) fn encode_header(file: &NewFile<'_>) -> Result<Vec<u8>> {
    let NewFile { orientation, shape, data_type, .. } = *file;
    let Some(&(code, ..)) = TYPES.iter().find(|known| known.1 == data_type) else {
        bail!(Config, "NIfTI cannot hold values of {data_type}; choose another type");
    };
    let is_series = file.steps > 1;
    let mut others = vec![file.steps as i64, file.bands as i64];
    others.retain(|&count| count > 1);
    let mut fields = Fields::new(shape.iter().chain(&others).any(|&side| side > i16::MAX.into()));
    fields.set(PIXDIM, &[1.0, 1.0, 1.0, 1.0, if is_series { file.time_step } else { 1.0 }, 1.0]);
    let per_unit = if file.has_unit { orientation.nanometres().recip() } else { 1.0 };
    let sides = orientation.write(&mut fields, file.grid, per_unit, shape)?;
    let mut dim = [&[3 + others.len() as i64], &sides[..], &others].concat();
    dim.resize(8, 1);
    fields.set(DIM, &Vec::from_iter(dim.into_iter().map(|side| side as f64)));
    fields.set(DATATYPE, &[code.into()]);
    fields.set(BITPIX, &[8.0 * data_type.size() as f64]);
    fields.set(SCALING, &file.scaling);
    fields.set(INTENT, &[if is_series { TIME_SERIES } else { 0.0 }]);
    let length = if file.has_unit { orientation.unit() } else { 0 };
    fields.set(UNITS, &[(length | if is_series { SECONDS } else { 0 }).into()]);
    fields.set_description(file.description);
    Ok(fields.bytes)
}
