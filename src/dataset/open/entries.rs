//! Groups a layer's files into acquisitions, by what their names, a manifest or a catalogue say.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use regex::Regex;

use super::files::subject;
use super::opening::Opening;
use crate::dataset::config::{Layer, Preset, Quality};
use crate::dataset::index::{Listed, Manifest};
use crate::error::{Result, bail, error, listing, suggestion};
use crate::parse::period::Period;
use crate::parse::setting;
use crate::parse::text::counted;
use crate::stac::{self, Stac};
use crate::storage::{Address, FileVersion, Found};

const GROUPS: [&str; 3] = ["band", "date", "scene"];

/// The files of one acquisition, in the order of their bands.
pub(super) struct Entry {
    pub files: Vec<Listed>,
    pub quality: Option<Listed>,
    pub time: Option<Period>,
    pub row: Option<u32>,
}

/// A layer's acquisitions, with the names of its bands if its files give them.
pub(super) struct Entries {
    pub entries: Vec<Entry>,
    pub band_names: Vec<String>,
    pub quality: Option<Quality>,
}

impl Entry {
    pub(super) fn all_files(&self) -> impl Iterator<Item = &Listed> {
        self.files.iter().chain(&self.quality)
    }

    /// An acquisition that is all in one file.
    fn single(layer: &Layer, address: Address, version: Option<FileVersion>) -> Self {
        let file = |bands| Listed { bands, ..Listed::new(address.clone(), version.clone()) };
        let quality = layer.quality.as_ref().and_then(|quality| quality.band.clone());
        Self {
            files: vec![file(layer.bands.clone())],
            quality: quality.map(|band| file(vec![band])),
            time: None,
            row: None,
        }
    }
}

impl Entries {
    fn of_single_files(layer: &Layer, entries: Vec<Entry>) -> Self {
        Self { entries, band_names: Vec::new(), quality: layer.quality.clone() }
    }

    pub(super) fn from_manifest(
        opening: &Opening,
        manifest: &Manifest,
        name: &str,
        layer: &Layer,
    ) -> Result<Self> {
        let mut spellings = HashMap::new();
        let entry = |(path, row): (String, u32)| {
            // A manifest from Windows has backslashes between folders.
            let is_literal = !path.contains('\\') || manifest.folder.join(&path).exists();
            let path = if is_literal { path } else { path.replace('\\', "/") };
            let address = Address::parse(&path, &manifest.folder, &opening.remote)
                .map_err(|error| error.at(manifest.place(row)))?;
            // Rows that name one file share its ground, however they spell its path.
            let address = match address.path().and_then(resolved) {
                Some(file) => spellings.entry(file).or_insert(address).clone(),
                None => address,
            };
            Ok(Entry { row: Some(row), ..Entry::single(layer, address, None) })
        };
        let entries =
            manifest.texts(name)?.into_iter().zip(0..).map(entry).collect::<Result<_>>()?;
        Ok(Self::of_single_files(layer, entries))
    }

    pub(super) fn from_stac(opening: &Opening, layer: &Layer, stac: &Stac) -> Result<Self> {
        let extra: Vec<String> =
            layer.quality.iter().filter_map(|quality| quality.band.clone()).collect();
        let items = stac.items(&extra, &opening.config.base, &opening.remote)?;
        let Some(first) = items.first() else {
            bail!(
                NotFound,
                "the STAC source has no item that passes the search and the filter; widen them"
            );
        };
        let chosen = first.assets.len() - extra.len();
        if chosen > 1 && !layer.bands.is_empty() {
            bail!(
                Config,
                "`bands` picks from one asset, but there are {chosen}; list only the assets that \
                 you want"
            );
        }
        let keys = first.assets[..chosen].iter().map(|asset| asset.key.clone());
        let band_names = if chosen > 1 { keys.collect() } else { Vec::new() };
        let entry = |item: stac::Item| {
            let parse = |date: &Option<String>| {
                let period = date.as_deref().map(Period::parse).transpose();
                period.map_err(|error| error.at(format_args!("item {}", item.id)))
            };
            let [start, end] = [parse(&item.start)?, parse(&item.end)?];
            let listed = |asset: stac::Asset| Listed {
                location: asset.location,
                stated: vec![crate::format::StatedBand {
                    nodata: asset.nodata.map(Into::into),
                    scaling: asset.scaling,
                    ..Default::default()
                }],
                ..Listed::new(asset.address, None)
            };
            let mut files: Vec<Listed> = item.assets.into_iter().map(listed).collect();
            let quality = files.split_off(chosen).pop();
            files[0].bands.clone_from(&layer.bands);
            Ok(Entry {
                files,
                quality,
                time: start.map(|start| start.days_until(end.unwrap_or(start))),
                row: None,
            })
        };
        let entries = items.into_iter().map(entry).collect::<Result<_>>()?;
        Ok(Self { entries, band_names, quality: layer.quality.clone() })
    }

    pub(super) fn from_names(
        opening: &mut Opening,
        name: &str,
        layer: &Layer,
        files: Vec<Found>,
    ) -> Result<Self> {
        let Some(pattern) = layer.pattern.as_deref().or(layer.preset.map(Preset::pattern)) else {
            let entries =
                files.into_iter().map(|file| Entry::single(layer, file.address, file.version));
            return Ok(Self::of_single_files(layer, entries.collect()));
        };
        let pattern = setting::regex("pattern", pattern)?;
        if let Some(group) = pattern.capture_names().flatten().find(|group| !GROUPS.contains(group))
        {
            bail!(
                Config,
                "the pattern has an unknown group `{group}`; {}",
                suggestion(group, GROUPS)
            );
        }
        let mut matched = Vec::new();
        let mut missed = Vec::new();
        for file in files {
            match Name::read(&pattern, layer, &file.address)
                .map_err(|error| error.at(&file.address))?
            {
                Some(name) => matched.push((name, file)),
                None => missed.push(file.address),
            }
        }
        let names = listing(&missed, 3);
        match layer.preset.filter(|_| layer.pattern.is_none()) {
            _ if !matched.is_empty() => {}
            Some(preset) => bail!(
                NotFound,
                "no file is named as the preset `{preset}` expects, such as {names}; keep the \
                 product's own names, or give `pattern`"
            ),
            None => bail!(
                NotFound,
                "the pattern `{pattern}` matches no file, such as {names}; correct it"
            ),
        }
        if !missed.is_empty() && layer.pattern.is_some() {
            let count = counted(missed.len(), "file");
            opening.warn(format!("layer `{name}`: the pattern misses {count}, left out: {names}"));
        }
        if pattern.capture_names().any(|group| group == Some("band")) {
            return Self::from_band_files(layer, matched);
        }
        let entry = |(name, file): (Name, Found)| Entry {
            time: name.time,
            ..Entry::single(layer, file.address, file.version)
        };
        Ok(Self::of_single_files(layer, matched.into_iter().map(entry).collect()))
    }

    fn from_band_files(layer: &Layer, files: Vec<(Name, Found)>) -> Result<Self> {
        let present: BTreeSet<String> = files.iter().map(|(name, _)| name.band.clone()).collect();
        let usual = layer
            .preset
            .map(Preset::quality)
            .filter(|usual| usual.band.iter().any(|band| present.contains(band)));
        let quality = layer.quality.clone().or(usual).filter(|quality| quality.band.is_some());
        let quality_band =
            quality.as_ref().and_then(|quality| Some(quality.band.as_ref()?.to_uppercase()));
        let mut band_names: Vec<String> =
            layer.bands.iter().map(|band| band.to_uppercase()).collect();
        if band_names.is_empty() {
            let is_wanted = |band: &&String| {
                Some(*band) != quality_band.as_ref()
                    && layer.preset.is_none_or(|preset| preset.is_default(band))
            };
            band_names.extend(present.iter().filter(is_wanted).cloned());
            band_names.sort_by_key(|band| natural_order(band));
        }
        if band_names.is_empty() {
            bail!(
                Config,
                "no band is left to read; set `bands` to some of {}",
                listing(&Vec::from_iter(&present), 20)
            );
        }

        let mut groups: IndexMap<_, IndexMap<String, Found>> = IndexMap::new();
        for (name, file) in files {
            let group = groups.entry((name.scene, name.time)).or_default();
            match group.get(&name.band) {
                None => drop(group.insert(name.band, file)),
                // A product holds a band at several resolutions, and the finest sorts first.
                Some(_) if layer.preset.is_some() => {}
                Some(other) => bail!(
                    Data,
                    "{} and {} are both band {} of one scene; narrow the pattern or the filter",
                    other.address,
                    file.address,
                    name.band
                ),
            }
        }
        let entry = |((_, time), group): ((String, Option<Period>), IndexMap<String, Found>)| {
            let pick = |band: &String| {
                let file = group.get(band).ok_or_else(|| {
                    let advice = match present.contains(band) {
                        true => "add the file, or leave the scene out with `filter`".into(),
                        false => suggestion(band, present.iter().map(String::as_str)),
                    };
                    error!(
                        Data,
                        "{}: its scene has no file for band {band}; {advice}", group[0].address
                    )
                })?;
                Ok(Listed {
                    stated: Vec::from_iter(layer.preset.map(|preset| crate::format::StatedBand {
                        nodata: preset.nodata(band).map(Into::into),
                        scaling: preset.scaling(band, &file.address, time),
                        ..Default::default()
                    })),
                    ..Listed::new(file.address.clone(), file.version.clone())
                })
            };
            let files = band_names.iter().map(pick).collect::<Result<_>>()?;
            Ok(Entry {
                files,
                quality: quality_band.as_ref().map(pick).transpose()?,
                time,
                row: None,
            })
        };
        Ok(Self {
            entries: groups.into_iter().map(entry).collect::<Result<_>>()?,
            band_names,
            quality,
        })
    }
}

/// What a pattern finds in a file's name.
struct Name {
    /// The same for all bands of an acquisition.
    scene: String,
    band: String,
    time: Option<Period>,
}

impl Name {
    fn read(pattern: &Regex, layer: &Layer, address: &Address) -> Result<Option<Self>> {
        let mut subject = subject(pattern, address);
        let Some(groups) = pattern.captures(&subject) else { return Ok(None) };
        let date = groups.name("date").map(|date| match &layer.date_format {
            Some(format) => Period::parse_as(date.as_str(), format),
            None => Period::parse(date.as_str()),
        });
        let (band, span) = groups
            .name("band")
            .map_or((String::new(), 0..0), |band| (band.as_str().to_uppercase(), band.range()));
        let path = address.to_string();
        let scene = match groups.name("scene") {
            // A SAFE folder keeps each resolution in a folder of its own.
            Some(scene) => {
                path.split_once("IMG_DATA").map_or("", |(product, _)| product).to_owned()
                    + scene.as_str()
            }
            None => {
                let folder = path.strip_suffix(&subject).unwrap_or_default().to_owned();
                subject.replace_range(span, "");
                folder + &subject
            }
        };
        Ok(Some(Self { scene, band, time: date.transpose()? }))
    }
}

/// Puts B2 before B10, and B8A after B08.
fn natural_order(name: &str) -> (String, u64, String) {
    let (prefix, rest) =
        name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let (digits, suffix) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    (prefix.into(), digits.parse().unwrap_or(0), suffix.into())
}

/// A path with its links and dots followed. An array inside a file keeps its own name.
fn resolved(path: &Path) -> Option<PathBuf> {
    path.ancestors()
        .find_map(|outer| Some(outer.canonicalize().ok()?.join(path.strip_prefix(outer).ok()?)))
}
