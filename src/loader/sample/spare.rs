//! Marks padding, and steps that no file has, in a mask that keeps its file's type, and has no nodata value.

use super::convert::{Conversion, NO_LABEL};
use super::fields::may_lack_steps;
use crate::dataset::Kind;
use crate::error::Result;
use crate::format::{DataType, Number, for_type};
use crate::loader::LoaderOptions;
use crate::read::EMPTY;
use crate::sampler::Sampler;

/// A value that the mask is taken not to hold.
#[derive(Clone, Copy)]
pub(in crate::loader) struct Spare {
    pub value: Number,
    data_type: DataType,
    /// Whether the value would be a label if a file had it.
    may_be_label: bool,
}

impl Spare {
    pub(in crate::loader) fn for_layers(
        sampler: &Sampler,
        options: &LoaderOptions,
        conversions: &[Conversion],
    ) -> Result<Vec<Option<Self>>> {
        let is_padded = sampler.has_padding() && !options.counted;
        let dataset = sampler.dataset();
        let layers = dataset.layers().iter().zip(dataset.formats()?).zip(conversions);
        let spares = layers.map(|((layer, format), conversion)| {
            let data_type = format.data_type;
            let no_label = Number::from(i128::from(NO_LABEL));
            let (value, may_be_label) = match data_type.extreme() {
                _ if !data_type.is_integer() => (f64::NAN.into(), false),
                _ if !format.holds_values && data_type.holds(no_label) => (no_label, false),
                extreme => (extreme, true),
            };
            let is_raw = !conversion.is_cast() && format.nodata.is_none();
            let is_unmarked = (is_padded || may_lack_steps(layer)) && !options.valid;
            let is_needed = is_unmarked && layer.kind == Kind::Mask && is_raw;
            is_needed.then_some(Self { value, data_type, may_be_label })
        });
        Ok(spares.collect())
    }

    /// Puts it where no file covers a pixel.
    pub(super) fn fill_gaps(&self, values: &mut [u8], states: &[u8]) {
        for_type!(self.data_type, T => {
            let pixels = bytemuck::cast_slice_mut::<_, T>(values).iter_mut().zip(states.iter().cycle());
            pixels.filter(|pixel| *pixel.1 == EMPTY).for_each(|pixel| *pixel.0 = self.value.to());
        });
    }

    /// Whether values that were read have it as a label.
    pub(super) fn is_in(&self, values: &[u8]) -> bool {
        self.may_be_label
            && for_type!(self.data_type, T => {
                bytemuck::cast_slice::<_, T>(values).contains(&self.value.to::<T>())
            })
    }
}
