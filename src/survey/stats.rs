//! Band statistics and class counts, in one pass.

use std::collections::BTreeMap;
use std::sync::Mutex;

use indexmap::IndexMap;

use super::figures::{BandStats, LayerStats, MAX_CLASSES, Stats};
use super::moments::{Histogram, Moments};
use super::{Measure, Runs, feature_centres, reading_tile};
use crate::dataset::{Dataset, Kind, Placement, SampleShape};
use crate::error::Result;
use crate::format::{Value, for_type};
use crate::geometry::{Region, Size, Window};
use crate::read::{Mosaic, Reader, VALID, with_readers};
use crate::runtime::lock;

const PERCENTILES: [u32; 9] = [1, 2, 5, 25, 50, 75, 95, 98, 99];

/// What all threads add to for one layer. Whole numbers add up alike in any order.
struct Totals {
    stats: Mutex<LayerStats>,
    histograms: Vec<Mutex<Histogram>>,
}

impl Dataset {
    /// Reads every pixel once, within the budget, for its statistics. Complex values count by
    /// their real part.
    pub fn stats(&self) -> Result<Stats> {
        self.stats_of(|_| true)
    }

    pub(crate) fn stats_of(&self, is_wanted: impl Fn(Kind) -> bool + Sync) -> Result<Stats> {
        let layers = self.layers();
        let tile = reading_tile(self)?;
        let bands: Vec<usize> = layers
            .iter()
            .zip(self.formats()?)
            .map(|(layer, format)| if layer.kind == Kind::Image { format.bands } else { 0 })
            .collect();
        let totals = |&bands: &usize| Totals {
            stats: Mutex::default(),
            histograms: (0..bands).map(|_| Mutex::new(Histogram::new())).collect(),
        };
        let totals: Vec<Totals> = bands.iter().map(totals).collect();
        let placements = self.placements().iter().filter(|placement| self.includes(placement));
        let mut runs = Runs::new(tile);
        for placement in placements {
            match self.whole_arrays(placement)? {
                None => runs.add(&placement.ground, (placement, None)),
                Some(arrays) => arrays
                    .iter()
                    .for_each(|(layer, array)| runs.add(array, (placement, Some(*layer)))),
            }
        }

        let needs =
            (&vec![tile; layers.len()][..], bands.iter().sum::<usize>() * Histogram::USUAL_BYTES);
        let moments = with_readers(self, "measuring", runs.count(), needs, |reader, run| {
            let mut moments: Vec<Vec<Moments>> =
                bands.iter().map(|&bands| vec![Moments::NONE; bands]).collect();
            for (tile, (placement, only)) in runs.tiles(run) {
                let region =
                    if only.is_some() { tile.into() } else { self.usable(placement, &tile)? };
                for (number, layer) in layers
                    .iter()
                    .enumerate()
                    .filter(|(number, _)| only.is_none_or(|only| only == *number))
                    .filter(|(_, layer)| is_wanted(layer.kind) && !region.is_empty())
                {
                    match layer.kind {
                        Kind::Image => self.add_bands(
                            reader,
                            number,
                            placement,
                            &region,
                            &totals[number],
                            &mut moments[number],
                        )?,
                        Kind::Mask => {
                            self.add_classes(reader, number, placement, &region, &totals[number])?
                        }
                        _ => {}
                    }
                }
            }
            Ok(moments)
        })?;

        let mut stats = Stats { layers: IndexMap::new() };
        for (number, (layer, totals)) in
            layers.iter().zip(totals).enumerate().filter(|(_, (layer, _))| is_wanted(layer.kind))
        {
            let mut own = lock(&totals.stats).clone();
            own.is_complex = self.formats()?[number].data_type.is_complex();
            for (band, histogram) in totals.histograms.iter().enumerate() {
                own.bands.push(BandStats::new(
                    moments
                        .iter()
                        .map(|run| run[number][band])
                        .fold(Moments::NONE, Moments::joined),
                    &lock(histogram),
                ));
            }
            if layer.kind != Kind::Mask
                && layer.labels().is_some_and(|labels| !labels.classes.is_empty())
            {
                feature_centres(self, number)?
                    .iter()
                    .for_each(|centre| *own.classes.entry(centre.value as i64).or_default() += 1);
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

    fn add_bands(
        &self,
        reader: &mut Reader,
        layer: usize,
        placement: &Placement,
        region: &Region,
        totals: &Totals,
        moments: &mut [Moments],
    ) -> Result<()> {
        let window = region.hull();
        let data_type = self.formats()?[layer].data_type;
        let mut numbers = Vec::new();
        let mut assets = self.view(placement).assets(layer, &window)?;
        // Each date of a stack counts, where a mosaic would show only the top one.
        let is_stack = self.layers()[layer].is_stack();
        assets.sort_by_key(|asset| asset.time.filter(|_| is_stack));
        for assets in assets.chunk_by(|a, b| !is_stack || a.time == b.time) {
            let mosaic = Mosaic::new(self.view(placement), layer, &window, assets)?;
            let (values, states) = reader.mosaic(self, &mosaic)?;
            let spans = || region.windows().flat_map(|piece| window.spans(&piece));
            for (band, plane) in values.chunks_exact(window.volume() * data_type.size()).enumerate()
            {
                let ([scale, offset], mut histogram) =
                    (mosaic.scaling(self, band), lock(&totals.histograms[band]));
                for span in spans() {
                    numbers.clear();
                    for_type!(data_type, T => {
                        let valid = bytemuck::cast_slice::<_, T>(plane)[span.clone()]
                            .iter()
                            .zip(&states[span])
                            .filter(|(_, state)| **state == VALID);
                        numbers.extend(
                            valid
                                .map(|(value, _)| value.to_f64() * scale + offset)
                                .filter(|number| number.is_finite()),
                        );
                    });
                    histogram.add(&numbers);
                    moments[band] = moments[band].joined(Moments::of(&numbers));
                }
            }
            let valid = spans()
                .map(|span| states[span].iter().filter(|&&state| state == VALID).count() as u64)
                .sum::<u64>();
            let mut stats = lock(&totals.stats);
            stats.valid += valid;
            stats.invalid += region.volume() - valid;
        }
        Ok(())
    }

    fn add_classes(
        &self,
        reader: &mut Reader,
        layer: usize,
        placement: &Placement,
        region: &Region,
        totals: &Totals,
    ) -> Result<()> {
        let mut classes = BTreeMap::<i64, u64>::new();
        Measure::Classes(layer).scan(
            self,
            reader,
            placement,
            (region, reading_tile(self)?),
            |_, numbers| {
                for run in numbers
                    .chunk_by(|a, b| a.to_bits() == b.to_bits())
                    .filter(|run| !run[0].is_nan())
                {
                    *classes.entry(run[0] as i64).or_default() += run.len() as u64;
                }
            },
        )?;
        let valid = classes.values().sum::<u64>();
        let mut stats = lock(&totals.stats);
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
            histogram
                .at_rank(((count - 1) as f64 * f64::from(share) / 100.0).round() as u64)
                .clamp(min, max)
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
