//! Puts into a Zarr map's values what xarray would not apply: a mask, and a scale for each band.

use std::sync::Arc;

use crate::format::{DataType, Meaning, Number, Value, for_type};
use crate::geometry::Window;
use crate::write::contents::Contents;

pub(super) struct Decoded {
    stored: DataType,
    pub data_type: DataType,
    nodata: Number,
    /// For each band, or empty if the copy keeps the stored numbers.
    scaling: Vec<[f64; 2]>,
}

impl Decoded {
    /// Changes `contents` to what the copy then holds, if it needs any change.
    pub(super) fn of(contents: &mut Contents) -> Option<Self> {
        let stored = contents.data_type;
        if !contents.is_map() {
            return None;
        }
        let differs = |bands: &mut Vec<[f64; 2]>| {
            !stored.is_complex() && bands.iter().any(|own| *own != bands[0])
        };
        let scaling = contents.metadata.scaling.take_if(differs).unwrap_or_default();
        if !scaling.is_empty() {
            let data_type = stored.joined(DataType::F32);
            let colour = contents.meaning.missing_colour.iter().zip(&scaling);
            let missing_colour = colour.map(|(level, [scale, offset])| {
                for_type!(data_type, T => T::from_f64(level.to_f64() * scale + offset).to_f64())
                    .into()
            });
            contents.meaning = Arc::new(Meaning {
                missing: Vec::new(),
                valid_range: [None; 2],
                missing_colour: missing_colour.collect(),
                ..(*contents.meaning).clone()
            });
            (contents.data_type, contents.nodata) = (data_type, Some(f64::NAN.into()));
        }
        contents.add_nodata_for_mask();
        let Contents { data_type, has_mask, .. } = *contents;
        let nodata = contents.fill();
        (has_mask || !scaling.is_empty()).then_some(Self { stored, data_type, nodata, scaling })
    }

    pub(super) fn is_scaled(&self) -> bool {
        !self.scaling.is_empty()
    }

    /// `values` starts with the stored numbers of `window`, and gets them in the copy's type. It
    /// goes from the end, so that it needs no second buffer.
    pub(super) fn widen(&self, window: &Window, inside: &Window, values: &mut [u8]) {
        let Self { stored, data_type, nodata, .. } = *self;
        if stored == data_type {
            return;
        }
        let (narrow, wide) = (stored.size(), data_type.size());
        let rows = Vec::from_iter(window.spans(inside));
        let mut numbers = Vec::new();
        let mut done = values.len();
        for first in (0..values.len() / wide).step_by(window.volume()).rev() {
            let ends = rows.iter().rev().map(|row| (first + row.start, first + row.end));
            for (start, end) in ends {
                numbers.clear();
                for_type!(stored, T => {
                    let row = bytemuck::cast_slice::<_, T>(&values[start * narrow..end * narrow]);
                    numbers.extend(row.iter().map(|value| value.to_f64()));
                });
                for_type!(data_type, T => {
                    let row = bytemuck::cast_slice_mut(&mut values[start * wide..end * wide]);
                    row.iter_mut().zip(&numbers).for_each(|(out, &it)| *out = T::from_f64(it));
                });
                data_type.fill(&mut values[end * wide..done], nodata);
                done = start * wide;
            }
        }
        data_type.fill(&mut values[..done], nodata);
    }

    /// Scales the values of `window`, and gives them nodata where `mask` is 0.
    pub(super) fn apply(&self, window: &Window, values: &mut [u8], mask: &[u8]) {
        for_type!(self.data_type, T => {
            let nodata = self.nodata.to::<T>();
            let planes = bytemuck::cast_slice_mut::<_, T>(values).chunks_exact_mut(window.volume());
            for (band, plane) in planes.enumerate() {
                if let Some([scale, offset]) = self.scaling.get(band) {
                    plane.iter_mut().for_each(|it| *it = T::from_f64(it.to_f64() * scale + offset));
                }
                for (value, &flag) in plane.iter_mut().zip(mask) {
                    *value = if flag == 0 { nodata } else { *value };
                }
            }
        });
    }
}
