//! Brings the dates of the layers together.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::dataset::index::{Asset, OpenLayer};
use crate::error::{Result, bail};
use crate::parse::period::Period;

/// Gives dates to the files that have none, where the other layers leave one answer.
pub(super) fn complete(layers: &mut [OpenLayer], primary: usize) -> Result<()> {
    layers.iter().try_for_each(|layer| refuse_other_numbers(layer, &layers[primary]))?;
    date_steps(layers)?;
    layers.iter().try_for_each(|layer| refuse_lone_date(layer, &layers[primary]))?;
    let images = Vec::from_iter(layers[primary].assets().iter().map(|it| (it.namesake, it.time)));
    for layer in layers {
        date_namesakes(layer, &images);
        if !layer.assets().is_sorted_by_key(|asset| asset.time) {
            layer.assets_mut().sort_by_key(|asset| asset.time);
        }
    }
    Ok(())
}

/// The first two coordinates of an array's steps, if those are numbers and no dates.
fn numbers(asset: &Asset) -> Option<[f32; 2]> {
    asset.main().opened().values.raster.header.steps.as_ref()?.numbers
}

/// Steps without dates pair by their places, unless their coordinates say otherwise.
fn refuse_other_numbers(layer: &OpenLayer, images: &OpenLayer) -> Result<()> {
    let arrays = |layer| OpenLayer::assets(layer).iter().filter(|it| it.main().step == 0);
    let numbered = |layer| arrays(layer).filter_map(|asset| Some((asset, numbers(asset)?)));
    let key = |asset: &Asset, own: [f32; 2]| (asset.row, own.map(f32::to_bits));
    let known = HashSet::<_>::from_iter(numbered(images).map(|(it, own)| key(it, own)));
    let of_row = HashMap::<_, _>::from_iter(numbered(images).map(|it| (it.0.row, it)));
    for (asset, own) in numbered(layer).filter(|&(it, own)| !known.contains(&key(it, own))) {
        if let Some((image, theirs)) = of_row.get(&asset.row) {
            bail!(
                Data,
                "the steps of {} start with {own:?} and those of {} with {theirs:?}, which are no \
                 dates; give both time coordinates units such as `days since 2020-01-01`",
                asset.address(),
                image.address()
            );
        }
    }
    Ok(())
}

/// A time axis without dates takes those of a layer that has as many.
fn date_steps(layers: &mut [OpenLayer]) -> Result<()> {
    let first = |is_step| {
        let has = |asset: &Asset| asset.time.is_some_and(|time| time.is_step() == is_step);
        Vec::from_iter((0..layers.len()).filter(|&layer| layers[layer].assets().iter().any(has)))
    };
    let (numbered, dated) = (first(true), first(false));
    let Some(&other) = dated.first().filter(|_| !numbered.is_empty()) else { return Ok(()) };
    let dates = Vec::from_iter(layers[other].periods());
    for number in numbered {
        let steps = layers[number].periods().len();
        let mut own = layers[number].assets().iter().filter_map(numbers);
        let is_counted = own.all(|own| own == [0.0, 1.0] || own == [1.0, 2.0]);
        if dated.contains(&number) || !is_counted || (steps != dates.len() && steps != 1) {
            let example = |layer: usize, is_step| {
                let mut assets = layers[layer].assets().iter();
                let found = assets.find(|it| it.time.is_some_and(|time| time.is_step() == is_step));
                found.map(Asset::address).map(ToString::to_string).unwrap_or_default()
            };
            bail!(
                Data,
                "{} has steps without dates, which cannot be paired with the {} dates of layer \
                 `{}`, such as that of {}; give the array a time coordinate with units such as \
                 `days since 2020-01-01`",
                example(number, true),
                dates.len(),
                layers[other].name,
                example(other, false)
            );
        }
        for asset in layers[number].assets_mut() {
            asset.time =
                asset.time.filter(|_| steps == dates.len()).map(|it| dates[it.start as usize]);
        }
    }
    Ok(())
}

/// Maps that hold for all time, such as of land and sea, are often saved with one date.
fn refuse_lone_date(layer: &OpenLayer, images: &OpenLayer) -> Result<()> {
    let Some(first) = layer.assets().first() else { return Ok(()) };
    let is_stated =
        layer.options.date_tags || layer.options.pattern.is_some() || layer.options.stac.is_some();
    let is_stated = is_stated || layer.has_other_dates();
    let header = &first.main().opened().values.raster.header;
    let is_own = header.times.is_some() && header.step_count() == 1;
    let Some(date) = first.time.filter(|_| is_own && !is_stated) else { return Ok(()) };
    if layer.assets().iter().all(|asset| asset.time == Some(date))
        && let Some(other) =
            images.assets().iter().filter_map(|it| it.time).find(|it| !it.overlaps(&date))
    {
        bail!(
            Data,
            "layer `{}`: {} has the one date {date}, but there are images of others, such as \
             {other}; set `undated` if it holds for all, or `date_tags` to use that date alone",
            layer.name,
            first.address()
        );
    }
    Ok(())
}

/// Undated files take the dates of their images, if each image has one of its name.
fn date_namesakes(layer: &mut OpenLayer, images: &[(Option<u32>, Option<Period>)]) {
    let files = layer.namesakes_and_times();
    if files.len() != images.len() || files.iter().any(|(_, time)| time.is_some()) {
        return;
    }
    let dates: HashMap<_, _> = images.iter().copied().collect();
    let named = BTreeSet::from_iter(files.iter().filter_map(|(namesake, _)| **namesake));
    if named.len() == images.len() {
        files.into_iter().for_each(|(namesake, time)| *time = dates[namesake]);
    }
}
