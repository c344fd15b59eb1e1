//! Refuses the settings of a layer that cannot be meant.

use std::collections::BTreeSet;

use super::opening::Opening;
use super::{Asset, Kind, Layer, Outside, Quality};
use crate::error::{Result, bail, listing};
use crate::geometry::{Crs, Length};

/// The widest buffer around lines and points, in metres or pixels.
const MAX_BUFFER: f64 = 1e6;

/// A manifest or a catalogue names its files itself.
pub(super) fn check_source(layer: &Layer) -> Result<()> {
    let for_paths = [
        ("filter", layer.filter.is_some()),
        ("pattern", layer.pattern.is_some()),
        ("preset", layer.preset.is_some()),
    ];
    match for_paths.iter().find(|(_, is_set)| *is_set && layer.paths.is_empty()) {
        Some((key, _)) => {
            bail!(Config, "`{key}` applies only to the files of `paths`; remove it, or give those")
        }
        None => Ok(()),
    }
}

/// A setting that could have no effect is a mistake.
pub(super) fn check_options(
    layer: &Layer,
    is_vector: bool,
    quality: Option<&Quality>,
) -> Result<()> {
    let for_vectors = [
        ("class_field", layer.class_field.is_some()),
        ("classes", !layer.classes.is_empty()),
        ("table", layer.table.is_some()),
        ("where", layer.condition.is_some()),
        ("buffer", layer.buffer.is_some()),
        ("all_touched", layer.all_touched),
        ("outside", layer.outside.is_some()),
        ("background", layer.background != 0),
        ("labelled", layer.labelled.is_some()),
    ];
    let for_rasters = [
        ("bands", !layer.bands.is_empty()),
        ("quality", layer.quality.is_some()),
        ("resampling", layer.resampling.is_some()),
        ("preset", layer.preset.is_some()),
        ("dates", layer.dates.is_some()),
        ("date_tags", layer.date_tags),
        ("scale", !layer.scale.is_empty()),
        ("offset", !layer.offset.is_empty()),
        ("axes", layer.axes.is_some()),
        ("voxel_size", !layer.voxel_size.is_empty()),
        ("origin", !layer.origin.is_empty()),
    ];
    let (misplaced, sort) =
        if is_vector { (&for_rasters[..], "vectors") } else { (&for_vectors[..], "rasters") };
    if let Some((key, _)) = misplaced.iter().find(|(_, is_set)| *is_set) {
        bail!(Config, "`{key}` does not apply to {sort}, which its files are; remove it");
    }
    let needs = [
        (!layer.scale.is_empty() && layer.kind != Some(Kind::Image), "scale", "an image layer"),
        (!layer.offset.is_empty() && layer.kind != Some(Kind::Image), "offset", "an image layer"),
        (layer.date_format.is_some() && layer.pattern.is_none(), "date_format", "a `pattern`"),
        (!layer.classes.is_empty() && layer.class_field.is_none(), "classes", "`class_field`"),
        (layer.labelled.is_some() && layer.outside.is_some(), "labelled", "`outside` left unset"),
        (
            layer.background != 0 && layer.outside == Some(Outside::Unlabelled),
            "background",
            "ground that is not unlabelled",
        ),
    ];
    if let Some((_, key, need)) = needs.iter().find(|(is_unmet, ..)| *is_unmet) {
        bail!(Config, "`{key}` has no effect without {need}; remove it");
    }
    if !layer.columns.is_empty() {
        bail!(Config, "`columns` applies to a target that comes from a manifest; remove it");
    }
    if layer.dates.is_some_and(|dates| !(1..=1000).contains(&dates)) {
        bail!(Config, "`dates` must be from 1 to 1000");
    }
    match quality {
        Some(Quality { band: Some(_), values, bits }) if values.is_empty() && bits.is_empty() => {
            bail!(Config, "its quality band marks nothing as invalid; give `values` or `bits`")
        }
        Some(Quality { band: None, values, bits }) if !(values.is_empty() && bits.is_empty()) => {
            bail!(Config, "its `quality` names no `band`; add it")
        }
        Some(quality) if quality.bits.iter().any(|bit| *bit > 63) => {
            bail!(Config, "quality bits must be from 0 to 63")
        }
        _ => Ok(()),
    }
}

pub(super) fn check_values(layer: &Layer) -> Result<()> {
    let Layer { scale, offset, voxel_size, origin, .. } = layer;
    let lists =
        [("scale", scale), ("offset", offset), ("voxel_size", voxel_size), ("origin", origin)];
    if let Some((key, _)) = lists.iter().find(|(_, list)| !list.iter().all(|it| it.is_finite())) {
        bail!(Config, "`{key}` must be finite numbers");
    }
    if let Some(Length::Metres(width) | Length::Pixels(width)) = layer.buffer
        && !(0.0..=MAX_BUFFER).contains(&width)
    {
        bail!(Config, "`buffer` must be from 0 to {MAX_BUFFER} metres or pixels");
    }
    if layer.classes.values().chain([&layer.background]).any(|&class| i32::try_from(class).is_err())
    {
        bail!(Config, "`classes` and `background` must be 32-bit whole numbers");
    }
    layer.assume_crs.iter().try_for_each(|crs| crs.parse::<Crs>().map(drop))
}

/// Checks the files that are open already; a catalogue's are not.
pub(super) fn check_headers(
    opening: &mut Opening,
    name: &str,
    quality: Option<&Quality>,
    assets: &[Asset],
) -> Result<()> {
    let highest = quality.iter().flat_map(|quality| &quality.bits).max();
    for source in assets.iter().filter_map(|asset| asset.quality.as_deref()) {
        if let Some((opened, &bit)) = source.opened.get().zip(highest)
            && let data_type = opened.values.raster.header.data_type
            && usize::from(bit) >= data_type.size() * 8
        {
            bail!(
                Config,
                "{}: its {data_type} values have no bit {bit}; bits count from 0",
                source.address()
            );
        }
    }
    let nodata = assets.iter().filter_map(|asset| asset.main().opened.get()?.nodata);
    let nodata = BTreeSet::from_iter(nodata.map(|nodata| format!("{nodata:?}")));
    if nodata.len() > 1 {
        let values = listing(&Vec::from_iter(nodata), 4);
        opening.warn(format!(
            "layer `{name}`: its files differ in nodata ({values}), and each keeps its own; use \
             `cast`, `ignore` or `valid` to tell missing pixels"
        ));
    }
    Ok(())
}
