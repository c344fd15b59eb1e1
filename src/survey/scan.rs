//! Reads one number for each pixel: whether it is valid, its class, or its weight.

use std::ops::Range;

use crate::dataset::{Dataset, Kind, Placement};
use crate::error::{Result, bail};
use crate::format::{UNSCALED, Value, for_type};
use crate::geometry::{Index, Region, X};
use crate::read::{Reader, VALID};

/// About how many pixels are read at a time.
const TILE_PIXELS: i64 = 1 << 18;

/// The shape in which to go over a dataset so that few blocks are decoded twice.
pub(crate) fn reading_tile(dataset: &Dataset) -> Result<Index> {
    dataset.formats()?;
    let header = &dataset.primary().assets()[0].main().opened().values.raster.header;
    let usual = if dataset.is_volume() && header.block[0] > 1 { 64 } else { 512 };
    let width = header.block[X].clamp(usual, TILE_PIXELS);
    let height = (TILE_PIXELS / width).min(usual);
    Ok([if usual == 64 { (TILE_PIXELS / width / height).max(1) } else { 1 }, height, width])
}

/// The tile for scans whose order decides a sample. It is the same for any block layout, and has
/// fewer pixels than any reading tile.
pub(crate) fn ordering_tile(dataset: &Dataset) -> Index {
    if dataset.is_volume() { [32; 3] } else { [1, 256, 256] }
}

pub(super) fn equal_runs(numbers: &[f64]) -> impl Iterator<Item = &[f64]> {
    numbers.chunk_by(|a, b| a.to_bits() == b.to_bits())
}

#[derive(Clone, Debug)]
pub(crate) enum Measure {
    /// 1 where all of these layers are valid, and 0 elsewhere.
    Valid(Vec<usize>),
    Classes(usize),
    Weights(usize),
}

impl Measure {
    /// Validity in the named layers, or in all images if none are named.
    pub(crate) fn valid(dataset: &Dataset, names: &[String]) -> Result<Self> {
        if names.is_empty() {
            let is_image = |&layer: &usize| {
                let layer = &dataset.layers()[layer];
                layer.kind == Kind::Image && !layer.may_be_absent()
            };
            return Ok(Self::Valid((0..dataset.layers().len()).filter(is_image).collect()));
        }
        let named = names.iter().map(|name| Self::with_pixels(dataset, name));
        named.collect::<Result<_>>().map(Self::Valid)
    }

    /// The number of a layer that must have pixels.
    pub(crate) fn with_pixels(dataset: &Dataset, name: &str) -> Result<usize> {
        let number = dataset.layer_number(name)?;
        if !dataset.layers()[number].has_pixels() {
            bail!(Config, "layer `{name}` has no pixels; name an image or a mask");
        }
        Ok(number)
    }

    pub(crate) fn layers(&self) -> &[usize] {
        match self {
            Self::Valid(layers) => layers,
            Self::Classes(layer) | Self::Weights(layer) => std::slice::from_ref(layer),
        }
    }

    /// The windows that scanning reads, one for each of the dataset's layers.
    pub(crate) fn shapes(&self, dataset: &Dataset) -> Result<Vec<Index>> {
        let tile = reading_tile(dataset)?;
        Ok((0..dataset.layers().len())
            .map(|layer| if self.layers().contains(&layer) { tile } else { [0; 3] })
            .collect())
    }

    /// Calls `visit` with the first pixel and the numbers of each row of `region`, tile by tile.
    /// A class or a weight is NaN where it is invalid.
    pub(crate) fn scan(
        &self,
        dataset: &Dataset,
        reader: &mut Reader,
        placement: &Placement,
        (region, tile): (&Region, Index),
        mut visit: impl FnMut(Index, &[f64]),
    ) -> Result<()> {
        let mut numbers = Vec::new();
        let scaling = match *self {
            Self::Valid(_) => UNSCALED,
            Self::Classes(layer) | Self::Weights(layer) => dataset.scaling(layer)?[0],
        };
        let has_classes = matches!(self, Self::Classes(_));
        let may_have_fractions = has_classes
            && (scaling != UNSCALED
                || !dataset.formats()?[self.layers()[0]].data_type.is_integer());
        let mut fraction = None;
        for tile in region.hull().tiles(tile) {
            let part = region.clipped(&tile);
            let window = part.hull();
            let mut emit = |fill: &dyn Fn(Range<usize>, &mut Vec<f64>)| {
                for piece in part.windows() {
                    for ((z, y), span) in piece.rows().zip(window.spans(&piece)) {
                        numbers.clear();
                        fill(span, &mut numbers);
                        if may_have_fractions && fraction.is_none() {
                            fraction = numbers.iter().copied().find(|it| it.fract().abs() > 0.0);
                        }
                        visit([z, y, piece.start[X]], &numbers);
                    }
                }
            };
            match *self {
                _ if part.is_empty() => {}
                Self::Valid(ref layers) => {
                    let worst = reader.worst_states(dataset.view(placement), layers, &window)?;
                    emit(&|span, numbers| {
                        numbers.extend(worst[span].iter().map(|&state| f64::from(state == VALID)))
                    });
                }
                Self::Classes(layer) | Self::Weights(layer) => {
                    let data_type = dataset.formats()?[layer].data_type;
                    let [scale, offset] = scaling;
                    let (values, states) =
                        reader.window(dataset.view(placement), layer, &window)?;
                    emit(&|span, numbers| {
                        for_type!(data_type, T => {
                            let pixels = bytemuck::cast_slice::<_, T>(values)[span.clone()]
                                .iter()
                                .zip(&states[span]);
                            numbers.extend(pixels.map(|(value, &state)| {
                                if state == VALID { value.to_f64() * scale + offset } else { f64::NAN }
                            }));
                        })
                    });
                }
            }
            if let Some(fraction) = fraction {
                bail!(
                    Data,
                    "layer `{}` holds {fraction} on {}, which is no class; if it is a mask of \
                     measurements, set its `holds` to `values`, and count no classes in it",
                    dataset.layers()[self.layers()[0]].name,
                    dataset.asset(placement).address()
                );
            }
        }
        Ok(())
    }
}
