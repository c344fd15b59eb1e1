//! Casts, normalises and remaps values on their way into a batch.

use std::collections::BTreeMap;

use crate::dataset::{Dataset, Format, Kind, OpenLayer, Translation};
use crate::error::{Result, bail};
use crate::format::{DataType, Number, Value, for_type};
use crate::loader::{LoaderOptions, Normalize};
use crate::read::{INVALID, VALID};

/// Classes below this are remapped through a table.
const TABLE: i64 = 1 << 16;
/// The usual class of a pixel that has none. PyTorch's cross-entropy leaves it out.
pub(super) const NO_LABEL: i64 = -100;

#[derive(Clone)]
pub(in crate::loader) enum Conversion {
    Keep,
    Floats {
        /// The factor and the term of each band.
        bands: Vec<[f64; 2]>,
        /// The value of invalid pixels.
        invalid: f32,
    },
    /// The stored numbers are delivered, and the caller makes those floats of them.
    Later {
        bands: Vec<[f64; 2]>,
        invalid: f32,
    },
    Classes(Classes),
}

#[derive(Clone)]
pub(in crate::loader) struct Classes {
    data_type: DataType,
    table: Vec<i64>,
    others: BTreeMap<i64, i64>,
    no_label: i64,
    /// The stored numbers that stay where they are invalid; `None` stands for all.
    kept: Option<Vec<i64>>,
}

impl Conversion {
    pub(in crate::loader) fn for_layers(
        dataset: &Dataset,
        options: &LoaderOptions,
    ) -> Result<Vec<Self>> {
        for name in options.normalize.keys().chain(options.remap.keys()) {
            dataset.layer_number(name)?;
        }
        let all = (0..dataset.layers().len()).map(|layer| Self::new(dataset, layer, options));
        all.collect()
    }

    fn new(dataset: &Dataset, number: usize, options: &LoaderOptions) -> Result<Self> {
        dataset.expect_one_depth(number)?;
        let layer = &dataset.layers()[number];
        let format = &dataset.delivered_format(number)?;
        let name = &layer.name;
        let is_image = layer.kind == Kind::Image;
        let is_complex = format.data_type.is_complex();
        let casts = options.cast || (!is_image && options.ignore.is_some());
        let floats = |normalize: Option<&Normalize>, invalid| {
            let mut bands = dataset.scaling(number)?;
            normalize.iter().for_each(|normalize| normalize.apply(&mut bands));
            Ok(Self::Floats { bands, invalid })
        };
        match (options.normalize.get(name), options.remap.get(name)) {
            (Some(_), _) if !is_image || is_complex => {
                bail!(
                    Config,
                    "layer `{name}` cannot be normalised; only images of real numbers can"
                )
            }
            (_, Some(_)) if format.holds_values => {
                bail!(Config, "layer `{name}` cannot be remapped; only classes can")
            }
            (Some(normalize), _) => {
                normalize.check(name, format.bands)?;
                floats(Some(normalize), 0.0)
            }
            (_, remap) if !format.holds_values && (casts || remap.is_some()) => {
                let remap = remap.cloned().unwrap_or_default();
                Ok(Self::Classes(Classes::new(layer, format, options, remap)?))
            }
            _ if casts && !is_complex => match layer.kind {
                Kind::Image => floats(None, 0.0),
                Kind::Mask => floats(None, options.ignore.map_or(f32::NAN, |it| it as f32)),
                _ => floats(None, f32::NAN),
            },
            _ if format.translation == Translation::Unpacked => {
                let first = &layer.assets()[0];
                let mut others = layer.assets().iter();
                let differs = |other: &&_| !layer.scaling_of(other).eq(layer.scaling_of(first));
                bail!(
                    Data,
                    "layer `{name}`: {} and {} differ in scale or offset, so their stored numbers \
                     mean different things; set `cast` for what they stand for, or give the layer \
                     a `scale` of 1 and an `offset` of 0 for the stored numbers",
                    first.address(),
                    others.find(differs).unwrap_or(first).address()
                )
            }
            _ => Ok(Self::Keep),
        }
    }

    /// Keeps the result in fewer bytes, if the stored type has fewer.
    pub(in crate::loader) fn narrow(&mut self, stored: DataType) {
        match self {
            _ if stored.size() > 2 => {}
            // Nothing then overflows, so only invalid pixels need replacing.
            Self::Floats { bands, invalid }
                if bands.as_flattened().iter().all(|it| it.abs() < 1e30) =>
            {
                *self = Self::Later { bands: std::mem::take(bands), invalid: *invalid };
            }
            Self::Classes(classes) => {
                let narrow = if stored.size() == 1 { DataType::I16 } else { DataType::I32 };
                let mut added = classes.others.values().chain([&classes.no_label]);
                if added.all(|&class| narrow.holds(Number::from(i128::from(class)))) {
                    classes.data_type = narrow;
                }
            }
            _ => {}
        }
    }

    pub(in crate::loader) fn is_cast(&self) -> bool {
        !matches!(self, Self::Keep)
    }

    pub(in crate::loader) fn data_type(&self, own: DataType) -> DataType {
        match self {
            Self::Keep | Self::Later { .. } => own,
            Self::Floats { .. } => DataType::F32,
            Self::Classes(classes) => classes.data_type,
        }
    }

    /// The value that marks invalid pixels afterwards. In images it is 0, which marks nothing, and
    /// so does a class that a mask's nodata was remapped to.
    pub(in crate::loader) fn nodata(&self, own: Option<Number>) -> Option<Number> {
        match self {
            Self::Keep | Self::Later { .. } => own,
            Self::Floats { invalid, .. } => (*invalid != 0.0).then(|| f64::from(*invalid).into()),
            Self::Classes(classes) => {
                let own = own.and_then(as_class).filter(|&own| classes.keeps(own));
                let own = own.filter(|&own| {
                    classes.remapped(own) == own && !classes.others.values().any(|&to| to == own)
                });
                Some(i128::from(own.unwrap_or(classes.no_label)).into())
            }
        }
    }

    /// The value of a batch's padding, and of a label that has no image.
    pub(in crate::loader) fn padding(&self, nodata: Option<Number>) -> Number {
        match self {
            Self::Keep | Self::Later { .. } => nodata.unwrap_or(0.0.into()),
            Self::Floats { invalid, .. } => f64::from(*invalid).into(),
            Self::Classes(classes) => i128::from(classes.no_label).into(),
        }
    }

    pub(in crate::loader) fn class(&self, class: i64) -> i64 {
        if let Self::Classes(classes) = self { classes.remapped(class) } else { class }
    }

    /// What a target becomes, which is NaN if it is unlabelled.
    pub(in crate::loader) fn target(&self, value: f64, format: &Format) -> f64 {
        match self {
            _ if format.holds_values => value,
            _ if !value.is_nan() => self.class(value as i64) as f64,
            Self::Classes(classes) if !classes.keeps(format.fill().to()) => classes.no_label as f64,
            _ => self.class(format.fill().to()) as f64,
        }
    }

    /// Converts a run of one band's values. Without `states`, classes are all valid. It fails with
    /// a value that is no class.
    #[inline(always)]
    pub(in crate::loader) fn run(
        &self,
        (data_type, values): (DataType, &[u8]),
        states: Option<&[u8]>,
        band: usize,
        out: &mut [u8],
    ) -> Result<(), f64> {
        match self {
            Self::Keep | Self::Later { .. } => out.copy_from_slice(values),
            Self::Floats { bands, invalid } => {
                let ([scale, offset], invalid) = (bands[band], *invalid);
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
                        *out = if (state == VALID) & scaled.is_finite() { scaled } else { invalid };
                    }
                });
            }
            Self::Classes(classes) => match classes.data_type {
                DataType::I16 => {
                    classes.narrowed((data_type, values), states, out, |it| it as i16)?
                }
                DataType::I32 => {
                    classes.narrowed((data_type, values), states, out, |it| it as i32)?
                }
                _ => classes.run((data_type, values), states, bytemuck::cast_slice_mut(out))?,
            },
        }
        Ok(())
    }
}

/// Floats as whole numbers. An invalid one that is not whole becomes a number that is never kept.
#[inline(always)]
fn whole<T: Value>(values: &[T], states: Option<&[u8]>, out: &mut [i64]) -> Result<(), f64> {
    for (at, (out, value)) in out.iter_mut().zip(values).enumerate() {
        *out = value.to_i64();
        if *out as f64 != value.to_f64() {
            if states.is_none_or(|states| states[at] == VALID) {
                return Err(value.to_f64());
            }
            *out = i64::MIN;
        }
    }
    Ok(())
}

/// A stored number as a cast gives it, if it is whole.
fn as_class(number: Number) -> Option<i64> {
    match number {
        _ if DataType::I64.holds(number) => Some(number.to()),
        _ => DataType::U64.holds(number).then(|| number.to::<u64>().to_i64()),
    }
}

impl Classes {
    fn new(
        layer: &OpenLayer,
        format: &Format,
        options: &LoaderOptions,
        others: BTreeMap<i64, i64>,
    ) -> Result<Self> {
        let end = others.range(0..TABLE).next_back().map_or(0, |(class, _)| class + 1);
        let table = (0..end).map(|class| others.get(&class).copied().unwrap_or(class)).collect();
        // A raster's nodata is often its background. Unlabelled ground stays only if the user has
        // given it a number.
        let nodata = match layer.labels().is_some() || !layer.options.colours.is_empty() {
            false => Vec::from_iter(
                layer.assets().iter().filter_map(|asset| asset.main().opened().nodata),
            ),
            true => {
                let is_chosen =
                    layer.labels().is_some() && layer.options.chosen_nodata()?.flatten().is_some();
                let is_named = |own: &Number| is_chosen || others.contains_key(&own.to());
                Vec::from_iter(format.nodata.filter(is_named))
            }
        };
        let mut own = Vec::from_iter(nodata.into_iter().filter_map(as_class));
        own.sort_unstable();
        own.dedup();
        let kept = match options.ignore {
            Some(_) => Some(Vec::new()),
            // One band's nodata says nothing against the classes in the others.
            None if format.bands > 1 && format.data_type.is_integer() => None,
            None => Some(own),
        };
        let no_label = options.ignore.or(options.no_label).unwrap_or(NO_LABEL);
        Ok(Self { data_type: DataType::I64, table, others, no_label, kept })
    }

    #[inline(always)]
    fn run(
        &self,
        (data_type, values): (DataType, &[u8]),
        states: Option<&[u8]>,
        out: &mut [i64],
    ) -> Result<(), f64> {
        match data_type {
            DataType::F32 => whole::<f32>(bytemuck::cast_slice(values), states, out)?,
            DataType::F64 => whole::<f64>(bytemuck::cast_slice(values), states, out)?,
            _ => for_type!(data_type, T => out
                .iter_mut()
                .zip(bytemuck::cast_slice::<_, T>(values))
                .for_each(|(out, value)| *out = value.to_i64())),
        }
        self.finish(out, states);
        Ok(())
    }

    #[inline(always)]
    fn narrowed<T: bytemuck::Pod>(
        &self,
        (data_type, values): (DataType, &[u8]),
        states: Option<&[u8]>,
        out: &mut [u8],
        narrow: impl Fn(i64) -> T,
    ) -> Result<(), f64> {
        const RUN: usize = 1024;
        let mut wide = [0; RUN];
        let runs = bytemuck::cast_slice_mut::<_, T>(out).chunks_mut(RUN);
        for (run, (out, values)) in runs.zip(values.chunks(RUN * data_type.size())).enumerate() {
            let states = states.map(|states| &states[run * RUN..]);
            self.run((data_type, values), states, &mut wide[..out.len()])?;
            out.iter_mut().zip(&wide).for_each(|(out, &class)| *out = narrow(class));
        }
        Ok(())
    }

    #[inline]
    fn keeps(&self, stored: i64) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept.contains(&stored))
    }

    #[inline]
    fn remapped(&self, class: i64) -> i64 {
        match self.table.get(class as usize) {
            Some(&mapped) => mapped,
            None if (0..TABLE).contains(&class) => class,
            None => self.others.get(&class).copied().unwrap_or(class),
        }
    }

    /// Remaps stored numbers, and marks those that are no label.
    #[inline(always)]
    fn finish(&self, classes: &mut [i64], states: Option<&[u8]>) {
        let no_label = self.no_label;
        match (states, self.kept.as_deref()) {
            (None, _) if self.others.is_empty() => {}
            (None, _) => classes.iter_mut().for_each(|class| *class = self.remapped(*class)),
            // The usual case, in a loop that is vectorised.
            (Some(states), Some(kept @ ([] | [_]))) if self.others.is_empty() => {
                let (own, has_own) = (kept.first().copied().unwrap_or(0), !kept.is_empty());
                for (class, &state) in classes.iter_mut().zip(states) {
                    let stays = (state == VALID) | ((state == INVALID) & has_own & (*class == own));
                    *class = if stays { *class } else { no_label };
                }
            }
            (Some(states), _) => {
                for (class, &state) in classes.iter_mut().zip(states) {
                    let stays = state == VALID || (state == INVALID && self.keeps(*class));
                    *class = if stays { self.remapped(*class) } else { no_label };
                }
            }
        }
    }
}
