//! What is left of a cast for the caller to do, on another device.

use indexmap::IndexMap;
use serde::Serialize;

use super::sample::Conversion;
use super::{Job, batch::Role};

/// How an array from [`Loader::iter_narrow`](super::Loader::iter_narrow) becomes what
/// [`Loader::iter`](super::Loader::iter) gives.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cast {
    /// It is widened to `i64`.
    Classes,
    /// It becomes `f32`, and each band is multiplied by its scale before its offset is added.
    Floats {
        /// One for each band.
        scale: Vec<f32>,
        /// One for each band.
        offset: Vec<f32>,
        /// The bits of the value that pixels get where the array `LAYER_valid` is 0.
        invalid_bits: u32,
        /// The array's axis of bands, counted from the last as -1, if it has one.
        band_axis: Option<i64>,
    },
}

impl Job {
    /// The same job, but for the widening of its arrays.
    pub(super) fn narrow(&self) -> crate::error::Result<Self> {
        let mut job = self.clone();
        let layers = self.dataset().layers().iter().zip(&self.formats);
        for (number, (layer, format)) in layers.enumerate() {
            let is_changed = self.options.transform.is_some() || self.changes_intensity(number);
            if layer.has_pixels() && !is_changed {
                job.conversions[number].narrow(format.data_type);
            }
        }
        job.fields = super::sample::fields::list(&job.sampler, &job.options, &job.conversions)?;
        job.is_narrow = true;
        Ok(job)
    }

    pub(super) fn casts_left(&self) -> IndexMap<String, Cast> {
        let fields = self.fields.iter().filter(|field| field.role == Role::Values);
        let casts = fields.filter_map(|field| {
            let cast = match &self.conversions[field.layer] {
                Conversion::Classes(_) if field.data_type.size() < 8 => Cast::Classes,
                Conversion::Later { bands, invalid } => Cast::Floats {
                    scale: bands.iter().map(|band| band[0] as f32).collect(),
                    offset: bands.iter().map(|band| band[1] as f32).collect(),
                    invalid_bits: invalid.to_bits(),
                    band_axis: field.has_bands.then_some(-1 - field.axes as i64),
                },
                _ => return None,
            };
            Some((field.name.clone(), cast))
        });
        casts.collect()
    }
}
