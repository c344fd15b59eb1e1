//! What the bands of a chip stand for.

use std::collections::HashMap;

use crate::dataset::{Asset, Placement};
use crate::error::Result;
use crate::format::{Marks, Number, UNSCALED};
use crate::geometry::Window;
use crate::loader::{Loader, Meta};

#[derive(Clone, Default)]
pub(super) struct Band {
    pub name: String,
    pub unit: String,
    pub scaling: Option<[f64; 2]>,
    /// Its date in a stack.
    pub date: Option<String>,
    /// What marks missing pixels in its files, if the chip has their numbers.
    pub marks: Option<Marks>,
}

#[derive(Default)]
pub(super) struct Bands {
    /// Empty if nothing is known of them.
    pub each: Vec<Band>,
    pub nodata: Option<Number>,
    /// What cast classes have where there is none, beside nodata.
    pub no_label: Option<Number>,
    pub date: Option<String>,
}

/// Finds the files behind a loader's samples.
pub(super) struct Describer<'a> {
    pub loader: &'a Loader,
    /// By the source and the time in a sample's `Meta`.
    placements: HashMap<(String, Option<String>), &'a Placement>,
    /// For each layer.
    scaling: Vec<Vec<[f64; 2]>>,
}

impl<'a> Describer<'a> {
    pub(super) fn new(loader: &'a Loader) -> Self {
        let dataset = loader.sampler().dataset();
        let keyed = |placement| {
            let time = dataset.scene(placement).time.map(|time| time.to_string());
            ((dataset.asset(placement).address().to_string(), time), placement)
        };
        let placements = dataset.placements().iter().map(keyed).collect();
        let scaling = dataset.layer_names().map(|name| loader.scaling(name)).collect();
        Self { loader, placements, scaling }
    }

    /// The bands of one of a sample's arrays.
    pub(super) fn bands(&self, array: &str, meta: &Meta) -> Result<Bands> {
        let dataset = self.loader.sampler().dataset();
        let (nodata, no_label) = (self.loader.nodata(array), self.loader.no_label(array));
        let is_cast = !self.loader.is_as_stored(array);
        let mut bands =
            Bands { nodata, no_label: no_label.filter(|_| is_cast), ..Bands::default() };
        let placement = self.placements.get(&(meta.source.clone(), meta.time.clone()));
        let (Ok(layer), Some(placement)) = (dataset.layer_number(array), placement) else {
            return Ok(bands);
        };
        let window = Window::new(meta.origin, meta.shape.map(|side| side as i64));
        let assets = match dataset.layers()[layer].assets() {
            [] => Vec::new(),
            _ => dataset.view(placement).assets(layer, &window.shifted(placement.window.start))?,
        };
        let date_of = |asset: &Asset| asset.time.map(|time| time.to_string());
        let Some(dates) = meta.dates.get(array) else {
            let top = assets.first().filter(|top| top.time.is_some_and(|time| !time.is_step()));
            bands.date = top.and_then(|top| date_of(top));
            bands.each = self.of_one_date(layer, &assets);
            return Ok(bands);
        };
        let mut by_date = HashMap::<_, Vec<_>>::new();
        assets.iter().for_each(|&asset| by_date.entry(date_of(asset)).or_default().push(asset));
        for date in dates {
            // A period has the files of several dates.
            let same = by_date.get(&Some(date.clone())).unwrap_or(&assets);
            bands.each.extend(self.of_one_date(layer, same).into_iter().map(|band| Band {
                name: format!("{date} {}", band.name).trim_end().into(),
                date: Some(date.clone()),
                ..band
            }));
        }
        Ok(bands)
    }

    fn of_one_date(&self, layer: usize, assets: &[&Asset]) -> Vec<Band> {
        let dataset = self.loader.sampler().dataset();
        let open = &dataset.layers()[layer];
        let count = dataset.formats().map_or(0, |formats| formats[layer].bands);
        let units = assets.first().map(|asset| asset.band_units()).unwrap_or_default();
        let marks = Vec::from_iter(assets.iter().map(|asset| marks_of(asset)));
        let agreed = marks.first().filter(|first| marks.iter().all(|other| other == *first));
        let marks = agreed.filter(|_| self.loader.is_as_stored(&open.name));
        let band = |band: usize| Band {
            name: open.band_names.get(band).cloned().unwrap_or_default(),
            unit: units
                .get(band)
                .filter(|_| !self.loader.is_normalized(&open.name))
                .cloned()
                .unwrap_or_default(),
            scaling: self.scaling[layer].get(band).copied().filter(|own| *own != UNSCALED),
            date: None,
            marks: marks.and_then(|marks| marks.get(band).cloned()),
        };
        (0..count).map(band).collect()
    }
}

fn marks_of(asset: &Asset) -> Vec<Marks> {
    let each = asset.sources.iter().map(|source| source.opened()).flat_map(|opened| {
        let meaning = &opened.values.raster.header.meaning;
        (0..opened.values.bands.len())
            .map(move |band| Marks::new(opened.band_nodata(band), meaning))
    });
    each.collect()
}
