//! The type and the bands that each layer delivers.

use super::masks;
use crate::dataset::config::{Composite, Kind, Outside};
use crate::dataset::index::{
    Asset, Content, Dataset, Format, LabelFile, Labels, OpenLayer, Translation,
};
use crate::error::{Result, bail};
use crate::format::{DataType, UNSCALED};

impl Dataset {
    /// The format of each layer.
    pub(crate) fn formats(&self) -> Result<&[Format]> {
        if let Some(formats) = self.index.formats.get() {
            return Ok(formats);
        }
        let format = |layer: &OpenLayer| {
            let format = match &layer.content {
                Content::Rasters(assets) => of_rasters(self, layer, assets),
                Content::Labels(labels) => of_labels(layer, labels),
                Content::Values(columns) => {
                    let are_whole = columns.iter().flatten().all(|value| value.fract() == 0.0);
                    let data_type = if are_whole { DataType::I64 } else { DataType::F32 };
                    Ok(Format {
                        data_type,
                        bands: columns.len(),
                        nodata: None,
                        translation: Translation::None,
                        holds_values: !are_whole,
                        may_be_invalid: !are_whole,
                    })
                }
            };
            format.map_err(|error| error.at(format_args!("layer `{}`", layer.name)))
        };
        let formats = self.layers().iter().map(format).collect::<Result<_>>()?;
        Ok(self.index.formats.get_or_init(|| formats))
    }

    /// That of a layer's samples. A median or a mean has fractions, whatever its files store.
    pub(crate) fn delivered_format(&self, layer: usize) -> Result<Format> {
        let format = self.formats()?[layer];
        Ok(match self.layers()[layer].composite() {
            Some(Composite::Median | Composite::Mean) => Format {
                data_type: format.data_type.joined(DataType::F32),
                nodata: Some(f64::NAN.into()),
                ..format
            },
            _ => format,
        })
    }

    /// For each band, the scale and offset that turn what is read of a layer into quantities.
    pub(crate) fn scaling(&self, layer: usize) -> Result<Vec<[f64; 2]>> {
        let format = self.formats()?[layer];
        let layer = &self.layers()[layer];
        let stored = if format.translation == Translation::None { layer.assets() } else { &[] };
        Ok(match stored.iter().find(|asset| asset.bands() == format.bands) {
            Some(asset) => layer.scaling_of(asset).collect(),
            None => vec![UNSCALED; format.bands],
        })
    }

    /// Fails if a band of an image has 8 bits in one file and more in another, and nothing says
    /// how their numbers compare.
    pub(crate) fn expect_one_depth(&self, layer: usize) -> Result<()> {
        let layer = &self.layers()[layer];
        let Some(first) = layer.assets().first() else { return Ok(()) };
        if layer.kind != Kind::Image || !layer.options.scale.is_empty() {
            return Ok(());
        }
        let unscaled = |asset| {
            let bands = types_of(asset).zip(layer.scaling_of(asset));
            bands.map(|(data_type, scaling)| (scaling == UNSCALED).then_some(data_type))
        };
        let mut known = Vec::from_iter(unscaled(first).map(|own| Some((own?, first))));
        for asset in layer.assets() {
            for (known, own) in known.iter_mut().zip(unscaled(asset)) {
                let Some(own) = own else { continue };
                let (theirs, other) = *known.get_or_insert((own, asset));
                if (own.size() == 1) != (theirs.size() == 1) {
                    bail!(
                        Data,
                        "layer `{}`: {} holds {theirs} and {} holds {own}, so brightness may jump \
                         between them; give each file its scale, as `gdal_edit.py -scale` does, or \
                         set the layer's `scale` to 1 if their numbers mean the same",
                        layer.name,
                        other.address(),
                        asset.address()
                    );
                }
            }
        }
        Ok(())
    }
}

/// The stored type of each band.
fn types_of(asset: &Asset) -> impl Iterator<Item = DataType> {
    let groups = asset.sources.iter().map(|source| &source.opened().values);
    groups.flat_map(|group| group.bands.iter().map(|_| group.raster.header.data_type))
}

fn of_rasters(dataset: &Dataset, layer: &OpenLayer, assets: &[Asset]) -> Result<Format> {
    let opened = || assets.iter().flat_map(|asset| &asset.sources).map(|source| source.opened());
    let types = opened().map(|opened| opened.values.raster.header.data_type);
    let joined = |all: DataType, own| if all == own { all } else { all.joined(own) };
    let data_type = types.reduce(joined).unwrap_or(DataType::U8);
    let bands = assets.iter().map(Asset::bands).max().unwrap_or(1);
    let widest = assets.iter().find(|asset| asset.bands() == bands);
    let scaling = Vec::from_iter(widest.into_iter().flat_map(|asset| layer.scaling_of(asset)));
    let is_packed_alike = |asset| layer.scaling_of(asset).zip(&scaling).all(|(a, b)| a == *b);
    let mut format = Format {
        data_type,
        bands,
        nodata: opened().rev().find_map(|opened| opened.band_nodata(0)),
        translation: Translation::None,
        holds_values: layer.kind == Kind::Image || scaling.iter().any(|own| *own != UNSCALED),
        may_be_invalid: layer.quality.is_some() || opened().any(|opened| opened.may_be_invalid()),
    };
    if !data_type.is_complex() && !assets.iter().all(is_packed_alike) {
        format = Format {
            data_type: data_type.joined(DataType::F32),
            nodata: Some(f64::NAN.into()),
            translation: Translation::Unpacked,
            holds_values: true,
            ..format
        };
    }
    if layer.kind == Kind::Mask {
        format = masks::format(dataset, layer, format)?;
    }
    // Coils and channels of volumes may be padded; the bands of rasters mean something each.
    if !dataset.is_volume()
        && format.translation != Translation::Colours
        && let Some(few) = assets.iter().find(|asset| asset.bands() < bands)
        && let Some(many) = widest
    {
        bail!(
            Data,
            "{} has {} bands, but {} has {bands}; choose the same with `bands`",
            few.address(),
            few.bands(),
            many.address()
        );
    }
    for (name, numbers) in [("scale", &layer.options.scale), ("offset", &layer.options.offset)] {
        if numbers.len() > 1 && numbers.len() != bands {
            bail!(
                Config,
                "`{name}` has {} numbers for {bands} bands; give one, or one for each",
                numbers.len()
            );
        }
    }
    let wavelengths = layer.options.wavelengths.len();
    if ![0, bands].contains(&wavelengths) {
        bail!(
            Config,
            "`wavelengths` has {wavelengths} numbers for {bands} bands; give one for each"
        );
    }
    if data_type.is_complex() && layer.composite().is_some_and(|it| it != Composite::LeastCloudy) {
        bail!(
            Config,
            "complex values have no order, so only a `least-cloudy` composite suits them"
        );
    }
    if let Some(nodata) =
        layer.options.chosen_nodata()?.flatten().filter(|&it| !data_type.holds(it))
    {
        bail!(Config, "nodata is {nodata}, which its {data_type} values cannot be; correct it");
    }
    Ok(format)
}

fn of_labels(layer: &OpenLayer, labels: &Labels) -> Result<Format> {
    let chosen = layer.options.chosen_nodata()?.flatten().map(|nodata| nodata.to_f64());
    let values = || labels.values().chain([layer.options.background as f64]);
    let (data_type, usual) = match layer.kind {
        Kind::Target if !labels.are_whole() => (DataType::F32, f64::NAN),
        Kind::Target | Kind::Boxes => (DataType::I64, -1.0),
        Kind::Mask
            if values().all(|value| (0.0..255.0).contains(&value))
                && chosen.is_none_or(|chosen| DataType::U8.holds(chosen)) =>
        {
            (DataType::U8, 255.0)
        }
        _ => (DataType::I32, -1.0),
    };
    let nodata = chosen.unwrap_or(usual);
    let has_unlabelled = layer.options.outside == Some(Outside::Unlabelled)
        || labels.labelled.is_some()
        || layer.may_be_absent();
    let is_taken = labels.values().any(|value| value == nodata)
        || (labels.labelled.is_some() && layer.options.background as f64 == nodata);
    if !data_type.holds(nodata) || (has_unlabelled && is_taken) {
        bail!(
            Config,
            "unlabelled ground would be {nodata}, which is a class or no {data_type}; set \
             `nodata` to another number"
        );
    }
    let lacks_class = |file: &LabelFile| file.values.iter().any(|value| value.is_nan());
    Ok(Format {
        data_type,
        bands: 1,
        nodata: Some(nodata.into()),
        translation: Translation::None,
        holds_values: !data_type.is_integer(),
        may_be_invalid: has_unlabelled || labels.files.iter().any(lacks_class),
    })
}
