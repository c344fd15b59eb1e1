//! From the numbers that a file stores to those that its layer is read as.

use super::canvas::{Canvas, Stored, VALID};
use crate::dataset::{Colour, ColourTable, Format, Marker, OpenLayer, Opened, Translation};
use crate::error::{Error, Result, error};
use crate::format::{DataType, UNSCALED, Value, for_type};
use crate::geometry::{Window, X};

/// A layer's [`Translation`], with what it takes.
#[derive(Clone, Copy)]
pub(super) enum Translator<'a> {
    None,
    /// With the layer's band that is the file's first.
    Unpacked(&'a OpenLayer, usize),
    Colours(&'a ColourTable, &'a Format),
}

impl<'a> Translator<'a> {
    pub(super) fn new(layer: &'a OpenLayer, format: &'a Format, table: &'a ColourTable) -> Self {
        match format.translation {
            Translation::None => Self::None,
            Translation::Unpacked => Self::Unpacked(layer, 0),
            Translation::Colours => Self::Colours(table, format),
        }
    }

    /// For a file whose bands start at this one of the layer's.
    pub(super) fn starting_at(self, band: usize) -> Self {
        if let Self::Unpacked(layer, _) = self { Self::Unpacked(layer, band) } else { self }
    }

    /// The bands that it gives of a file.
    pub(super) fn bands(self, opened: &Opened) -> usize {
        if let Self::Colours(..) = self { 1 } else { opened.values.bands.len() }
    }

    /// Whether a file's numbers go into an array of this type as they are.
    pub(super) fn keeps(self, opened: &Opened, data_type: DataType) -> bool {
        opened.values.raster.header.data_type == data_type
            && match self {
                Self::None => true,
                Self::Unpacked(..) => false,
                Self::Colours(..) => opened.values.bands.len() == 1,
            }
    }

    /// Fills the stored window's part of the canvas, whose missing pixels are marked already.
    pub(super) fn run(self, opened: &Opened, stored: Stored, canvas: &mut Canvas) -> Result<()> {
        match self {
            Self::None => widen(stored, canvas, |_| UNSCALED),
            Self::Unpacked(layer, first) => {
                widen(stored, canvas, |band| {
                    layer.options.scaling(first + band, opened.scaling[band])
                });
                blank_invalid(&stored.window, canvas);
            }
            Self::Colours(table, format) => {
                let address = &opened.values.raster.address;
                classes(opened, stored, (table, format), canvas).map_err(|it| it.at(address))?;
            }
        }
        Ok(())
    }
}

/// Copies values into a type that holds them, after each band's scale and offset.
fn widen(stored: Stored, canvas: &mut Canvas, scaling: impl Fn(usize) -> [f64; 2]) {
    let (part, window) = (stored.window, canvas.window);
    let (narrow, wide) = (stored.data_type.size(), canvas.data_type.size());
    // Both parts of a complex number are widened alike.
    let (from_type, to_type, parts) = match stored.data_type {
        DataType::C64 => (DataType::F32, DataType::F64, 2),
        own => (own, canvas.data_type, 1),
    };
    let mut numbers = vec![0.0; part.len(X) * parts];
    let planes = canvas.values.chunks_exact_mut(window.volume() * wide);
    for (band, (plane, own)) in
        planes.zip(stored.values.chunks_exact(part.volume() * narrow)).enumerate()
    {
        let [scale, offset] = scaling(band);
        for (to, from) in window.spans(&part).zip(own.chunks_exact(part.len(X) * narrow)) {
            for_type!(from_type, T => numbers
                .iter_mut()
                .zip(bytemuck::cast_slice::<_, T>(from))
                .for_each(|(number, value)| *number = value.to_f64() * scale + offset));
            for_type!(to_type, T => bytemuck::cast_slice_mut(&mut plane[to.start * wide..to.end * wide])
                .iter_mut()
                .zip(&numbers)
                .for_each(|(out, &number)| *out = T::from_f64(number)));
        }
    }
}

/// A fill value must not pass for a quantity.
fn blank_invalid(part: &Window, canvas: &mut Canvas) {
    let Some(states) = canvas.states.as_deref() else { return };
    for_type!(canvas.data_type, T => {
        let planes = bytemuck::cast_slice_mut::<_, T>(canvas.values).chunks_exact_mut(states.len());
        for plane in planes {
            for span in canvas.window.spans(part) {
                for (value, &state) in plane[span.clone()].iter_mut().zip(&states[span]) {
                    *value = if state == VALID { *value } else { T::from_f64(f64::NAN) };
                }
            }
        }
    });
}

fn classes(
    opened: &Opened,
    stored: Stored,
    (table, format): (&ColourTable, &Format),
    canvas: &mut Canvas,
) -> Result<()> {
    let part = stored.window;
    let planes = Vec::from_iter(stored.values.chunks_exact(part.volume()));
    let alpha = planes.get(3).filter(|_| matches!(opened.marker, Some(Marker::Band(3))));
    let has_mask_band =
        matches!(&opened.marker, Some(Marker::BandGroup(it)) if it.bands.len() == 1);
    let class_of = |levels: [u8; 3], is_clear: bool, state: u8| {
        let colour = if is_clear { Colour::Transparent } else { Colour::Rgb(levels) };
        match table.class(colour) {
            // The table outranks a nodata colour, which is often that of the background.
            Some(class) if state == VALID || !has_mask_band => Ok((class as f64, VALID)),
            _ if table.is_empty() && (state != VALID || levels == [levels[0]; 3]) => {
                Ok((levels[0].into(), state))
            }
            _ if state != VALID => Ok((format.fill().to_f64(), state)),
            _ => Err(unknown(colour, table)),
        }
    };
    let size = canvas.data_type.size();
    let Some(states) = canvas.states.as_deref_mut() else { return Ok(()) };
    for (to, from) in canvas.window.spans(&part).zip(part.spans(&part)) {
        let states = &mut states[to.clone()];
        let out = &mut canvas.values[to.start * size..to.end * size];
        let mut start = 0;
        while start < states.len() {
            let pixel = |x: usize| {
                let at = from.start + x;
                let is_clear = alpha.is_some_and(|alpha| alpha[at] == 0);
                ([planes[0][at], planes[1][at], planes[2][at]], is_clear, states[x])
            };
            let first = pixel(start);
            let end = (start..states.len()).find(|&x| pixel(x) != first).unwrap_or(states.len());
            let (class, state) = class_of(first.0, first.1, first.2)?;
            canvas.data_type.fill(&mut out[start * size..end * size], class);
            states[start..end].fill(state);
            start = end;
        }
    }
    Ok(())
}

fn unknown(colour: Colour, table: &ColourTable) -> Error {
    match table.is_empty() {
        true => error!(
            Data,
            "has the colour {colour}, although its layer looked grey; give the class of each colour \
             in `colours`, or if each band is a mask of its own, set `holds` to `classes`"
        ),
        false => error!(
            Data,
            "has the colour {colour}, which is not in `colours`; add it, or if it is a blend that \
             JPEG compression or antialiasing made, use masks that were saved without those"
        ),
    }
}
