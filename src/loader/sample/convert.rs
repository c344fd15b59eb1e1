//! Casts, normalises and remaps values on their way into a batch.

use std::collections::BTreeMap;

use crate::dataset::{Format, Kind, OpenLayer};
use crate::error::{Result, bail};
use crate::format::{DataType, Number, Value, for_type};
use crate::loader::{LoaderOptions, Normalize};
use crate::read::{EMPTY, VALID};
use crate::sampler::Sampler;

/// Classes below this are remapped through a table.
const TABLE: i64 = 1 << 16;
/// The padding of a mask that names no value for it. PyTorch's cross-entropy leaves it out.
const NO_CLASS: i64 = -100;

pub(in crate::loader) enum Conversion {
    Keep,
    Floats(Normalize),
    Classes {
        table: Vec<i64>,
        others: BTreeMap<i64, i64>,
        /// The value of pixels whose state is below `least`.
        ignore: Option<i64>,
        least: u8,
    },
}

impl Conversion {
    pub(in crate::loader) fn for_layers(
        sampler: &Sampler,
        options: &LoaderOptions,
    ) -> Result<Vec<Self>> {
        let dataset = sampler.dataset();
        for name in options.normalize.keys().chain(options.remap.keys()) {
            dataset.layer_number(name)?;
        }
        let layers = dataset.layers().iter().zip(dataset.formats()?);
        layers
            .map(|(layer, format)| Self::new(layer, format, options, sampler.has_padding()))
            .collect()
    }

    fn new(
        layer: &OpenLayer,
        format: &Format,
        options: &LoaderOptions,
        is_padded: bool,
    ) -> Result<Self> {
        let name = &layer.name;
        let is_image = layer.kind == Kind::Image;
        let is_measured = format.data_type.is_complex()
            || (layer.kind == Kind::Target && !format.data_type.is_integer());
        let casts_classes = options.cast || options.ignore.is_some();
        Ok(match (options.normalize.get(name), options.remap.get(name)) {
            (Some(_), _) if !is_image || is_measured => {
                bail!(
                    Config,
                    "layer `{name}` cannot be normalised; only images of real numbers can"
                )
            }
            (_, Some(_)) if is_image || is_measured => {
                bail!(Config, "layer `{name}` cannot be remapped; only classes can")
            }
            (Some(normalize), _) => {
                normalize.check(name, format.bands)?;
                Self::Floats(normalize.clone())
            }
            _ if is_measured => Self::Keep,
            _ if is_image && options.cast => Self::Floats(Normalize::new([0.0], [1.0])),
            (_, remap) if !is_image && (casts_classes || remap.is_some()) => {
                let others = remap.cloned().unwrap_or_default();
                let end = others.range(0..TABLE).next_back().map_or(0, |(class, _)| class + 1);
                let table = (0..end).map(|class| others.get(&class).copied().unwrap_or(class));
                let lacks_value = is_padded && layer.kind == Kind::Mask && format.nodata.is_none();
                let (ignore, least) = match options.ignore {
                    None if lacks_value => (Some(NO_CLASS), EMPTY + 1),
                    ignore => (ignore, VALID),
                };
                Self::Classes { table: table.collect(), others, ignore, least }
            }
            _ => Self::Keep,
        })
    }

    /// Whether it treats pixels by their state.
    pub(in crate::loader) fn needs_states(&self) -> bool {
        matches!(self, Self::Floats(_) | Self::Classes { ignore: Some(_), .. })
    }

    pub(in crate::loader) fn data_type(&self, own: DataType) -> DataType {
        match self {
            Self::Keep => own,
            Self::Floats(_) => DataType::F32,
            Self::Classes { .. } => DataType::I64,
        }
    }

    /// The value that marks invalid pixels afterwards. In floats they are 0, which marks nothing.
    pub(in crate::loader) fn nodata(&self, own: Option<Number>) -> Option<Number> {
        match self {
            Self::Keep => own,
            Self::Floats(_) => None,
            Self::Classes { ignore, .. } => {
                ignore.or(own.map(|own| self.class(own.to()))).map(|class| i128::from(class).into())
            }
        }
    }

    /// The value of a batch's padding.
    pub(in crate::loader) fn padding(&self, nodata: Option<Number>) -> Number {
        self.nodata(nodata).unwrap_or(0.0.into())
    }

    #[inline]
    pub(in crate::loader) fn class(&self, class: i64) -> i64 {
        let Self::Classes { table, others, .. } = self else { return class };
        match table.get(class as usize) {
            Some(&mapped) => mapped,
            None if (0..TABLE).contains(&class) => class,
            None => others.get(&class).copied().unwrap_or(class),
        }
    }

    /// Converts a run of one band's values, whose layer has this scale and offset for it.
    #[inline(always)]
    pub(in crate::loader) fn run(
        &self,
        (data_type, values): (DataType, &[u8]),
        states: Option<&[u8]>,
        band: usize,
        [scale, offset]: [f64; 2],
        out: &mut [u8],
    ) {
        match self {
            Self::Keep => out.copy_from_slice(values),
            Self::Floats(Normalize { mean, std, .. }) => {
                let [mean, std] =
                    [mean, std].map(|figures| figures.get(band).copied().unwrap_or(figures[0]));
                let scale = scale / std;
                let offset = (offset - mean) / std;
                for_type!(data_type, T => {
                    let pairs = bytemuck::cast_slice_mut::<_, f32>(out)
                        .iter_mut()
                        .zip(bytemuck::cast_slice::<_, T>(values));
                    for ((out, value), &state) in pairs.zip(states.unwrap_or_default()) {
                        // A wide value may differ from the mean in digits that `f32` lacks.
                        let scaled = match size_of::<T>() {
                            ..=2 => value.to_f32() * scale as f32 + offset as f32,
                            _ => (value.to_f64() * scale + offset) as f32,
                        };
                        *out = if (state == VALID) & scaled.is_finite() { scaled } else { 0.0 };
                    }
                });
            }
            Self::Classes { others, ignore, least, .. } => {
                let out = bytemuck::cast_slice_mut::<_, i64>(out);
                for_type!(data_type, T => out
                    .iter_mut()
                    .zip(bytemuck::cast_slice::<_, T>(values))
                    .for_each(|(out, value)| *out = value.to_i64()));
                if !others.is_empty() {
                    out.iter_mut().for_each(|class| *class = self.class(*class));
                }
                if let Some((ignore, states)) = ignore.zip(states) {
                    out.iter_mut().zip(states).for_each(|(class, &state)| {
                        *class = if state >= *least { *class } else { ignore }
                    });
                }
            }
        }
    }
}
