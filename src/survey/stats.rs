//! Band statistics and class counts, in one pass.

use std::collections::BTreeMap;
use std::sync::Mutex;

use indexmap::IndexMap;

use super::figures::{BandStats, LayerStats, MAX_CLASSES, Stats};
use super::moments::{Histogram, Moments};
use super::scan::equal_runs;
use super::{Measure, Runs, feature_centres, reading_tile};
use crate::dataset::{Dataset, Kind, Placement, SampleShape};
use crate::error::Result;
use crate::format::{Value, for_type};
use crate::geometry::{Region, Size, Window};
use crate::read::{MemoryEstimate, Mosaic, Reader, VALID};
use crate::runtime::lock;

const PERCENTILES: [u32; 9] = [1, 2, 5, 25, 50, 75, 95, 98, 99];

/// What all threads add to for one layer. Whole numbers add up alike in any order.
struct Totals<'a> {
    dataset: &'a Dataset,
    layer: usize,
    scaling: Vec<[f64; 2]>,
    stats: Mutex<LayerStats>,
    /// For each band that has figures.
    histograms: Vec<Mutex<Histogram>>,
}

impl Dataset {
    /// Reads every pixel once, within the budget, for its statistics. Complex values count by
    /// their real part.
    pub fn stats(&self) -> Result<Stats> {
        self.stats_of(|_| true)
    }

    pub(crate) fn stats_of(&self, is_wanted: impl Fn(Kind) -> bool) -> Result<Stats> {
        let layers = self.layers();
        let tile = reading_tile(self)?;
        let mut shapes = vec![[0; 3]; layers.len()];
        let mut totals = Vec::new();
        for (layer, format) in self.formats()?.iter().enumerate() {
            let kind = layers[layer].kind;
            if is_wanted(kind) {
                shapes[layer] = tile;
                self.expect_one_depth(layer)?;
                let has_figures =
                    layers[layer].has_pixels() && (format.holds_values || format.bands > 1);
                let bands = if has_figures { format.bands } else { 0 };
                let histograms = (0..bands).map(|_| Mutex::new(Histogram::new())).collect();
                let scaling = self.scaling(layer)?;
                totals.push(Totals {
                    dataset: self,
                    layer,
                    scaling,
                    stats: Mutex::default(),
                    histograms,
                });
            }
        }
        let mut runs = Runs::new(tile);
        for placement in self.placements().iter().filter(|placement| self.includes(placement)) {
            match self.whole_arrays(placement)? {
                None => runs.add(&placement.ground, (placement, None)),
                Some(arrays) => arrays.iter().for_each(|(layer, array)| {
                    runs.add(array, (placement, Some((*layer, *array))))
                }),
            }
        }

        let mut estimate = MemoryEstimate::new(self, &shapes)?;
        let bands: usize = totals.iter().map(|totals| totals.histograms.len()).sum();
        estimate.shared += bands * Histogram::USUAL_BYTES;
        let moments = estimate.run(self, "measuring", runs.count(), |reader, run| {
            let none = |totals: &Totals| vec![Moments::NONE; totals.histograms.len()];
            let mut moments: Vec<_> = totals.iter().map(none).collect();
            for (tile, (placement, only)) in runs.tiles(run) {
                let region = match only {
                    Some((_, array)) => tile.intersection(&array).into(),
                    None => self.usable(placement, &tile)?,
                };
                for (totals, moments) in totals.iter().zip(&mut moments) {
                    match layers[totals.layer].kind {
                        _ if region.is_empty()
                            || only.is_some_and(|only| only.0 != totals.layer) => {}
                        _ if !moments.is_empty() => {
                            totals.add_bands(reader, placement, &region, moments)?
                        }
                        Kind::Mask => totals.add_classes(reader, placement, &region)?,
                        _ => {}
                    }
                }
            }
            Ok(moments)
        })?;

        let mut stats = Stats { layers: IndexMap::new() };
        for (number, totals) in totals.iter().enumerate() {
            let layer = &layers[totals.layer];
            let mut own = lock(&totals.stats).clone();
            own.is_mask = layer.kind == Kind::Mask;
            own.is_complex = self.formats()?[totals.layer].data_type.is_complex();
            for (band, histogram) in totals.histograms.iter().enumerate() {
                let runs = moments.iter().map(|run| run[number][band]);
                own.bands.push(BandStats::new(
                    runs.fold(Moments::NONE, Moments::joined),
                    &lock(histogram),
                ));
            }
            if layer.kind != Kind::Mask
                && layer.labels().is_some_and(|labels| !labels.classes.is_empty())
            {
                for centre in feature_centres(self, totals.layer)? {
                    *own.classes.entry(centre.value as i64).or_default() += 1;
                }
            }
            stats.layers.insert(layer.name.clone(), own);
        }
        Ok(stats)
    }

    /// Partners that differ in shape are sampled whole, so each is measured whole: by layer.
    fn whole_arrays(&self, placement: &Placement) -> Result<Option<Vec<(usize, Window)>>> {
        let layers = self.layers();
        if !layers.iter().any(|layer| layer.mismatched.contains(&true))
            || self.usable(placement, &placement.ground)?.volume()
                < placement.ground.volume() as u64
        {
            return Ok(None);
        }
        let shape = SampleShape { size: [Size::WHOLE; 3], ..SampleShape::pixel(self) };
        let windows = self.sample_windows(placement, &shape)?.layers.into_iter();
        Ok(Some(windows.map(|window| window.shifted(placement.window.start)).enumerate().collect()))
    }
}

impl Totals<'_> {
    fn add_bands(
        &self,
        reader: &mut Reader,
        placement: &Placement,
        region: &Region,
        moments: &mut [Moments],
    ) -> Result<()> {
        let Self { dataset, layer, .. } = *self;
        let window = region.hull();
        let data_type = dataset.formats()?[layer].data_type;
        let mut numbers = Vec::new();
        let mut assets = dataset.view(placement).assets(layer, &window)?;
        // Each date of a stack counts, where a mosaic would show only the top one.
        let is_stack = dataset.layers()[layer].is_stack();
        assets.sort_by_key(|asset| asset.time.filter(|_| is_stack));
        for assets in assets.chunk_by(|a, b| !is_stack || a.time == b.time) {
            let mosaic = Mosaic::new(dataset.view(placement), layer, &window, assets)?;
            let (values, states) = reader.mosaic(dataset, &mosaic)?;
            let spans = || region.windows().flat_map(|piece| window.spans(&piece));
            for (band, plane) in values.chunks_exact(window.volume() * data_type.size()).enumerate()
            {
                let [scale, offset] = self.scaling[band];
                let mut histogram = lock(&self.histograms[band]);
                for span in spans() {
                    numbers.clear();
                    for_type!(data_type, T => {
                        let row = &bytemuck::cast_slice::<_, T>(plane)[span.clone()];
                        let valid = row.iter().zip(&states[span]).filter(|pair| *pair.1 == VALID);
                        let scaled = valid.map(|(value, _)| value.to_f64() * scale + offset);
                        numbers.extend(scaled.filter(|number| number.is_finite()));
                    });
                    histogram.add(&numbers);
                    moments[band] = moments[band].joined(Moments::of(&numbers));
                }
            }
            let valid = spans()
                .map(|span| states[span].iter().filter(|&&state| state == VALID).count() as u64)
                .sum::<u64>();
            let mut stats = lock(&self.stats);
            stats.valid += valid;
            stats.invalid += region.volume() - valid;
        }
        Ok(())
    }

    fn add_classes(
        &self,
        reader: &mut Reader,
        placement: &Placement,
        region: &Region,
    ) -> Result<()> {
        let mut classes = BTreeMap::<i64, u64>::new();
        let count = |_, numbers: &[f64]| {
            for run in equal_runs(numbers).filter(|run| !run[0].is_nan()) {
                *classes.entry(run[0] as i64).or_default() += run.len() as u64;
            }
        };
        let area = (region, reading_tile(self.dataset)?);
        Measure::Classes(self.layer).scan(self.dataset, reader, placement, area, count)?;
        let valid = classes.values().sum::<u64>();
        let mut stats = lock(&self.stats);
        // Once there are too many they stay unlisted, whichever tile comes next.
        let is_listed = stats.valid == 0 || !stats.classes.is_empty();
        stats.valid += valid;
        stats.invalid += region.volume() - valid;
        for (class, pixels) in classes.into_iter().filter(|_| is_listed) {
            *stats.classes.entry(class).or_default() += pixels;
        }
        if stats.classes.len() > MAX_CLASSES {
            stats.classes.clear();
        }
        Ok(())
    }
}

impl BandStats {
    fn new(moments: Moments, histogram: &Histogram) -> Self {
        let Moments { count: count @ 1.., mean, min, max, .. } = moments else {
            return Self::default();
        };
        let percentile = |share: u32| {
            let rank = ((count - 1) as f64 * f64::from(share) / 100.0).round();
            histogram.at_rank(rank as u64).clamp(min, max)
        };
        Self {
            mean,
            std: moments.deviation(),
            min,
            max,
            percentiles: PERCENTILES.into_iter().map(|share| (share, percentile(share))).collect(),
        }
    }
}
