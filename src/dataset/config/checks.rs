//! Refuses the settings that cannot be meant.

use super::{ColourTable, Config, DateCount, Kind, Layer, MaskHolds, Outside, Preset, Quality};
use crate::error::{Result, bail};
use crate::geometry::{Crs, Length};
use crate::parse::stored::changed;

/// Batches use these names beside the layers'.
const RESERVED: [&str; 2] = ["meta", "counted"];
/// The widest buffer around lines and points, in metres or pixels.
const MAX_BUFFER: f64 = 1e6;
const MAX_DATES: usize = 1000;
const FOR_VECTORS: &str =
    "class_field classes table encoding where buffer all_touched outside background labelled";
const FOR_RASTERS: &str = "assume_baseline bands alpha quality resampling preset dates period composite steps within time_offset resolution wavelengths own_dates undated date_tags scale offset holds colours ignore_control_points ignore_orientation axes voxel_size origin";

/// The first of `keys` whose setting is not the default.
fn first_set(layer: &Layer, keys: &'static str) -> Option<&'static str> {
    let set = changed(layer);
    keys.split(' ').find(|key| set.contains_key(*key))
}

/// A manifest or a catalogue names its files itself.
pub(in crate::dataset) fn check_source(layer: &Layer) -> Result<()> {
    let keys = if layer.stac.is_some() { "filter pattern" } else { "filter pattern preset" };
    if let Some(key) = first_set(layer, keys).filter(|_| !layer.has_paths()) {
        bail!(Config, "`{key}` applies only to the files of `paths`; remove it, or give those");
    }
    Ok(())
}

/// A setting that could have no effect is a mistake.
pub(in crate::dataset) fn check_options(
    layer: &Layer,
    is_vector: bool,
    quality: Option<&Quality>,
) -> Result<()> {
    let (misplaced, sort) =
        if is_vector { (FOR_RASTERS, "vectors") } else { (FOR_VECTORS, "rasters") };
    if let Some(key) = first_set(layer, misplaced) {
        bail!(Config, "`{key}` does not apply to {sort}, which its files are; remove it");
    }
    let is_mask = layer.kind == Some(Kind::Mask);
    let has_colours = !layer.colours.is_empty();
    let has_classes = layer.holds == Some(MaskHolds::Classes) || has_colours;
    let is_series = layer.dates.is_some() || layer.period.is_some();
    let needs = [
        (!layer.scale.is_empty() && has_classes, "scale", "a layer of measurements"),
        (!layer.offset.is_empty() && has_classes, "offset", "a layer of measurements"),
        (layer.holds.is_some() && !is_mask, "holds", "a mask layer"),
        (has_colours && !is_mask, "colours", "a mask layer"),
        (has_colours && layer.holds == Some(MaskHolds::Values), "colours", "a mask of classes"),
        (layer.own_dates && !is_series, "own_dates", "`dates` or `period`"),
        (layer.composite.is_some() && is_mask, "composite", "an image layer"),
        (
            layer.optional && layer.kind == Some(Kind::Boxes),
            "optional",
            "pixels to mark as invalid",
        ),
        (layer.undated && layer.date_tags, "date_tags", "`undated` left unset"),
        (
            layer.assume_baseline.is_some()
                && layer.preset != Some(Preset::Sentinel2L2a)
                && layer.stac.is_none(),
            "assume_baseline",
            "the preset `sentinel2-l2a`",
        ),
        (layer.date_format.is_some() && layer.pattern.is_none(), "date_format", "a `pattern`"),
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
    check_time(layer)?;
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

fn check_time(layer: &Layer) -> Result<()> {
    let Layer { dates, period, composite, steps, within, .. } = layer;
    let count = dates.and_then(DateCount::number);
    let problem = match () {
        () if count.is_some_and(|count| !(1..=MAX_DATES).contains(&count)) => {
            "`dates` must be from 1 to 1000, or `all`"
        }
        () if steps.len() > MAX_DATES || steps.iter().any(|it| it.unsigned_abs() > 1 << 24) => {
            "`steps` must be at most 1000 numbers, none beyond 2^24"
        }
        () if period.is_some_and(|it| it.sign() <= 0) => "`period` must be longer than 0",
        () if within.is_some_and(|it| it.sign() < 0) => {
            "`within` cannot be negative; set `time_offset` to look back"
        }
        () if !steps.is_empty() && (dates.is_some() || period.is_some()) => {
            "`steps` names its dates itself; remove `dates` and `period`, or `steps`"
        }
        () if composite.is_some() && dates.is_some() && period.is_none() => {
            "without a `period`, `composite` makes one image of all dates; add one, or remove `dates`"
        }
        () => return Ok(()),
    };
    bail!(Config, "{problem}")
}

pub(in crate::dataset) fn check_values(layer: &Layer) -> Result<()> {
    let Layer { scale, offset, voxel_size, origin, .. } = layer;
    let lists = [
        ("scale", scale),
        ("offset", offset),
        ("wavelengths", &layer.wavelengths),
        ("voxel_size", &voxel_size.numbers),
        ("origin", &origin.numbers),
    ];
    if let Some((key, _)) = lists.iter().find(|(_, list)| !list.iter().all(|it| it.is_finite())) {
        bail!(Config, "`{key}` must be finite numbers");
    }
    if layer.assume_baseline.is_some_and(|baseline| !(0.0..99.0).contains(&baseline)) {
        bail!(Config, "`assume_baseline` must be a processing baseline, such as 2.12 or 5.0");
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
    if layer.colours.values().any(|&class| i32::try_from(class).is_err()) {
        bail!(Config, "the classes in `colours` must be 32-bit whole numbers");
    }
    ColourTable::new(&layer.colours)?;
    layer.assume_crs.iter().try_for_each(|crs| crs.parse::<Crs>().map(drop))
}

pub(in crate::dataset) fn check_names(config: &Config) -> Result<()> {
    for name in config.layers.keys() {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        if name.is_empty() || !is_plain {
            bail!(Config, "`{name}` cannot name a layer; use letters, digits, `_` and `-`");
        }
        let owner = |suffix| config.layers.get_key_value(name.strip_suffix(suffix)?);
        let has_boxes = |(name, layer): (&String, &Layer)| {
            layer.kind.or(name.parse().ok()) == Some(Kind::Boxes)
        };
        if RESERVED.contains(&name.as_str())
            || owner("_valid").is_some()
            || owner("_classes").is_some_and(has_boxes)
        {
            bail!(Config, "`{name}` cannot name a layer, as batches use that name; choose another");
        }
    }
    Ok(())
}
