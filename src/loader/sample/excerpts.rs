//! Reads the small windows of a list together, tile by tile.
//!
//! The cache serves the next few thousand samples, in pieces of a page or more. That suits neither
//! points nor a list in no order. So a long run of samples is sorted by tile, each date of a tile is
//! read once, and each sample's pixels wait for it as its *excerpt*.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use indexmap::IndexMap;
use smallvec::SmallVec;

use super::excerpt::{Excerpt, Want};
use super::plan::Plan;
use crate::dataset::{Asset, View};
use crate::error::{ErrorKind, Result};
use crate::geometry::{Index, Window, Z};
use crate::loader::Job;
use crate::loader::shard::Shard;
use crate::parse::period::Period;
use crate::read::{Fetches, Mosaic, PrefetchHint, Reader};
use crate::runtime::{catch_panic, lock};

/// The dates of a tile whose remote blocks are asked for at once.
const FETCHED_TOGETHER: usize = 16;

/// A run of one rank's samples. Whichever thread first needs a tile reads it for all.
pub(in crate::loader) struct Excerpts {
    pub numbers: Range<u64>,
    shard: Shard,
    epoch: u64,
    layout: OnceLock<Result<Layout>>,
}

struct Layout {
    samples: Vec<Sample>,
    /// In the order in which the samples need them.
    tiles: Vec<Tile>,
    /// The tiles before this one are all taken.
    next: AtomicUsize,
}

struct Sample {
    position: Index,
    point: Option<[f32; 2]>,
    tiles: SmallVec<[u32; 2]>,
    excerpt: Mutex<Excerpt>,
}

struct Tile {
    placement: usize,
    window: Window,
    samples: Vec<u32>,
    is_taken: AtomicBool,
    outcome: OnceLock<Result<()>>,
}

/// One date of a layer: its files, and the time of the view that found them.
#[derive(PartialEq, Eq, Hash)]
struct Date {
    layer: usize,
    assets: SmallVec<[u32; 4]>,
    step: Option<Period>,
}

impl Excerpts {
    pub(in crate::loader) fn new(numbers: Range<u64>, shard: Shard, epoch: u64) -> Self {
        Self { numbers, shard, epoch, layout: OnceLock::new() }
    }

    /// That of this rank's `number`th sample. `fetch_bytes` is the room for requests.
    pub(in crate::loader) fn take(
        &self,
        (job, reader): (&Job, &mut Reader),
        number: u64,
        fetch_bytes: usize,
    ) -> Result<Excerpt> {
        let layout = self.layout.get_or_init(|| self.lay_out(job, reader));
        let layout = layout.as_ref().map_err(Clone::clone)?;
        let sample = &layout.samples[(number - self.numbers.start) as usize];
        let mut read = |tile: &Tile| {
            if !tile.is_taken.swap(true, Relaxed) {
                let read = || self.read((job, reader), layout, tile, fetch_bytes);
                tile.outcome.get_or_init(|| catch_panic(ErrorKind::Read, read));
            }
        };
        for own in sample.tiles.iter().map(|&tile| &layout.tiles[tile as usize]) {
            read(own);
            // While another thread has it, this one reads those that are needed next.
            while own.outcome.get().is_none()
                && let Some(other) = layout.tiles.get(layout.next.fetch_add(1, Relaxed))
            {
                read(other);
            }
            own.outcome.wait().clone()?;
        }
        Ok(std::mem::take(&mut lock(&sample.excerpt)))
    }

    fn lay_out(&self, job: &Job, reader: &mut Reader) -> Result<Layout> {
        let (space, shape) = (job.sampler.space(), job.excerpt_tile.unwrap_or([1; 3]));
        let mut tiles = IndexMap::<_, Vec<u32>>::new();
        let mut samples = Vec::with_capacity((self.numbers.end - self.numbers.start) as usize);
        let mut hull = None;
        for (number, place) in self.numbers.clone().zip(0..) {
            let position =
                job.sampler.position(reader, self.epoch, self.shard.slot(number).index)?;
            let hull = match hull {
                Some(known) => known,
                None => *hull.insert(space.windows_at(position)?.hull()),
            };
            let corner = space.placement(position.placement).window.start;
            let own = hull.shifted(position.start).relative_to(corner).tiles(shape).map(|tile| {
                let entry = tiles.entry((position.placement, tile.shifted(corner)));
                let number = entry.index() as u32;
                entry.or_default().push(place);
                number
            });
            let (tiles, excerpt) = (own.collect(), Mutex::default());
            samples.push(Sample {
                position: position.start,
                point: space.point(position),
                tiles,
                excerpt,
            });
        }
        let tile = |((placement, window), samples)| {
            let (is_taken, outcome) = Default::default();
            Tile { placement, window, samples, is_taken, outcome }
        };
        Ok(Layout { samples, tiles: tiles.into_iter().map(tile).collect(), next: 0.into() })
    }

    /// Finds the dates that a tile's samples read, and makes room in their excerpts.
    fn wants(
        &self,
        (job, reader): (&Job, &mut Reader),
        layout: &Layout,
        tile: &Tile,
    ) -> Result<IndexMap<Date, Vec<Want>>> {
        let (layers, formats) = (job.dataset().layers(), job.dataset().formats()?);
        let mut wants = IndexMap::<Date, Vec<Want>>::new();
        let mut starts = Vec::new();
        for &place in &tile.samples {
            let (mut len, mut next) = (0, 0);
            starts.clear();
            let visit = &mut |view: View, layer: usize, assets: &[&Asset]| {
                let assets = assets.iter().map(|it| layers[layer].number_of(it) as u32).collect();
                let date = Date { layer, assets, step: view.time.filter(|_| view.is_stepped) };
                // Most samples have the dates of the one before, in the same order.
                if wants.get_index(next).is_none_or(|known| *known.0 != date) {
                    let entry = wants.entry(date);
                    next = entry.index();
                    entry.or_default();
                }
                wants[next].push((place, len));
                next += 1;
                starts.push(len);
                let pixel = formats[layer].bands * formats[layer].data_type.size() + 1;
                len += (Window::of_shape(job.largest[layer].shape).volume() * pixel) as u32;
                Ok(())
            };
            let slot = self.shard.slot(self.numbers.start + u64::from(place));
            Plan::new(job, reader, (self.epoch, slot), Some(visit))?;
            let excerpt = &mut *lock(&layout.samples[place as usize].excerpt);
            if excerpt.starts.is_empty() {
                *excerpt = Excerpt { bytes: vec![0; len as usize], starts: starts.clone() };
            }
        }
        Ok(wants)
    }

    fn read(
        &self,
        (job, reader): (&Job, &mut Reader),
        layout: &Layout,
        tile: &Tile,
        fetch_bytes: usize,
    ) -> Result<()> {
        let dataset = job.dataset();
        let windows = job.sampler.space().windows(tile.placement)?;
        let view = windows.view(dataset);
        let window_of = |layer: usize, want: &Want| {
            windows.layers[layer].shifted(layout.samples[want.0 as usize].position)
        };
        let files = |Date { layer, assets, step }: &Date| {
            let view = View { time: step.or(view.time), is_stepped: step.is_some(), ..view };
            let all = dataset.layers()[*layer].assets();
            (view, Vec::from_iter(assets.iter().map(|&number| &all[number as usize])))
        };
        let plan = |(date @ Date { layer, .. }, wants): &(Date, Vec<Want>)| {
            let all = wants.iter().map(|want| window_of(*layer, want).intersection(&tile.window));
            let hull = all.filter(|part| !part.is_empty()).reduce(|a, b| a.hull(&b));
            let (view, assets) = files(date);
            hull.map(|hull| Mosaic::new(view, *layer, &hull, &assets)).transpose()
        };
        // Where a block lies in one tile and has one date, nothing is gained by keeping it.
        let is_passing = |(date, _): &(Date, _)| {
            let all = dataset.layers()[date.layer].assets();
            date.assets.iter().flat_map(|&number| all[number as usize].all_sources()).all(
                |source| {
                    let header = &source.opened().values.raster.header;
                    let corner =
                        view.grid.offset_of(&source.read_grid(), &Window::of_shape(header.shape));
                    let fits = |corner: Index| {
                        let own = tile.window.relative_to(corner);
                        (0..3).all(|it| {
                            own.start[it] % header.block[it] == 0
                                && own.end[it] % header.block[it] == 0
                        })
                    };
                    dataset.primary().is_stack() && header.block[Z] == 1 && corner.is_some_and(fits)
                },
            )
        };
        let dates = Vec::from_iter(self.wants((job, reader), layout, tile)?);
        for dates in dates.chunks(FETCHED_TOGETHER) {
            let mosaics = dates.iter().map(plan).collect::<Result<Vec<_>>>()?;
            let all = || mosaics.iter().flatten().map(|mosaic| (mosaic, true));
            let hint = PrefetchHint::new(reader.resources(), all(), !dates.iter().all(is_passing));
            let _fetches = Fetches::start(reader.resources(), all(), fetch_bytes);
            reader.serve(Some(&hint));
            for ((date @ Date { layer, .. }, wants), mosaic) in dates.iter().zip(&mosaics) {
                let Some(mosaic) = mosaic else { continue };
                let size = dataset.formats()?[*layer].data_type.size();
                let mut hand_out = |mosaic: &Mosaic, wants: &[Want]| {
                    let (values, states) = reader.mosaic(dataset, mosaic)?;
                    for want in wants {
                        let excerpt = &mut lock(&layout.samples[want.0 as usize].excerpt);
                        let out = &mut excerpt.bytes[want.1 as usize..];
                        cut((values, states, &mosaic.window), size, out, &window_of(*layer, want));
                    }
                    Result::<()>::Ok(())
                };
                if layout.samples[0].point.is_none() || !mosaic.misses_points(view) {
                    hand_out(mosaic, wants)?;
                    continue;
                }
                let (view, assets) = files(date);
                for want in wants {
                    let point = layout.samples[want.0 as usize].point.unwrap_or([0.5; 2]);
                    let pixel = (&window_of(*layer, want), point);
                    hand_out(&Mosaic::at_point(view, *layer, pixel, &assets)?, &[*want])?;
                }
            }
        }
        Ok(())
    }
}

/// Copies what a sample's `window` has of some pixels.
fn cut(
    (values, states, held): (&[u8], &[u8], &Window),
    size: usize,
    out: &mut [u8],
    window: &Window,
) {
    let (part, pixels) = (window.intersection(held), window.volume());
    let planes = values.chunks_exact(states.len() * size);
    let (out, out_states) = out.split_at_mut(planes.len() * pixels * size);
    for (from, to) in held.spans(&part).zip(window.spans(&part)) {
        for (out, plane) in out.chunks_exact_mut(pixels * size).zip(planes.clone()) {
            out[to.start * size..to.end * size]
                .copy_from_slice(&plane[from.start * size..from.end * size]);
        }
        out_states[to].copy_from_slice(&states[from]);
    }
}
