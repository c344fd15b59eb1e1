//! The type and the bands that each layer delivers.

use super::headers::Headers;
use crate::dataset::config::{Kind, Outside};
use crate::dataset::index::{Asset, Content, Dataset, Format, Labels, OpenLayer};
use crate::error::{Result, bail};
use crate::format::DataType;

impl Dataset {
    /// The format of each layer. The first call opens the files that a catalogue placed.
    pub(crate) fn formats(&self) -> Result<&[Format]> {
        if let Some(formats) = self.index.formats.get() {
            return Ok(formats);
        }
        let config = self.config();
        if config.layers.values().any(|layer| layer.stac.is_some()) {
            let mut headers = Headers::load(config)?;
            self.layers().iter().try_for_each(|layer| {
                layer.settings(config).open_rest(&mut headers, layer.assets())
            })?;
            headers.save()?;
        }
        let format = |layer: &OpenLayer| {
            let format = match &layer.content {
                Content::Rasters(assets) => of_rasters(layer, assets, self.is_volume()),
                Content::Labels(labels) => of_labels(layer, labels),
                Content::Values(columns) => {
                    let are_whole = columns.iter().flatten().all(|value| value.fract() == 0.0);
                    let data_type = if are_whole { DataType::I64 } else { DataType::F32 };
                    Ok(Format { data_type, bands: columns.len(), nodata: None })
                }
            };
            format.map_err(|error| error.at(format_args!("layer `{}`", layer.name)))
        };
        let formats = self.layers().iter().map(format).collect::<Result<_>>()?;
        Ok(self.index.formats.get_or_init(|| formats))
    }
}

fn of_rasters(layer: &OpenLayer, assets: &[Asset], is_volume: bool) -> Result<Format> {
    let opened = || assets.iter().flat_map(|asset| &asset.sources).map(|source| source.opened());
    let types = opened().map(|opened| opened.values.raster.header.data_type);
    let data_type = types.reduce(DataType::joined).unwrap_or(DataType::U8);
    let bands = assets.iter().map(Asset::bands).max().unwrap_or(1);
    // Coils and channels of volumes may be padded; the bands of rasters mean something each.
    if !is_volume
        && let Some(few) = assets.iter().find(|asset| asset.bands() < bands)
        && let Some(many) = assets.iter().find(|asset| asset.bands() == bands)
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
    if let Some(nodata) =
        layer.options.chosen_nodata()?.flatten().filter(|&it| !data_type.holds(it))
    {
        bail!(Config, "nodata is {nodata}, which its {data_type} values cannot be; correct it");
    }
    Ok(Format { data_type, bands, nodata: opened().rev().find_map(|opened| opened.nodata) })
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
    let has_unlabelled =
        layer.options.outside == Some(Outside::Unlabelled) || labels.labelled.is_some();
    let is_taken = labels.values().any(|value| value == nodata)
        || (labels.labelled.is_some() && layer.options.background as f64 == nodata);
    if !data_type.holds(nodata) || (has_unlabelled && is_taken) {
        bail!(
            Config,
            "unlabelled ground would be {nodata}, which is a class or no {data_type}; set \
             `nodata` to another number"
        );
    }
    Ok(Format { data_type, bands: 1, nodata: Some(nodata.into()) })
}
