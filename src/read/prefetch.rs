//! Tells the cache and the storage of reads that are yet to come.

use std::ops::Range;
use std::sync::Arc;

use super::Mosaic;
use super::blocks::{key, steps};
use crate::budget::{Key, Resources};
use crate::dataset::BandGroup;
use crate::error::Result;
use crate::format::Extent;
use crate::geometry::{Window, Z};
use crate::storage::Prefetch;

/// What the cache keeps for each announced window, with its share of the tables.
pub(crate) const WANT_BYTES: usize = 384;

/// About how many pixels fill the page that even the smallest piece takes.
const PAGE_PIXELS: usize = 1024;

/// The blocks that a sample will want. The cache keeps its pieces of them until this is dropped.
pub(crate) struct PrefetchHint {
    resources: Arc<Resources>,
    keys: Vec<Key>,
    turn: u64,
    keeps_whole_blocks: bool,
    bytes: usize,
}

/// Requests that are under way for a sample. Their bytes are held until this is dropped.
#[derive(Default)]
pub(crate) struct Fetches {
    _prefetches: Vec<Prefetch>,
    pub bytes: usize,
}

impl PrefetchHint {
    /// Each mosaic comes with whether the states of its pixels will be asked for.
    pub(crate) fn new<'a>(
        resources: &Arc<Resources>,
        mosaics: impl Iterator<Item = (&'a Mosaic, bool)>,
        keeps_whole_blocks: bool,
    ) -> Self {
        let mut wants = Vec::new();
        let mut in_series = Vec::new();
        let mut bytes = 0;
        for (mosaic, with_states) in mosaics {
            bytes += mosaic.bytes();
            mosaic.for_each_read(with_states, &mut |band_group, window| {
                let header = &band_group.raster.header;
                let has_steps = !header.is_volume && header.block[Z] > 1;
                if has_steps { &mut in_series } else { &mut wants }
                    .extend(wants_of(band_group, window));
            });
        }
        join_steps(in_series, &mut wants);
        Self::of_wants(resources, &wants, keeps_whole_blocks, bytes)
    }

    /// For one [`Reader::copy`](super::Reader::copy) of `window` from each band group.
    pub(crate) fn of_copy(
        resources: &Arc<Resources>,
        band_groups: &[BandGroup],
        step: u32,
        window: &Window,
    ) -> Self {
        let wants = band_groups.iter().flat_map(|band_group| {
            wants_of(band_group, &band_group.raster.header.at_step(step, window))
                .collect::<Vec<_>>()
        });
        Self::of_wants(resources, &Vec::from_iter(wants), false, 0)
    }

    fn of_wants(
        resources: &Arc<Resources>,
        wants: &[(Key, Window)],
        keeps_whole_blocks: bool,
        bytes: usize,
    ) -> Self {
        let turn = resources.cache.announce(wants);
        let keys = wants.iter().map(|want| want.0).collect();
        let bytes = bytes + wants.len() * WANT_BYTES;
        Self { resources: resources.clone(), keys, turn, keeps_whole_blocks, bytes }
    }

    pub(super) fn turn(&self) -> Option<u64> {
        (!self.keeps_whole_blocks).then_some(self.turn)
    }

    /// About how much memory it and its plans hold.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

fn wants_of(band_group: &BandGroup, window: &Window) -> impl Iterator<Item = (Key, Window)> {
    let cached = (!band_group.raster.header.is_direct).then(|| steps(band_group, window));
    cached.into_iter().flatten().map(|(block, part)| (key(band_group, &block), part))
}

/// Adds one sample's wants of blocks that hold many steps. Its first read of a block decodes it,
/// and the later ones share a piece unless that would be mostly steps that nobody wants.
fn join_steps(mut steps: Vec<(Key, Window)>, wants: &mut Vec<(Key, Window)>) {
    steps.sort_by_key(|want| want.0);
    for same in steps.chunk_by(|a, b| a.0 == b.0) {
        wants.push(same[0]);
        let first = wants.len();
        let mut wanted = 0;
        for &(key, window) in &same[1..] {
            wanted += window.volume();
            match wants[first..].last_mut() {
                Some((_, last)) if last.hull(&window).volume() <= 2 * wanted + PAGE_PIXELS => {
                    *last = last.hull(&window);
                }
                _ => {
                    wanted = window.volume();
                    wants.push((key, window));
                }
            }
        }
    }
}

impl Drop for PrefetchHint {
    fn drop(&mut self) {
        self.resources.cache.withdraw(self.turn, &self.keys);
    }
}

impl Fetches {
    /// Asks for up to `room` bytes of the remote blocks that announced mosaics need, and that are
    /// neither cached nor asked for already. Whatever fails here fails again when it is read.
    pub(crate) fn start<'a>(
        resources: &Resources,
        mosaics: impl Iterator<Item = (&'a Mosaic, bool)>,
        room: usize,
    ) -> Self {
        let mut extents: Vec<Extent> = Vec::new();
        for (mosaic, with_states) in mosaics {
            mosaic.for_each_read(with_states, &mut |band_group, window| {
                let raster = &band_group.raster;
                let steps = steps(band_group, window).filter(|_| raster.address.is_remote());
                let missing = steps.filter(|(block, part)| {
                    raster.header.is_direct
                        || resources.cache.begin_fetch(&key(band_group, block), part)
                });
                let found: Result<Vec<_>> = missing
                    .map(|(block, _)| raster.extents(&resources.storage, &block, &band_group.bands))
                    .collect();
                extents.extend(found.into_iter().flatten().flatten());
            });
        }
        let mut bytes = 0;
        extents.retain(|extent| {
            let len = (extent.range.end - extent.range.start) as usize;
            (len <= room - bytes).then(|| bytes += len).is_some()
        });
        let request = |same: &[Extent]| {
            let ranges: Vec<Range<u64>> = same.iter().map(|extent| extent.range.clone()).collect();
            resources.storage.prefetch(&same[0].address, same[0].version.as_ref(), &ranges)
        };
        Self {
            _prefetches: extents.chunk_by(|a, b| a.address == b.address).map(request).collect(),
            bytes,
        }
    }
}
