//! Chooses the same bands from scenes that have a file for each.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Entries, Entry};
use crate::dataset::config::{Layer, Preset, Sensor};
use crate::dataset::index::Listed;
use crate::error::{Result, bail, error, listing, suggestion};
use crate::parse::period::Period;

/// The files of one acquisition. Of several for one band, the first counts.
pub(super) struct Scene {
    pub sensor: Option<Sensor>,
    pub time: Option<Period>,
    pub hour: Option<u8>,
    pub files: Vec<BandFile>,
}

pub(super) struct BandFile {
    /// The band in upper case, as its product calls it: `B04` or `SR_B4`.
    pub code: String,
    /// Its key in a STAC item.
    pub key: Option<String>,
    pub listed: Listed,
}

impl Scene {
    /// The file that has this key, code or colour.
    fn find(&self, band: &str) -> Option<&BandFile> {
        let files = || self.files.iter();
        let by_colour = || {
            let (sensor, colour) = (self.sensor?, self.sensor?.usual_colour(band));
            files().find(|file| sensor.colour(&file.code) == Some(&colour))
        };
        (files().find(|file| file.key.as_deref() == Some(band)))
            .or_else(|| files().find(|file| file.code == band.to_uppercase()))
            .or_else(by_colour)
    }
}

/// `wanted` are the bands in order; none means the usual ones.
pub(super) fn choose(layer: &Layer, wanted: &[String], scenes: &[Scene]) -> Result<Entries> {
    let files = || scenes.iter().flat_map(|scene| &scene.files);
    let present: BTreeSet<&str> = files().map(|file| file.code.as_str()).collect();
    let usual = layer.preset.map(Preset::quality);
    let usual = usual.filter(|usual| usual.band.iter().any(|band| present.contains(&**band)));
    let quality = layer.quality.clone().or(usual).filter(|quality| quality.band.is_some());
    let quality_band = quality.as_ref().and_then(|quality| quality.band.as_ref());

    let mut sensors: BTreeMap<Sensor, BTreeSet<&str>> = BTreeMap::new();
    for scene in scenes {
        let codes = scene.files.iter().map(|file| file.code.as_str());
        if let Some(sensor) = scene.sensor {
            sensors.entry(sensor).or_default().extend(codes);
        }
    }
    let is_usual = |code: &str| {
        quality_band.is_none_or(|band| band.to_uppercase() != code)
            && layer.preset.is_none_or(|preset| preset.is_default(code))
    };
    let bands = match wanted {
        [] => usual_bands(&present, &sensors, is_usual),
        _ => wanted.to_vec(),
    };
    if bands.is_empty() {
        let present = listing(&Vec::from_iter(&present), 20);
        bail!(Config, "no band is left to read; set `bands` to some of {present}");
    }
    bands.iter().try_for_each(|band| check_colour(&band.to_uppercase(), &sensors))?;

    let pick = |scene: &Scene, band: &String| {
        let found = scene.find(band).map(|file| {
            let mut listed = file.listed.clone();
            if let ([stated], Some(sensor)) = (&mut listed.stated[..], scene.sensor) {
                stated.wavelength = stated.wavelength.or(sensor.wavelength(&file.code));
            }
            listed
        });
        found.ok_or_else(|| {
            let advice = match scenes.iter().any(|scene| scene.find(band).is_some()) {
                true if layer.stac.is_some() => "leave the item out with `where`".into(),
                true => "add the file, or leave the scene out with `filter`".into(),
                false => {
                    let colours = scene.sensor.into_iter().flat_map(Sensor::bands);
                    suggestion(band, present.iter().copied().chain(colours.map(|it| it.0)))
                }
            };
            let file = &scene.files[0].listed.address;
            error!(Data, "{file}: its scene has no file for band {band}; {advice}")
        })
    };
    let entry = |scene: &Scene| {
        Ok(Entry {
            files: bands.iter().map(|band| pick(scene, band)).collect::<Result<_>>()?,
            quality: quality_band.map(|band| pick(scene, band)).transpose()?,
            time: scene.time,
            hour: scene.hour,
            row: None,
        })
    };
    if layer.preset == Some(Preset::LandsatC2) {
        bands.iter().try_for_each(|band| check_level(band, scenes))?;
    }
    let entries = scenes.iter().map(entry).collect::<Result<_>>()?;
    let name = |band: &String| match band.to_uppercase() {
        code if present.contains(code.as_str()) && layer.sources.is_empty() => code,
        _ => band.clone(),
    };
    Ok(Entries { entries, band_names: bands.iter().map(name).collect(), quality })
}

/// All usual bands, or where sensors number them differently, the colours that all have.
fn usual_bands(
    present: &BTreeSet<&str>,
    sensors: &BTreeMap<Sensor, BTreeSet<&str>>,
    is_usual: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut codes = Vec::from_iter(present.iter().copied().filter(|code| is_usual(code)));
    codes.sort_by_key(|code| natural_order(code));
    let Some(first) = sensors.keys().next() else { return texts(codes) };
    if codes.iter().all(|code| sensors.keys().all(|it| it.colour(code) == first.colour(code))) {
        return texts(codes);
    }
    let mut colours = Vec::from_iter(first.bands().map(|(colour, _)| colour));
    colours.dedup();
    colours.retain(|&colour| {
        sensors.iter().all(|(sensor, codes)| {
            codes.iter().any(|code| is_usual(code) && sensor.colour(code) == Some(colour))
        })
    });
    texts(colours)
}

fn texts(names: Vec<&str>) -> Vec<String> {
    names.into_iter().map(String::from).collect()
}

/// Refuses a band's number if it is one colour on one sensor and another on the next.
fn check_colour(code: &str, sensors: &BTreeMap<Sensor, BTreeSet<&str>>) -> Result<()> {
    let mut colours = sensors.keys().filter_map(|sensor| Some((sensor, sensor.colour(code)?)));
    if let Some((sensor, colour)) = colours.next()
        && let Some((other, its)) = colours.find(|(_, its)| *its != colour)
    {
        bail!(
            Data,
            "band {code} is {colour} on the sensor {sensor}, but {its} on {other}; name colours \
             in `bands`, such as `{colour}`, or keep to one sensor"
        );
    }
    Ok(())
}

/// Refuses a colour that is reflectance in some Landsat scenes and raw numbers in others.
fn check_level(band: &str, scenes: &[Scene]) -> Result<()> {
    let of_level_1 = |wanted: bool| {
        let mut files = scenes.iter().filter_map(|scene| scene.find(band));
        files.find(|file| file.code.starts_with('B') == wanted).map(|file| &file.listed.address)
    };
    if let (Some(first), Some(second)) = (of_level_1(true), of_level_1(false)) {
        bail!(
            Data,
            "{first} is of level 1, but {second} is of level 2, in other units; keep one level \
             with `filter` or `where`"
        );
    }
    Ok(())
}

/// Puts B2 before B10, and B8A after B08.
fn natural_order(name: &str) -> (String, u64, String) {
    let (prefix, rest) =
        name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let (digits, suffix) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    (prefix.into(), digits.parse().unwrap_or(0), suffix.into())
}
