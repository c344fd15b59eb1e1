//! What readers need of a budget, and as many of them as it allows.

use super::blocks::direct_pixels;
use super::{Reader, warp};
use crate::budget::{Budget, HANDLE_ROOM};
use crate::dataset::{Asset, BandGroup, Dataset, Marker};
use crate::error::Result;
use crate::geometry::{Index, Window, X};
use crate::runtime::{Bytes, THREAD_BYTES, parallel_with, system};
use crate::storage::Address;

/// Threads that wait on the network need no core.
const REMOTE_THREADS: usize = 16;

/// The memory that reading a dataset takes.
pub(crate) struct MemoryEstimate {
    /// For each [`Reader`].
    pub reader: usize,
    /// Once, for idle handles.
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
        let mut estimate = Self {
            reader: 0,
            shared: 0,
            decoded: 0,
            cached_pixel: Vec::new(),
            is_remote: false,
            block: (0, None),
        };
        let mut sheets = 0;
        let mut handle = 0;
        let included: Vec<&Asset> = dataset
            .placements()
            .iter()
            .filter(|placement| dataset.includes(placement))
            .map(|placement| dataset.asset(placement))
            .collect();
        for (number, (layer, format)) in dataset.layers().iter().zip(dataset.formats()?).enumerate()
        {
            let window = Window::of_shape(shapes[number]);
            let pixel = format.bands * format.data_type.size();
            let assets = if number == dataset.primary_number() {
                included.clone()
            } else {
                layer.assets().iter().collect()
            };
            let mut cached_pixel = 0;
            let mut seen = std::collections::HashSet::new();
            // Files of other parts can show through holes, so all count for the largest decode.
            for opened in layer
                .assets()
                .iter()
                .flat_map(Asset::all_sources)
                .map(|source| source.opened())
                .filter(|_| !window.is_empty())
            {
                let marker = if let Some(Marker::BandGroup(band_group)) = &opened.marker {
                    Some(&**band_group)
                } else {
                    None
                };
                for band_group @ BandGroup { raster, bands } in
                    [&opened.values].into_iter().chain(marker)
                {
                    let bytes = raster.decode_bytes(
                        direct_pixels(
                            band_group,
                            window.len(X).max(warp::source_pixels(pixel).isqrt()),
                        ),
                        bands,
                    );
                    if bytes > estimate.block.0 {
                        estimate.block = (bytes, Some(raster.address.clone()));
                    }
                    handle = handle.max(raster.handle_bytes());
                    estimate.is_remote |= raster.address.is_remote();
                }
            }
            for BandGroup { raster, bands } in assets
                .into_iter()
                .flat_map(Asset::all_sources)
                .map(|source| &source.opened().values)
            {
                if !raster.header.is_direct && seen.insert(raster.id) {
                    let bytes = Window::of_shape(raster.header.shape)
                        .volume()
                        .saturating_mul(bands.len() * raster.header.data_type.size());
                    estimate.decoded = estimate.decoded.saturating_add(bytes as u64);
                    cached_pixel = pixel;
                }
            }
            estimate.cached_pixel.push(cached_pixel);
            // An answer, a piece below it and a copy to cast, with states and a quality band; and
            // the source of a warp, twice for the same reason.
            let quality = if layer.quality.is_some() { size_of::<u64>() } else { 0 };
            let own = window.volume().saturating_mul(3 * pixel + 3 + quality);
            sheets = sheets.max(own.saturating_add(warp::source_pixels(pixel) * (pixel + 1)));
        }
        estimate.reader =
            sheets.saturating_add(estimate.block.0).saturating_add(handle + THREAD_BYTES);
        estimate.shared = if handle > 0 { HANDLE_ROOM } else { 0 };
        Ok(estimate)
    }

    /// For [`Reader::copy`] of windows up to `width` wide.
    pub(crate) fn of_band_groups(band_groups: &[BandGroup], width: usize) -> Self {
        let rasters = || band_groups.iter().map(|band_group| &band_group.raster);
        let decode = |band_group: &BandGroup| {
            band_group.raster.decode_bytes(direct_pixels(band_group, width), &band_group.bands)
        };
        let block = band_groups.iter().map(decode).max().unwrap_or(0);
        let handles: usize = rasters().map(|raster| raster.handle_bytes()).sum();
        Self {
            reader: block.saturating_add(handles + THREAD_BYTES),
            shared: if handles > 0 { HANDLE_ROOM } else { 0 },
            decoded: 0,
            cached_pixel: Vec::new(),
            is_remote: rasters().any(|raster| raster.address.is_remote()),
            block: (block, None),
        }
    }

    /// The threads to use if the user does not say.
    pub(crate) fn usual_threads(&self) -> usize {
        if self.is_remote { REMOTE_THREADS.max(system::cores()) } else { system::cores() }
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
}

/// `work(0..count)` in order, on as many readers as the dataset's budget allows. Each reads windows
/// of up to `shapes`, and needs `extra` bytes of its own.
pub(crate) fn with_readers<T: Send>(
    dataset: &Dataset,
    task: &str,
    count: usize,
    (shapes, extra): (&[Index], usize),
    work: impl Fn(&mut Reader, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let estimate = MemoryEstimate::new(dataset, shapes)?;
    let budget = Budget::new(dataset.config().memory);
    let resources = budget.resources();
    let each = estimate.reader.saturating_add(extra);
    let wanted = estimate.usual_threads();
    let threads =
        (resources.memory.unleased() / 2 / each).clamp(1, wanted.min(resources.max_open_files));
    let purpose = format!("one reader for {task}{}", estimate.explanation());
    let _lease = resources.lease((each * threads).saturating_add(estimate.shared), &purpose)?;
    parallel_with(task, count, threads, || Reader::new(resources.clone()), work)
}
