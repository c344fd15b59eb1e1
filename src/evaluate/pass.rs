//! One pass over a part, which compares each labelled pixel with its prediction.

use std::sync::Mutex;

use super::classes::Confusion;
use super::decoder::Decoder;
use super::labels::{Labels, is_whole};
use super::maps::{Maps, Predicted};
use super::totals::Totals;
use super::units::Units;
use super::values::Errors;
use super::{Evaluate, Holds, Missing};
use crate::dataset::{Dataset, Placement};
use crate::error::{Result, bail};
use crate::geometry::{Index, Region, Window};
use crate::read::{Reader, with_readers};
use crate::runtime::{check_cancel, lock};
use crate::survey::{Runs, reading_tile};

/// More distinct numbers than this are not classes.
const MAX_CLASSES: usize = 1024;
/// The most bytes of a map that are read at a time.
const MAP_BYTES: usize = 4 << 20;
/// The sums of the cells may take this part of the budget, at so many bytes for each entry.
const BUDGET_PARTS: u64 = 32;
const ENTRY_BYTES: usize = 96;

pub(super) struct Pass<'a> {
    pub dataset: &'a Dataset,
    pub settings: &'a Evaluate,
    pub labels: Labels<'a>,
    pub maps: Maps<'a>,
    pub decoder: Decoder,
    pub units: Units,
}

/// A tile whose labels and predictions have been read.
struct ScoredTile<'a> {
    run: usize,
    placement: &'a Placement,
    window: Window,
    labels: &'a [f64],
    predictions: &'a [f64],
}

impl Pass<'_> {
    pub(super) fn run(&self) -> Result<Totals> {
        let dataset = self.dataset;
        let tile = self.tile()?;
        let mut runs = Runs::new(tile);
        for placement in dataset.placements().iter().filter(|placement| dataset.includes(placement))
        {
            // Tiles start at the corner of each file, as its blocks do.
            runs.add(&placement.ground.relative_to(placement.window.start), placement);
        }
        let shapes: Vec<Index> = (0..dataset.layers().len())
            .map(|layer| if self.labels.reads(layer) { tile } else { [0; 3] })
            .collect();
        let buffers = Window::of_shape(tile).volume() * (size_of::<f64>() + Predicted::PIXEL_BYTES);
        let extra = self.maps.estimate(tile)?.saturating_add(buffers + self.room_for_sums());
        let totals = Mutex::default();
        with_readers(dataset, "scoring", runs.count(), (&shapes, extra), |reader, run| {
            self.add_run(reader, run, runs.tiles(run), &totals)
        })?;
        Ok(std::mem::take(&mut *lock(&totals)))
    }

    /// A reading tile, halved while that many pixels of the map would be large.
    fn tile(&self) -> Result<Index> {
        let pixel_bytes = self.maps.format.bands * self.maps.format.data_type.size();
        let mut tile = Window::of_shape(reading_tile(self.dataset)?);
        while tile.volume() * pixel_bytes > MAP_BYTES && tile.volume() > 1 {
            tile = tile.halves()[0];
        }
        Ok(tile.shape())
    }

    fn room_for_sums(&self) -> usize {
        (self.dataset.config().usual_memory().0 / BUDGET_PARTS).clamp(1 << 20, 1 << 30) as usize
    }

    fn add_run<'s>(
        &self,
        reader: &mut Reader,
        run: usize,
        tiles: impl Iterator<Item = (Window, &'s Placement)>,
        totals: &Mutex<Totals>,
    ) -> Result<()> {
        let mut labels = Vec::new();
        let mut predicted = Predicted::default();
        for (tile, placement) in tiles {
            check_cancel()?;
            let region = self.dataset.usable(placement, &tile.shifted(placement.window.start))?;
            if region.is_empty() {
                continue;
            }
            let window = region.hull();
            labels.resize(window.volume(), f64::NAN);
            self.labels.read(reader, placement, &window, &mut labels)?;
            if labels.iter().all(|label| label.is_nan()) {
                continue;
            }
            self.maps.read(reader, &self.decoder, (placement, &region, &labels), &mut predicted)?;
            let tile = ScoredTile {
                run,
                placement,
                window,
                labels: &labels,
                predictions: &predicted.values,
            };
            for (cell, pixels) in self.units.divide(self.dataset, placement, &region)? {
                match self.decoder.holds {
                    Holds::Values => self.add_values(&tile, cell, &pixels, totals),
                    _ => self.add_classes(&tile, cell, &pixels, totals)?,
                }
                self.check_size(&lock(totals))?;
            }
        }
        Ok(())
    }

    fn add_values(&self, tile: &ScoredTile, cell: Index, pixels: &Region, totals: &Mutex<Totals>) {
        let mut errors = Errors::NONE;
        let mut missing = 0;
        let mut has_fractions = false;
        let mut labels = Vec::new();
        let mut predictions = Vec::new();
        for row in tile.rows(pixels) {
            labels.clear();
            predictions.clear();
            for (label, prediction) in row {
                has_fractions = has_fractions || !is_whole(label);
                if prediction.is_nan() {
                    missing += 1;
                } else {
                    labels.push(label);
                    predictions.push(prediction);
                }
            }
            errors = errors.joined(Errors::of(&labels, &predictions));
        }
        let mut totals = lock(totals);
        totals.note(tile.placement, errors.labels.count + missing, missing);
        totals.has_fractions |= has_fractions;
        if errors.labels.count > 0 {
            let sum = totals.errors.entry((cell, tile.run)).or_insert(Errors::NONE);
            *sum = sum.joined(errors);
        }
    }

    fn add_classes(
        &self,
        tile: &ScoredTile,
        cell: Index,
        pixels: &Region,
        totals: &Mutex<Totals>,
    ) -> Result<()> {
        let mut confusion = Confusion::new();
        for row in tile.rows(pixels) {
            let mut row = row.peekable();
            while let Some((label, prediction)) = row.next() {
                let is_same =
                    |next: &(f64, f64)| next.0 == label && next.1.to_bits() == prediction.to_bits();
                let count = 1 + std::iter::from_fn(|| row.next_if(is_same)).count();
                let prediction = Some(prediction).filter(|prediction| !prediction.is_nan());
                if !is_whole(label) || !prediction.is_none_or(is_whole) {
                    bail!(
                        Data,
                        "layer `{}` or {} has numbers that are not whole, and so no classes; set \
                         `holds` to what the map holds, `values` or `scores`",
                        self.labels.layer.name,
                        self.maps.title
                    );
                }
                let pair = (label as i64, prediction.map(|prediction| prediction as i64));
                *confusion.entry(pair).or_default() += count as u64;
            }
        }
        let labelled = confusion.values().sum();
        let missed = confusion.iter().filter(|((_, prediction), _)| prediction.is_none());
        let missed: Confusion = missed.map(|(&pair, &pixels)| (pair, pixels)).collect();
        if self.settings.missing == Missing::Skip {
            confusion.retain(|(_, prediction), _| prediction.is_some());
        }
        let mut totals = lock(totals);
        totals.note(tile.placement, labelled, missed.values().sum());
        totals.missed.extend(missed.keys().map(|(label, _)| *label));
        totals.counts.add(cell, &confusion);
        Ok(())
    }

    fn check_size(&self, totals: &Totals) -> Result<()> {
        if totals.counts.classes.len().max(totals.missed.len()) > MAX_CLASSES {
            bail!(
                Data,
                "layer `{}` and {} have over {MAX_CLASSES} classes; if they are quantities, set \
                 `holds` to `values`",
                self.labels.layer.name,
                self.maps.title
            );
        }
        if (totals.counts.entries() + totals.errors.len()) * ENTRY_BYTES > self.room_for_sums() {
            bail!(
                Budget,
                "the sums of so many cells and classes do not fit the memory budget; raise `memory` \
                 or `cell_size`, or if the map holds quantities, set `holds` to `values`"
            );
        }
        Ok(())
    }
}

impl ScoredTile<'_> {
    /// For each row of a region, the label and the prediction of its labelled pixels.
    fn rows(&self, pixels: &Region) -> impl Iterator<Item = impl Iterator<Item = (f64, f64)>> {
        pixels.windows().flat_map(|piece| self.window.spans(&piece)).map(|span| {
            let pairs = self.labels[span.clone()].iter().zip(&self.predictions[span]);
            pairs.filter(|(label, _)| !label.is_nan()).map(|(&label, &own)| (label, own))
        })
    }
}
