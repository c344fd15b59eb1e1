//! Groups a layer's files into acquisitions, by what their names say.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use regex::Regex;

use super::band_files::{self, BandFile, Scene};
use super::entry::{Entries, Entry};
use super::sentinel::Products;
use crate::dataset::config::{Layer, Preset, Sensor};
use crate::dataset::index::Listed;
use crate::dataset::open::files::subject;
use crate::dataset::open::opening::Opening;
use crate::error::{Result, bail, listing, suggestion};
use crate::format::StatedBand;
use crate::parse::period::Period;
use crate::parse::setting;
use crate::parse::text::counted;
use crate::storage::{Address, Found, Storage, archive};

const GROUPS: [&str; 3] = ["band", "date", "scene"];
/// The years 1900 to 2100. Other numbers in a name are not taken for dates unasked.
const LIKELY: std::ops::Range<i64> = -2_208_988_800..4_133_980_800;

impl Entries {
    pub(in crate::dataset::open) fn from_names(
        opening: &mut Opening,
        name: &str,
        layer: &Layer,
        files: Vec<Found>,
    ) -> Result<Self> {
        let Some(pattern) = layer.pattern.as_deref().or(layer.preset.map(Preset::pattern)) else {
            let dates =
                layer.borrowed_pattern.as_deref().map(|pattern| borrowed_dates(pattern, &files));
            let mut dates = dates.transpose()?.flatten().into_iter().flatten();
            let entry = |file: Found| Entry {
                time: dates.next(),
                ..Entry::single(layer, file.address, file.version)
            };
            return Ok(Self::of_single_files(layer, files.into_iter().map(entry).collect()));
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
        let files = if layer.preset.is_some() { unpacked(opening, files)? } else { files };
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
            let scenes = scenes(&opening.headers.storage, layer, matched)?;
            return band_files::choose(layer, &layer.bands, &scenes);
        }
        let entry = |(name, file): (Name, Found)| Entry {
            time: name.time,
            hour: name.hour,
            ..Entry::single(layer, file.address, file.version)
        };
        Ok(Self::of_single_files(layer, matched.into_iter().map(entry).collect()))
    }
}

/// Puts the files inside archives in their place.
fn unpacked(opening: &mut Opening, files: Vec<Found>) -> Result<Vec<Found>> {
    let (archives, mut files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.address.has_extension(archive::EXTENSIONS));
    for file in archives {
        let mut members = match archive::members(&file.address) {
            Err(error) if opening.config.skip_unreadable => {
                opening.warn(format!("skipped: {error}"));
                continue;
            }
            members => members?,
        };
        members.sort_by_cached_key(Address::name);
        files.extend(members.into_iter().map(Found::named));
    }
    Ok(files)
}

fn scenes(storage: &Storage, layer: &Layer, files: Vec<(Name, Found)>) -> Result<Vec<Scene>> {
    let mut scenes: IndexMap<_, Scene> = IndexMap::new();
    let mut products = Products::new(storage);
    for (Name { scene, band: code, time, hour }, Found { address, version, .. }) in files {
        let scene = scenes.entry((scene, time)).or_insert_with(|| {
            let sensor = layer.preset.and_then(|preset| match preset {
                Preset::LandsatC2 => Sensor::of_landsat(&address.to_string()),
                Preset::Sentinel2L2a => Some(Sensor::Msi),
            });
            Scene { sensor, time, hour, files: Vec::new() }
        });
        match scene.files.iter().find(|file| file.code == code) {
            None => {}
            // A product holds a band at several resolutions, and the finest sorts first.
            Some(_) if layer.preset.is_some() => continue,
            Some(other) => bail!(
                Data,
                "{} and {address} are both band {code} of one scene; narrow the pattern or the \
                 filter",
                other.listed.address
            ),
        }
        let mut stated = layer.preset.map(|preset| preset.band(&code));
        if let (Some(band), Some(Sensor::Msi)) = (&mut stated, scene.sensor)
            && code.starts_with('B')
        {
            *band = StatedBand {
                nodata: band.nodata,
                ..products.of(&address)?.band(&code, time, layer.assume_baseline)
            };
        }
        let listed = Listed { stated: Vec::from_iter(stated), ..Listed::new(address, version) };
        scene.files.push(BandFile { code, key: None, listed });
    }
    Ok(scenes.into_values().collect())
}

/// The date of each file by another layer's `pattern`, if it fits them all: as a whole, or else
/// its `date` group alone.
fn borrowed_dates(pattern: &str, files: &[Found]) -> Result<Option<Vec<Period>>> {
    let whole = setting::regex("pattern", pattern)?;
    let Some(start) = pattern.find("(?<date>").or(pattern.find("(?P<date>")) else {
        return Ok(None);
    };
    let likely = |text: &str| Period::parse(text).ok().filter(|date| LIKELY.contains(&date.start));
    let subjects = Vec::from_iter(files.iter().map(|file| subject(&whole, &file.address)));
    let by_whole = |subject: &String| likely(whole.captures(subject)?.name("date")?.as_str());
    let dates = Vec::from_iter(subjects.iter().map(by_whole));
    if !dates.contains(&None) {
        return Ok(dates.into_iter().collect());
    }
    let mut ends = pattern.match_indices(')').map(|(end, _)| end).filter(|&end| end > start);
    let group = ends.find_map(|end| Regex::new(&pattern[start..=end]).ok());
    let by_group = |subject: &String| {
        let is_digit = |at: usize| subject.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
        let found = group.as_ref()?.find_iter(subject);
        let alone = found.filter(|it| !is_digit(it.start().wrapping_sub(1)) && !is_digit(it.end()));
        let mut own = BTreeSet::from_iter(alone.filter_map(|date| likely(date.as_str())));
        own.pop_first().filter(|_| own.is_empty())
    };
    let differ = |dates: &[Option<Period>]| BTreeSet::from_iter(dates.iter().flatten()).len() > 1;
    let by_group = Vec::from_iter(subjects.iter().map(by_group));
    // One number in all the names may be the year of a map that serves for every date.
    if !by_group.contains(&None) && differ(&by_group) {
        return Ok(by_group.into_iter().collect());
    }
    if let Some(undated) = dates.iter().position(Option::is_none).filter(|_| differ(&dates)) {
        bail!(
            Data,
            "--pattern dates some of its files, but not {}; rename that, or give the layer a \
             `pattern` of its own in a config",
            files[undated].address
        );
    }
    Ok(None)
}

/// What a pattern finds in a file's name.
struct Name {
    /// The same for all bands of an acquisition.
    scene: String,
    band: String,
    time: Option<Period>,
    hour: Option<u8>,
}

impl Name {
    fn read(pattern: &Regex, layer: &Layer, address: &Address) -> Result<Option<Self>> {
        // A preset knows the names of files, in whatever archive they are.
        let mut subject =
            if layer.pattern.is_some() { subject(pattern, address) } else { address.name() };
        let Some(groups) = pattern.captures(&subject) else { return Ok(None) };
        let date = groups.name("date").map(|date| match &layer.date_format {
            Some(format) => Period::parse_as(date.as_str(), format),
            None => Period::parse(date.as_str()),
        });
        // As in `20230101T100000`.
        let after = groups.name("date").and_then(|date| subject[date.end()..].strip_prefix('T'));
        let clock = after.and_then(|after| after.get(..6)?.parse::<u32>().ok());
        let hour = clock.map(|clock| (clock / 10_000) as u8).filter(|&hour| hour < 24);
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
        Ok(Some(Self { scene, band, time: date.transpose()?, hour }))
    }
}
