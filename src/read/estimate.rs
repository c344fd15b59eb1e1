//! What readers need of a budget, and as many of them as it allows.

use std::collections::HashSet;
use std::sync::Arc;

use super::blocks::direct_pixels;
use super::mosaic::Reader;
use super::warp;
use crate::budget::HANDLE_ROOM;
use crate::dataset::{Asset, BandGroup, Dataset, Kind, Source, Translation};
use crate::error::Result;
use crate::geometry::{Index, Window, X, aligned_copies};
use crate::runtime::{Bytes, THREAD_BYTES, cores, parallel_with};
use crate::storage::Address;

/// Threads that wait on the network need no core.
const REMOTE_THREADS: usize = 16;

/// The memory that reading a dataset takes.
#[derive(Clone, Default)]
pub(crate) struct MemoryEstimate {
    /// For each [`Reader`].
    pub reader: usize,
    /// Once, for idle handles and whatever else the readers share.
    pub shared: usize,
    /// All that would be cached if nothing were ever dropped.
    pub decoded: u64,
    /// Of that, the bytes in one pixel of each layer.
    pub cached_pixel: Vec<usize>,
    pub is_remote: bool,
    /// The largest decode, and its file.
    block: (usize, Option<Address>),
}

impl MemoryEstimate {
    /// For windows of the given shapes, one for each layer; an empty one is not read.
    pub(crate) fn new(dataset: &Dataset, shapes: &[Index]) -> Result<Self> {
        let mut estimate = Self::default();
        // A reader uses each of its buffers for all layers, so each grows to its largest use.
        let mut buffers = [0usize; 7];
        let mut handle = 0;
        let mut shapes = shapes.to_vec();
        // Masks that belong to one image each are read together with the images' states.
        for (number, layer) in dataset.layers().iter().enumerate() {
            let window = Window::of_shape(shapes[number]);
            let mut with_images = layer.assets().iter().filter(|asset| asset.namesake.is_some());
            if layer.kind == Kind::Mask && layer.assets().len() > 1 && with_images.next().is_some()
            {
                let images = &mut shapes[dataset.primary_number()];
                *images = std::cmp::max_by_key(*images, window.shape(), |shape| {
                    Window::of_shape(*shape).volume()
                });
                buffers[6] = window.volume().saturating_mul(size_of::<u32>()).max(buffers[6]);
            }
        }
        for (number, (layer, format)) in dataset.layers().iter().zip(dataset.formats()?).enumerate()
        {
            let window = Window::of_shape(shapes[number]);
            let pixel = format.bands * format.data_type.size();
            let cached = estimate.add_decoded(dataset, number);
            estimate.cached_pixel.push(if cached { pixel } else { 0 });
            if window.is_empty() {
                continue;
            }
            // Files of other parts can show through holes, so all count.
            let sources = || distinct(layer.assets().iter()).flat_map(Asset::all_sources);
            let warped = if layer.native.is_some() || may_warp(dataset, sources()) {
                warp::source_pixels(pixel)
            } else {
                0
            };
            // The bytes in a pixel of a file that is read aside, and of a mask band.
            let (mut stored, mut marks) = (0, 0);
            for opened in sources().map(Source::opened) {
                let data_type = opened.values.raster.header.data_type;
                if data_type != format.data_type || format.translation != Translation::None {
                    stored = stored.max(pixel_bytes(&opened.values));
                }
                marks = marks.max(opened.band_groups().nth(1).map_or(0, pixel_bytes));
                for band_group in opened.band_groups() {
                    estimate.add_file(band_group, window.len(X).max(warped.isqrt()));
                    handle = handle.max(band_group.raster.handle_bytes());
                }
            }
            let bytes =
                |each: usize, is_used| window.volume().saturating_mul(each * usize::from(is_used));
            let uses = [
                // The answer, with its states and those of a caller that wants none.
                bytes(pixel + 2, true),
                // A file below others.
                bytes(pixel + 1, layer.assets().len() > 1),
                window.volume().max(warped).saturating_mul(stored),
                window.volume().max(warped).saturating_mul(marks),
                bytes(size_of::<u64>(), layer.quality.is_some()),
                warped * (pixel + 1),
                0,
            ];
            buffers = std::array::from_fn(|buffer| uses[buffer].max(buffers[buffer]));
        }
        estimate.reader = buffers.into_iter().fold(estimate.block.0, usize::saturating_add);
        Ok(estimate.with_handles(handle))
    }

    /// For [`Reader::copy`] of windows up to `width` wide.
    pub(crate) fn of_band_groups(band_groups: &[BandGroup], width: usize) -> Self {
        let mut estimate = Self::default();
        band_groups.iter().for_each(|band_group| estimate.add_file(band_group, width));
        estimate.reader = estimate.block.0;
        estimate.with_handles(band_groups.iter().map(|group| group.raster.handle_bytes()).sum())
    }

    fn add_file(&mut self, band_group: &BandGroup, width: usize) {
        let BandGroup { raster, bands } = band_group;
        let bytes = raster.decode_bytes(direct_pixels(band_group, width), bands);
        if bytes > self.block.0 {
            self.block = (bytes, Some(raster.address.clone()));
        }
        self.is_remote |= raster.address.is_remote();
    }

    /// Counts what the cache could hold of a layer, and tells whether that is anything.
    fn add_decoded(&mut self, dataset: &Dataset, layer: usize) -> bool {
        let assets: Vec<&Asset> = if layer == dataset.primary_number() {
            let included =
                dataset.placements().iter().filter(|placement| dataset.includes(placement));
            included.map(|placement| dataset.asset(placement)).collect()
        } else {
            dataset.layers()[layer].assets().iter().collect()
        };
        let mut seen = HashSet::new();
        for source in distinct(assets.into_iter()).flat_map(Asset::all_sources) {
            let values @ BandGroup { raster, .. } = &source.opened().values;
            if !raster.header.is_direct && seen.insert(raster.id) {
                let pixels = Window::of_shape(raster.header.shape).volume();
                let steps = raster.header.step_count() as usize;
                let bytes = pixels.saturating_mul(steps).saturating_mul(pixel_bytes(values));
                self.decoded = self.decoded.saturating_add(bytes as u64);
            }
        }
        !seen.is_empty()
    }

    fn with_handles(self, bytes: usize) -> Self {
        let shared = if bytes > 0 { HANDLE_ROOM } else { 0 };
        Self { reader: self.reader.saturating_add(bytes + THREAD_BYTES), shared, ..self }
    }

    /// The threads to use if the user does not say.
    pub(crate) fn usual_threads(&self) -> usize {
        if self.is_remote { REMOTE_THREADS.max(cores(None)) } else { cores(None) }
    }

    /// Ends a sentence about what a budget must hold.
    pub(crate) fn explanation(&self) -> String {
        match &self.block {
            (bytes, Some(file)) if *bytes > 16 << 20 => format!(
                ", and {} to decode one block of {file}; `quadrat convert` rewrites it in small \
                 tiles",
                Bytes::rounded(*bytes)
            ),
            _ => String::new(),
        }
    }

    /// `work(0..count)` in order, on as many readers as the dataset's budget allows.
    pub(crate) fn run<T: Send>(
        &self,
        dataset: &Dataset,
        task: &str,
        count: usize,
        work: impl Fn(&mut Reader, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let budget = dataset.budget();
        let resources = budget.resources();
        let purpose = format!("one reader for {task}{}", self.explanation());
        let (threads, _lease) = resources.lease(&purpose, |plan| {
            plan.require(self.shared);
            plan.threads(self.reader, self.usual_threads().min(resources.max_open_files).min(count))
        })?;
        let results = parallel_with(task, count, threads, || Reader::new(resources.clone()), work);
        resources.storage.close_idle();
        results
    }
}

fn pixel_bytes(band_group: &BandGroup) -> usize {
    band_group.bands.len() * band_group.raster.header.data_type.size()
}

/// Leaves out the assets that are only further steps of the one before.
fn distinct<'a>(assets: impl Iterator<Item = &'a Asset>) -> impl Iterator<Item = &'a Asset> {
    let mut last: Option<&Asset> = None;
    assets.filter(move |asset| {
        let is_same = |(a, b): (&Source, &Source)| Arc::ptr_eq(a.opened(), b.opened());
        last.replace(asset).is_none_or(|last| {
            asset.main().step == 0 || !last.all_sources().zip(asset.all_sources()).all(is_same)
        })
    })
}

/// False if all scenes and all of `sources` lie on one lattice.
/// The most pixels that are read of a layer for each of a deformed window's footprint.
pub(crate) fn footprint_growth(dataset: &Dataset, layer: usize) -> f64 {
    let assets = dataset.layers().get(layer).map_or(&[][..], |layer| layer.assets());
    let sources = distinct(assets.iter()).flat_map(Asset::all_sources);
    if may_warp(dataset, sources) { super::places::MAX_GROWTH } else { 1.0 }
}

fn may_warp<'a>(dataset: &Dataset, mut sources: impl Iterator<Item = &'a Source>) -> bool {
    let Some(first) = dataset.scenes().first() else { return false };
    // The dates of a series are scenes on one grid.
    let places = dataset.scenes().chunk_by(|a, b| a.hull == b.hull && a.grid == b.grid);
    let hull = places.map(|same| &same[0]).try_fold(first.hull, |hull, scene| {
        Some(hull.hull(&scene.hull.shifted(first.grid.offset_of(&scene.grid, &scene.hull)?)))
    });
    sources.any(|source| {
        let extent = Window::of_shape(source.opened().values.raster.header.shape);
        hull.is_none_or(|hull| {
            aligned_copies(&source.read_grid(), &extent, &first.grid, &hull).is_none()
        })
    })
}

/// [`MemoryEstimate::run`] for readers of windows up to `shapes`, with `extra` bytes each.
pub(crate) fn with_readers<T: Send>(
    dataset: &Dataset,
    task: &str,
    count: usize,
    (shapes, extra): (&[Index], usize),
    work: impl Fn(&mut Reader, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut estimate = MemoryEstimate::new(dataset, shapes)?;
    estimate.reader = estimate.reader.saturating_add(extra);
    estimate.run(dataset, task, count, work)
}
