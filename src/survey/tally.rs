//! A measure, summed over small cells of each placement.

use std::array::from_fn;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scan::equal_runs;
use super::{Measure, reading_tile};
use crate::dataset::{Asset, BandGroup, Config, Dataset, Layer, Placement, SavedIndex};
use crate::error::{Result, bail};
use crate::geometry::{Index, Window, X};
use crate::parse::stored::changed_settings;
use crate::read::{MemoryEstimate, Reader};
use crate::runtime::Digest;

/// Cells grow until there are no more than this, so that a survey stays within a few megabytes.
/// Their size depends on the data alone, as the order of class-balanced samples depends on it.
const MAX_CELLS: usize = 1 << 17;
const SMALLEST_SIDE: i64 = 16;
/// More distinct values than this in one reading are not classes.
const MAX_CLASSES: usize = 4096;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Count {
    #[serde(rename = "site")]
    pub placement: u32,
    /// Its number among the cells of the placement's ground, row by row.
    cell: u32,
    /// The class; 1 for valid pixels and 0 for the others; 0 for weights.
    pub key: i64,
    /// Pixels, or the sum of weights.
    pub amount: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tally {
    cell: Index,
    /// By placement, cell and key. Only a placement's usable pixels count.
    pub counts: Vec<Count>,
}

impl Measure {
    /// What a pixel adds to its cell, if anything.
    pub(crate) fn count(&self, number: f64) -> Option<(i64, f64)> {
        match self {
            Self::Weights(_) => (number > 0.0 && number.is_finite()).then_some((0, number)),
            _ => (!number.is_nan()).then_some((number as i64, 1.0)),
        }
    }
}

impl Tally {
    /// The tally of the whole dataset: from memory, from the saved index, or from its pixels.
    pub(crate) fn of(dataset: &Dataset, measure: &Measure) -> Result<Arc<Self>> {
        let whole = dataset.whole();
        whole.memo(&format!("{measure:?}"), || {
            // Nothing tells whether the pixels of a user's source have changed since.
            let can_save = !whole.files().any(|file| file.is_supplied());
            let Some(saved) = SavedIndex::of(whole.config()).filter(|_| can_save) else {
                return Self::take(&whole, measure);
            };
            let Some(fingerprint) = fingerprint(&whole, measure)? else {
                return Self::take(&whole, measure);
            };
            let name = format!("survey-{fingerprint}");
            if let Some(known) =
                saved.load::<Self>(&name)?.filter(|known| known.fits(&whole, measure))
            {
                return Ok(known);
            }
            let tally = Self::take(&whole, measure)?;
            saved.store(&name, &tally).map(|()| tally)
        })
    }

    fn fits(&self, dataset: &Dataset, measure: &Measure) -> bool {
        let has_cell = |count: &Count| {
            dataset.placements().get(count.placement as usize).is_some_and(|placement| {
                (count.cell as usize) < placement.ground.tile_numbers(self.cell).volume()
            })
        };
        let is_possible = |count: &Count| {
            let pixels = Window::of_shape(self.cell).volume() as f64;
            count.amount > 0.0 && (matches!(measure, Measure::Weights(_)) || count.amount <= pixels)
        };
        let place = |count: &Count| (count.placement, count.cell, count.key);
        self.cell == cell_shape(dataset)
            && self.counts.iter().all(|count| has_cell(count) && is_possible(count))
            && self.counts.is_sorted_by_key(place)
    }

    fn take(dataset: &Dataset, measure: &Measure) -> Result<Self> {
        let cell = cell_shape(dataset);
        let tile = reading_tile(dataset)?;
        let placements = dataset.placements();
        let job: Index = from_fn(|axis| (tile[axis] + cell[axis] - 1) / cell[axis] * cell[axis]);
        let jobs = placements.iter().zip(0u32..).flat_map(|(placement, number)| {
            placement.ground.tiles(job).map(move |job| (number, job))
        });
        let jobs: Vec<_> = jobs.collect();
        let most = Window::of_shape(job).tile_numbers(cell).volume() * 32 + MAX_CLASSES;
        let count = |reader: &mut Reader, index: usize| {
            let (number, window) = jobs[index];
            let placement = &placements[number as usize];
            let cells = placement.ground.tile_numbers(cell);
            let mut sums = BTreeMap::<(u32, i64), f64>::new();
            let usable = dataset.usable(placement, &window)?;
            measure.scan(dataset, reader, placement, (&usable, tile), |mut at, mut numbers| {
                while !numbers.is_empty() && sums.len() <= most {
                    let left_in_cell = (cell[X] - at[X].rem_euclid(cell[X])) as usize;
                    let own;
                    (own, numbers) = numbers.split_at(numbers.len().min(left_in_cell));
                    let place = cells.offset(from_fn(|axis| at[axis].div_euclid(cell[axis])));
                    for run in equal_runs(own) {
                        if let Some((key, amount)) = measure.count(run[0]) {
                            *sums.entry((place as u32, key)).or_default() +=
                                amount * run.len() as f64;
                        }
                    }
                    at[X] += own.len() as i64;
                }
            })?;
            if sums.len() > most {
                let name = &dataset.layers()[measure.layers()[0]].name;
                bail!(
                    Data,
                    "layer `{name}` has too many distinct values to be classes; name a mask"
                );
            }
            let count = |((cell, key), amount)| Count { placement: number, cell, key, amount };
            Ok(Vec::from_iter(sums.into_iter().map(count)))
        };
        let estimate = MemoryEstimate::new(dataset, &measure.shapes(dataset)?)?;
        let mut counts = estimate.run(dataset, "surveying", jobs.len(), count)?.concat();
        counts.sort_unstable_by_key(|count| (count.placement, count.cell, count.key));
        Ok(Self { cell, counts })
    }

    /// The pixels that a count was taken in.
    pub(crate) fn window(&self, placement: &Placement, count: &Count) -> Window {
        let cells = placement.ground.tile_numbers(self.cell);
        cells.tile_at(count.cell as usize, self.cell).intersection(&placement.ground)
    }

    /// Of the placement's pixels in `window`, how many are sure to be invalid, and how many valid.
    pub(crate) fn certain(
        &self,
        number: usize,
        placement: &Placement,
        window: &Window,
    ) -> [u64; 2] {
        let cells = placement.ground.tile_numbers(self.cell);
        let wanted = window.intersection(&placement.ground).tile_numbers(self.cell);
        let mut certain = [0; 2];
        for span in cells.spans(&wanted) {
            let place = |count: &Count| (count.placement as usize, count.cell as usize);
            let first = self.counts.partition_point(|count| place(count) < (number, span.start));
            for count in
                self.counts[first..].iter().take_while(|count| place(count) < (number, span.end))
            {
                let cell = self.window(placement, count);
                let beyond = cell.volume() - cell.intersection(window).volume();
                certain[usize::from(count.key != 0)] +=
                    (count.amount as u64).saturating_sub(beyond as u64);
            }
        }
        certain
    }
}

fn cell_shape(dataset: &Dataset) -> Index {
    let shape = |side| [if dataset.is_volume() { side } else { 1 }, side, side];
    let count = |side| {
        let cells = |placement: &Placement| placement.ground.tile_numbers(shape(side)).volume();
        dataset.placements().iter().map(cells).fold(0, usize::saturating_add)
    };
    let most = MAX_CELLS.max(8 * dataset.placements().len());
    let mut sides = (0..24).map(|doublings| SMALLEST_SIDE << doublings);
    shape(sides.find(|&side| count(side) <= most).unwrap_or(1 << 30))
}

/// Changes with the settings and with the files that the measure depends on. There is none if
/// a file could change unnoticed.
fn fingerprint(dataset: &Dataset, measure: &Measure) -> Result<Option<String>> {
    let budget = dataset.budget();
    let mut seen = HashSet::new();
    let mut digest = Digest::new();
    dataset.formats()?;
    let Config { crs, resolution, overlap, .. } = dataset.config();
    digest.add(format_args!("{measure:?} {crs:?} {resolution} {overlap:?}"));
    digest.add(dataset.layout_fingerprint());
    dataset.region().iter().for_each(|region| region.add_to(&mut digest));
    for layer in dataset.layers() {
        let options =
            Layer { paths: Vec::new(), stac: None, labelled: None, ..layer.options.clone() };
        digest.add(changed_settings(&options));
        for asset in layer.assets() {
            digest.add(format_args!("{:?} {:?}", asset.row, asset.time.map(|time| time.start)));
        }
        let sources = layer.assets().iter().flat_map(Asset::all_sources);
        for BandGroup { raster, .. } in sources.flat_map(|source| source.opened().band_groups()) {
            if !seen.insert(raster.id) {
                continue;
            }
            let Some(contents) = raster.contents_version(&budget.resources().storage)? else {
                return Ok(None);
            };
            let version = serde_json::to_string(&raster.version);
            digest.add(raster.address.name()).add(version.unwrap_or_default()).add(contents);
        }
        layer.labels().into_iter().for_each(|labels| labels.add_to(&mut digest));
    }
    Ok(Some(digest.finish()))
}
