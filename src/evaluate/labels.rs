//! The labels that are scored: those that are valid, and have an image under them.

use super::Evaluate;
use crate::dataset::{Content, Dataset, Kind, OpenLayer, Placement};
use crate::error::{Result, bail, listing};
use crate::format::{DataType, Value, for_type};
use crate::geometry::{Window, Z};
use crate::read::{Reader, VALID};
use crate::vector::Style;

pub(super) struct Labels<'a> {
    dataset: &'a Dataset,
    settings: &'a Evaluate,
    pub layer: &'a OpenLayer,
    number: usize,
    pub data_type: DataType,
    pub holds_values: bool,
    scaling: [f64; 2],
    /// The images that may have invalid pixels. The others need not be read.
    images: Vec<usize>,
}

impl<'a> Labels<'a> {
    pub(super) fn new(dataset: &'a Dataset, settings: &'a Evaluate) -> Result<Self> {
        let layers = dataset.layers();
        let number = match &settings.labels {
            Some(name) => dataset.layer_number(name)?,
            None => only_labels(dataset)?,
        };
        let layer = &layers[number];
        let name = &layer.name;
        let formats = dataset.formats()?;
        let format = formats[number];
        if matches!(layer.kind, Kind::Boxes | Kind::Instances)
            || matches!(layer.content, Content::Values(_))
            || layer.has_date_axis
            || layer.is_stack()
            || format.data_type.is_complex()
        {
            bail!(
                Config,
                "layer `{name}` has no single class or value for a pixel; name a mask, a target of \
                 vectors or an image of one band in `labels`"
            );
        }
        if format.bands > 1 {
            bail!(
                Config,
                "layer `{name}` has {} bands, but labels have one; choose it with the layer's `bands`",
                format.bands
            );
        }
        let images =
            (0..layers.len()).filter(|&own| own != number && layers[own].kind == Kind::Image);
        let images = images.filter(|&image| formats[image].may_be_invalid).collect();
        let scaling = dataset.scaling(number)?[0];
        Ok(Self {
            dataset,
            settings,
            layer,
            number,
            data_type: format.data_type,
            holds_values: format.holds_values,
            scaling,
            images,
        })
    }

    pub(super) fn reads(&self, layer: usize) -> bool {
        layer == self.number || self.images.contains(&layer)
    }

    /// Fills `out` with the label of each pixel, or NaN where it is not scored.
    pub(super) fn read(
        &self,
        reader: &mut Reader,
        placement: &Placement,
        window: &Window,
        out: &mut [f64],
    ) -> Result<()> {
        let dataset = self.dataset;
        match self.layer.kind {
            Kind::Target => self.burn(placement, window, out)?,
            _ => {
                let pixels = reader.window(dataset.view(placement), self.number, window)?;
                widen(self.data_type, pixels, self.scaling, out);
            }
        }
        if !self.settings.remap.is_empty() {
            for label in out.iter_mut().filter(|label| is_whole(**label)) {
                *label = self.settings.remapped(*label as i64) as f64;
            }
        }
        if let Some(ignored) = self.settings.ignore {
            out.iter_mut().filter(|label| **label == ignored as f64).for_each(|it| *it = f64::NAN);
        }
        for &image in &self.images {
            if out.iter().all(|label| label.is_nan()) {
                break;
            }
            let (_, states) = reader.window(dataset.view(placement), image, window)?;
            for (label, &state) in out.iter_mut().zip(states) {
                *label = if state == VALID { *label } else { f64::NAN };
            }
        }
        Ok(())
    }

    /// Targets say nothing of the ground between their features.
    fn burn(&self, placement: &Placement, window: &Window, out: &mut [f64]) -> Result<()> {
        out.fill(f64::NAN);
        let grid = self.dataset.grid(placement);
        let style = Style { all_touched: self.layer.options.all_touched, ..Style::default() };
        for file in self.dataset.view(placement).label_files(self.number, window)? {
            file.features.burn(grid, window, &style, &mut |feature, row, columns| {
                let start = [window.start[Z], row, columns.start];
                let part = Window { start, end: [window.end[Z], row + 1, columns.end] };
                window.spans(&part).for_each(|span| out[span].fill(file.value(feature)));
            })?;
        }
        Ok(())
    }
}

fn only_labels(dataset: &Dataset) -> Result<usize> {
    let layers = dataset.layers().iter().enumerate();
    let found: Vec<_> = layers
        .filter(|(_, layer)| layer.kind == Kind::Mask || layer.kind == Kind::Target)
        .filter(|(_, layer)| !matches!(layer.content, Content::Values(_)))
        .collect();
    match found[..] {
        [(number, _)] => Ok(number),
        [] => bail!(
            Config,
            "there is no mask to score against; add one, or name the layer that holds the true \
             values in `labels`"
        ),
        _ => {
            let names = Vec::from_iter(found.iter().map(|(_, layer)| format!("`{}`", layer.name)));
            let names = listing(&names, 20);
            bail!(Config, "the layers {names} all hold labels; name one in `labels`")
        }
    }
}

pub(super) fn is_whole(number: f64) -> bool {
    number as i64 as f64 == number
}

/// One band as floats after its scale and offset, with NaN where it is invalid or not finite.
pub(super) fn widen(
    data_type: DataType,
    (values, states): (&[u8], &[u8]),
    [scale, offset]: [f64; 2],
    out: &mut [f64],
) {
    for_type!(data_type, T => {
        let pixels = bytemuck::cast_slice::<_, T>(values).iter().zip(states);
        for (out, (value, &state)) in out.iter_mut().zip(pixels) {
            let number = value.to_f64() * scale + offset;
            *out = if state == VALID && number.is_finite() { number } else { f64::NAN };
        }
    });
}
