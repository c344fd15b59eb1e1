//! The predicted maps, and which of them belongs to a pixel.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::Evaluate;
use super::decoder::Decoder;
use crate::dataset::{
    Asset, Dataset, Format, Kind, Layer, Marker, Opened, Placement, Resampling, View, own_name,
};
use crate::error::{Result, bail, redact};
use crate::geometry::{Index, Region, Window, footprint};
use crate::parse::period::Period;
use crate::read::{MemoryEstimate, Mosaic, Reader};

/// What stands for a pixel that no map has predicted yet.
const UNCLAIMED: u8 = u8::MAX;

pub(super) struct Maps<'a> {
    dataset: &'a Dataset,
    /// The same data with the maps as one more layer, which places and pairs them as any other.
    /// It lacks the placements that they miss.
    joint: Dataset,
    layer: usize,
    /// Its placements, by their asset and date.
    placements: HashMap<(u32, Option<Period>), usize>,
    /// The dates of the data, by their [`plain`] spelling.
    dates: BTreeMap<String, Period>,
    /// Those that are long enough to be known anywhere in a name, and their days, by their digits.
    long_dates: BTreeMap<String, Period>,
    pub format: Format,
    /// What to call them in a message.
    pub title: String,
    pub warnings: Vec<String>,
}

/// The predictions for a window, with the room that working them out takes.
#[derive(Default)]
pub(super) struct Predicted {
    /// NaN where there is none.
    pub values: Vec<f64>,
    ranks: Vec<u8>,
    one_map: Vec<f64>,
    best: Vec<f64>,
}

impl Predicted {
    pub(super) const PIXEL_BYTES: usize = 3 * size_of::<f64>() + 1;
}

impl<'a> Maps<'a> {
    pub(super) fn open(dataset: &'a Dataset, settings: &Evaluate) -> Result<Self> {
        let mut name = String::from("prediction");
        while dataset.layer_number(&name).is_ok() {
            name.push('_');
        }
        let mut config = dataset.config().clone();
        config.region = None;
        // Features have a say in the scenes only by giving dates to a stack.
        if !dataset.primary().is_stack() {
            let layers = dataset.layers();
            let has_rasters =
                |name: &str| layers.iter().any(|own| own.name == name && !own.assets().is_empty());
            config.layers.retain(|name, _| has_rasters(name));
        }
        // Maps may overlap: `ranked` chooses among them.
        config.overlap = config.overlap.or(Some(crate::dataset::Overlap::Mosaic));
        // The paths start from the working folder, not from the config's.
        let is_elsewhere = config.base != Path::new("");
        let here = |path: &String| match std::path::absolute(path) {
            Ok(absolute) if is_elsewhere && !path.contains("://") => absolute,
            _ => path.into(),
        };
        let layer = Layer {
            pattern: settings.date_pattern.clone(),
            nodata: settings.nodata.clone(),
            resampling: Some(Resampling::Nearest),
            ..Layer::new(Kind::Image, settings.prediction.iter().map(here))
        };
        let title = redact(&crate::error::listing(&settings.prediction, 3)).to_string();
        let open = |layer| config.clone().layer(&name, layer).open().map_err(|it| it.at(&title));
        let mut joint = open(layer.clone())?;
        let number = joint.layer_number(&name)?;
        // An alpha band marks the gaps, and is no prediction.
        if joint.formats()?[number].bands == 2
            && matches!(first_map(&joint, number).marker, Some(Marker::Band(1)))
        {
            joint = open(layer.bands([1]))?;
        }
        let has_crs = |dataset: &Dataset| dataset.scenes()[0].grid.crs.is_some();
        if has_crs(&joint) != has_crs(dataset) {
            bail!(Data, "{title}: has a CRS, but the data has none; give it with assume_crs");
        }

        let layer = number;
        let placements = joint.placements().iter().enumerate();
        let placements = placements
            .map(|(number, placement)| ((placement.asset, joint.scene(placement).time), number));
        let dates = dataset.scenes().iter().filter_map(|scene| scene.time);
        let is_about_maps = |warning: &&String| {
            (warning.starts_with(&format!("layer `{name}`")) || warning.starts_with("skipped"))
                && !dataset.warnings().contains(warning)
        };
        Ok(Self {
            dataset,
            layer,
            placements: placements.collect(),
            long_dates: long_dates(dates.clone()),
            dates: dates.map(|date| (plain(&date.to_string()), date)).collect(),
            format: joint.formats()?[layer],
            title,
            warnings: joint.warnings().iter().filter(is_about_maps).cloned().collect(),
            joint,
        })
    }

    pub(super) fn refuse_to_replace(&self, output: &Path) -> Result<()> {
        self.joint.keep_inputs_from([output])
    }

    /// What a reader needs for windows of this shape.
    pub(super) fn estimate(&self, shape: Index) -> Result<usize> {
        let mut shapes = vec![[0; 3]; self.joint.layers().len()];
        shapes[self.layer] = shape;
        let estimate = MemoryEstimate::new(&self.joint, &shapes)?;
        Ok(estimate.reader.saturating_add(estimate.shared))
    }

    /// Whether any map marks its gaps with this value.
    pub(super) fn has_nodata(&self, value: f64) -> bool {
        let assets = self.joint.layers()[self.layer].assets();
        assets.iter().any(|asset| asset.main().opened().nodata == Some(value.into()))
    }

    /// The scale and offset of each band, as the maps are read.
    pub(super) fn scaling(&self) -> Result<Vec<[f64; 2]>> {
        self.joint.scaling(self.layer)
    }

    /// The date that a map has itself, that its name ends in, or the only one in its name.
    fn date_of(&self, map: &Asset) -> Option<Period> {
        let name = own_name(map.address());
        let stem = Path::new(name.split('/').next()?).file_stem()?.to_str()?;
        let last = self.dates.get(&plain(stem.rsplit('_').next()?)).copied();
        map.time.or(last).or_else(|| {
            let numbers = Vec::from_iter(numbers(stem));
            let longest_from = |start: usize| {
                let mut ends = (start + 1..=numbers.len()).rev();
                ends.find_map(|end| self.long_dates.get(&numbers[start..end].concat()).copied())
            };
            let mut found = (0..numbers.len()).filter_map(longest_from);
            found.next().filter(|first| found.all(|other| other == *first))
        })
    }

    /// The maps for a window, each with its rank. The first is the one named as the image's file,
    /// then come those on its lattice, then the rest: neighbours' maps may reach over it.
    fn ranked<'p>(
        &'p self,
        placement: &'p Placement,
        window: &Window,
    ) -> Result<Vec<(u8, &'p Asset)>> {
        let scene = self.joint.scene(placement);
        let view = |is_solo| View { is_solo, ..self.joint.view(placement) };
        let mut all = view(false).assets(self.layer, window)?;
        let named = view(true).assets(self.layer, window)?;
        let has_namesake = named.len() < all.len();
        if has_namesake && self.joint.is_separate() {
            all.clone_from(&named);
        }
        all.retain(|map| self.date_of(map).zip(scene.time).is_none_or(|(a, b)| a.overlaps(&b)));
        let rank = |map: &Asset| match scene.grid.offset_of(map.grid(), &map.extent()) {
            _ if has_namesake && named.iter().any(|own| std::ptr::eq(*own, map)) => 0,
            Some(_) => 1,
            None => 2,
        };
        let mut ranked: Vec<_> = all.into_iter().map(|map| (rank(map), map)).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked)
    }

    /// Fails if the part shows some of this ground on another date too.
    fn refuse_other_dates(
        &self,
        map: &Asset,
        placement: &Placement,
        region: &Region,
    ) -> Result<()> {
        let dataset = self.dataset;
        let scene = dataset.scene(placement);
        let Some(date) = scene.time else { return Ok(()) };
        for (_, other) in dataset.placements_near(&scene.grid, &region.hull())? {
            let theirs = dataset.scene(other);
            if let Some(their_date) = theirs.time.filter(|their_date| *their_date != date)
                && dataset.includes(other)
                && !footprint(&theirs.grid, &other.ground, &scene.grid, &region.hull())?
                    .intersection(region)
                    .is_empty()
            {
                bail!(
                    Config,
                    "{}: has no date, but {} shows its ground on {date} and on {their_date}; end \
                     each map's name in its date, as in map_{}.tif, or find the date in its name \
                     with `date_pattern`",
                    map.address(),
                    dataset.title(),
                    date.to_string().replace(':', "")
                );
            }
        }
        Ok(())
    }

    /// Works out the predictions for the pixels of a region's hull that have `labels`.
    pub(super) fn read(
        &self,
        reader: &mut Reader,
        decoder: &Decoder,
        (placement, region, labels): (&Placement, &Region, &[f64]),
        out: &mut Predicted,
    ) -> Result<()> {
        let window = region.hull();
        out.values.clear();
        out.values.resize(window.volume(), f64::NAN);
        out.ranks.clear();
        out.ranks.resize(window.volume(), UNCLAIMED);
        let scene = self.dataset.scene(placement);
        let Some(&own) = self.placements.get(&(placement.asset, scene.time)) else { return Ok(()) };
        let own = &self.joint.placements()[own];
        if own.window != placement.window || self.joint.scene(own).grid != scene.grid {
            bail!(Read, "the data's files have changed since it was opened; open it again");
        }
        for (rank, map) in self.ranked(own, &window)? {
            let covered = map.footprint(&scene.grid, &window)?.intersection(region);
            let mut pixels = covered.windows().flat_map(|piece| window.spans(&piece)).flatten();
            if !pixels.any(|at| !labels[at].is_nan() && out.ranks[at] >= rank) {
                continue;
            }
            if self.date_of(map).is_none() && rank > 0 {
                self.refuse_other_dates(map, placement, &covered)?;
            }
            let part = covered.hull();
            let mosaic = Mosaic::new(self.joint.view(own), self.layer, &part, &[map])?;
            let pixels = reader.mosaic(&self.joint, &mosaic)?;
            decoder.decode(pixels, &mut out.best, &mut out.one_map)?;
            let spans = |piece: Window| window.spans(&piece).zip(part.spans(&piece));
            for (to, from) in covered.windows().flat_map(spans) {
                for (at, &value) in to.zip(&out.one_map[from]) {
                    if value.is_nan() || labels[at].is_nan() || out.ranks[at] < rank {
                        continue;
                    }
                    if out.ranks[at] == rank && out.values[at] != value {
                        bail!(
                            Data,
                            "{}: overlaps another map, and they disagree; name only one in \
                             `prediction`, join chips with `quadrat stitch`, or tell dates apart \
                             with `date_pattern`",
                            map.address()
                        );
                    }
                    out.values[at] = value;
                    out.ranks[at] = rank;
                }
            }
        }
        Ok(())
    }
}

/// A date without what separates its parts, which file names drop or keep.
fn plain(date: &str) -> String {
    date.replace(['-', ':'], "")
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty())
}

fn long_dates(dates: impl Iterator<Item = Period>) -> BTreeMap<String, Period> {
    let mut known = BTreeMap::new();
    for date in dates.filter(|date| !date.is_step()) {
        let digits: String = numbers(&date.to_string()).collect();
        known.extend(digits.get(..8).map(|day| (day.into(), date.days_until(date))));
        known.insert(digits, date);
    }
    known
}

fn first_map(joint: &Dataset, layer: usize) -> &Opened {
    joint.layers()[layer].assets()[0].main().opened()
}
