//! A layer's acquisitions from the items of a STAC catalogue.

use regex::Regex;

use super::band_files::{self, BandFile, Scene};
use super::entry::{Entries, Entry};
use super::sentinel::{self, Product};
use crate::dataset::config::{Layer, Preset, Sensor};
use crate::dataset::index::Listed;
use crate::dataset::open::opening::Opening;
use crate::error::{Result, bail};
use crate::format::StatedBand;
use crate::parse::period::Period;
use crate::parse::setting;
use crate::parse::text::counted;
use crate::stac::{Asset, Item, Stac};

const DAY: i64 = 86_400;

impl Entries {
    pub(in crate::dataset::open) fn from_stac(
        opening: &mut Opening,
        layer: &Layer,
        stac: &Stac,
    ) -> Result<Self> {
        let picks_from_asset = layer.preset.is_none() && stac.assets.len() <= 1;
        if !(layer.bands.is_empty() || stac.assets.is_empty() || picks_from_asset) {
            bail!(
                Config,
                "`bands` picks from one asset, but `assets` already names the bands; list only the \
                 assets that you want"
            );
        }
        let quality = layer.quality.iter().filter_map(|quality| quality.band.clone());
        let (search, extra) = match layer.preset {
            Some(_) => (stac.clone().assets([Item::EVERY_RASTER]), Vec::new()),
            None => (stac.clone(), quality.collect()),
        };
        let mut items = search.items(&extra, &opening.config.base, &opening.remote)?;
        if items.is_empty() {
            bail!(
                NotFound,
                "the STAC source has no item that passes the search and the filter; widen them"
            );
        }
        opening.warnings.extend(unreliable_offsets(&items).filter(|_| layer.offset.is_empty()));
        items.iter_mut().for_each(|item| state_sentinel(layer, item));
        if let Some(preset) = layer.preset {
            let pattern = setting::regex("pattern", preset.pattern())?;
            let scenes = items.into_iter().map(|item| scene(preset, &pattern, item));
            let wanted = if stac.assets.is_empty() { &layer.bands } else { &stac.assets };
            return band_files::choose(layer, wanted, &scenes.collect::<Result<Vec<_>>>()?);
        }
        let chosen = stac.assets.len().max(1);
        let keys = items[0].assets[..chosen].iter().map(|asset| asset.key.clone());
        let band_names = if chosen > 1 { keys.collect() } else { Vec::new() };
        let entry = |item: Item| {
            let (time, hour) = (time(&item)?, hour(&item));
            let mut files: Vec<Listed> = item.assets.into_iter().map(listed).collect();
            let quality = files.split_off(chosen).pop();
            files[0].bands.clone_from(&layer.bands);
            Ok(Entry { files, quality, time, hour, row: None })
        };
        let entries = items.into_iter().map(entry).collect::<Result<_>>()?;
        Ok(Self { entries, band_names, quality: layer.quality.clone() })
    }
}

fn listed(asset: Asset) -> Listed {
    Listed { location: asset.location, stated: asset.bands, ..Listed::new(asset.address, None) }
}

/// The days that an item covers. One that ends at midnight does not cover the day that then begins.
fn time(item: &Item) -> Result<Option<Period>> {
    let Some(first) = item.start.as_deref().or(item.end.as_deref()) else { return Ok(None) };
    let last = item.end.as_deref().unwrap_or(first);
    // A span from local midnight means whole days as they are written, whatever its zone.
    let is_local = first != last && first.get(11..19) == Some("00:00:00");
    let parse = |text: &str| {
        let text = text.get(..19).filter(|_| is_local).unwrap_or(text);
        Period::parse(text).map_err(|error| error.at(format_args!("item `{}`", item.id)))
    };
    let (start, end) = (parse(first)?, parse(last)?);
    if end.end <= start.start {
        bail!(Data, "item `{}`: ends ({last}) before it starts ({first}); correct it", item.id);
    }
    let is_midnight = end.end == end.start + 1 && end.start % DAY == 0;
    let end = if is_midnight { Period::between(end.start - 1, end.start) } else { end };
    Ok(Some(start.days_until(end)))
}

fn hour(item: &Item) -> Option<u8> {
    let start = Period::parse(item.start.as_deref()?).ok()?.start;
    Some((start.rem_euclid(DAY) / 3600) as u8)
}

/// An item's files, each under the code that its product has for it.
fn scene(preset: Preset, pattern: &Regex, mut item: Item) -> Result<Scene> {
    let (time, hour) = (time(&item)?, hour(&item));
    item.assets.sort_by_cached_key(|asset| (is_jpeg_2000(asset), asset.key.clone()));
    let sensor = match preset {
        Preset::LandsatC2 => {
            let by_file = |asset: &Asset| Sensor::of_landsat(&asset.address.name());
            Sensor::of_landsat(&item.product).or_else(|| item.assets.iter().find_map(by_file))
        }
        Preset::Sentinel2L2a => Some(Sensor::Msi),
    };
    let is_level_1 = item.id.contains("_L1");
    let file = |asset: Asset| {
        let named = pattern.captures(&asset.address.name()).map(|it| it["band"].to_uppercase());
        let by_colour = || match (sensor?, code(sensor?, &asset)?) {
            (Sensor::Msi, (_, code)) => Some(code.into()),
            (_, (_, code)) if is_level_1 => Some(code.into()),
            (_, ("lwir", code)) => Some(format!("ST_{code}")),
            (_, (_, code)) => Some(format!("SR_{code}")),
        };
        let code = named.or_else(by_colour).unwrap_or_else(|| plain_key(&asset).to_uppercase());
        let (key, mut listed) = (Some(asset.key.clone()), listed(asset));
        if let [band] = &mut listed.stated[..] {
            let known = preset.band(&code);
            band.nodata = band.nodata.or(known.nodata);
            band.scaling = band.scaling.or(known.scaling);
            if band.unit.is_empty() {
                band.unit = known.unit;
            }
        }
        BandFile { code, key, listed }
    };
    Ok(Scene { sensor, time, hour, files: item.assets.into_iter().map(file).collect() })
}

fn is_jpeg_2000(asset: &Asset) -> bool {
    asset.address.has_extension("jp2")
}

/// Its key, without the format or the resolution that tells it from other copies of its band.
fn plain_key(asset: &Asset) -> &str {
    let endings = ["-jp2", "_10m", "_20m", "_60m"].into_iter();
    endings.fold(&asset.key, |key, ending| key.strip_suffix(ending).unwrap_or(key))
}

/// The colour and code of the sensor's band that an asset holds.
fn code(sensor: Sensor, asset: &Asset) -> Option<(&'static str, &'static str)> {
    let [band] = &asset.bands[..] else { return None };
    [plain_key(asset), &band.name, &band.colour].into_iter().find_map(|name| {
        let (colour, name) = (sensor.usual_colour(name), name.to_uppercase());
        let is_named = |code: &str| code == name || code.replace("B0", "B") == name;
        sensor.bands().find(|band| band.0 == colour || is_named(band.1))
    })
}

fn baseline(item: &Item) -> Option<f64> {
    item.baseline.or_else(|| sentinel::baseline_in(&item.product))
}

/// Gives the bands of a Sentinel-2 item the scale and offset that their stored values have.
fn state_sentinel(layer: &Layer, item: &mut Item) {
    let (baseline, has_preset) = (baseline(item), layer.preset == Some(Preset::Sentinel2L2a));
    if !has_preset && baseline.is_none() && item.is_offset_applied.is_none() {
        return;
    }
    let date = time(item).ok().flatten();
    for (place, asset) in item.assets.iter_mut().enumerate() {
        let Some((_, code)) = code(Sensor::Msi, asset) else { continue };
        // Earth Search takes the offset off its COGs, though it still lists it, but not off the
        // original files.
        let is_applied = item.is_offset_applied == Some(true) && !is_jpeg_2000(asset);
        let baseline = baseline.or_else(|| sentinel::baseline_in(&asset.address.to_string()));
        let band = &mut asset.bands[0];
        // Without a preset, a user who sets an offset has scaled the stored values on their own.
        if band.scaling.is_none() && (has_preset || layer.offset.is_empty()) {
            let StatedBand { scaling, doubt, .. } =
                Product::of_baseline(baseline).band(code, date, layer.assume_baseline);
            let own = layer.scale.get(place).or(layer.scale.first()).filter(|_| !has_preset);
            band.scaling = scaling.map(|[scale, offset]| match own {
                Some(&own) => [scale, offset / scale * own],
                None => [scale, offset],
            });
            (band.doubt, band.scales_only_integers) = (doubt, !has_preset);
            band.nodata = band.nodata.or(Some(0.0.into()));
        }
        if is_applied {
            (band.scaling, band.doubt) = (band.scaling.map(|[scale, _]| [scale, 0.0]), None);
        }
    }
}

/// Earth Search's older collection has items that deny an offset that was in fact taken off.
fn unreliable_offsets(items: &[Item]) -> Option<String> {
    let is_doubted = |item: &&Item| {
        item.is_offset_applied == Some(false)
            && baseline(item).is_some_and(|baseline| baseline >= 4.0)
            && item.assets.iter().any(|it| it.address.to_string().contains("sentinel-s2-l2a-cogs"))
    };
    let first = items.iter().find(is_doubted)?;
    Some(format!(
        "earthsearch:boa_offset_applied is false in {}, such as `{}`, so their offset is taken \
         off; some such items are mislabelled, so prefer the collection sentinel-2-c1-l2a",
        counted(items.iter().filter(is_doubted).count(), "item"),
        first.id
    ))
}
