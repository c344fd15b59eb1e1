//! Finds the chunks of an HDF5 array, and undoes their filters.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::library::{self, ChunkRange, OpenArray, Outcome};
use crate::error::Result;
use crate::format::array::{Dims, Filter, FilterBuffers, Tiling};
use crate::format::container::InnerArray;
use crate::format::{Extent, Request, product};

/// The places of up to this many chunks are kept in the header.
const MAX_INLINE: usize = 64;
/// A list of more would take more memory than the library's open file.
const MAX_LISTED: usize = 1 << 16;
/// The neighbours that are looked up together. In a remote file, each few dozen cost a request.
const LOCAL_RUN: usize = 256;
const REMOTE_RUN: usize = 16;

/// How a chunk is found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ChunkIndex {
    Inline(Box<[ChunkRange]>),
    /// In a list that is filled as it is used, and kept among the handles.
    Listed,
    /// The library is asked each time.
    Searched,
}

/// The runs of chunks that have been looked up.
struct List(Vec<Option<Box<[ChunkRange]>>>);

/// An array's chunks, numbered in C order.
pub(super) struct ChunkGrid<'a> {
    sides: &'a [u64],
    /// The chunks along each axis.
    counts: Dims,
    /// What one takes when it is decoded.
    bytes: usize,
}

impl<'a> ChunkGrid<'a> {
    pub(super) fn new(shape: &[u64], sides: &'a [u64], bytes: usize) -> Self {
        let counts = shape.iter().zip(sides).map(|(side, chunk)| side.div_ceil(*chunk)).collect();
        Self { sides, counts, bytes }
    }

    fn of(tiling: &'a Tiling) -> Self {
        Self::new(&tiling.shape, &tiling.chunk, tiling.chunk_bytes())
    }

    pub(super) fn count(&self) -> usize {
        product(self.counts.iter().map(|&count| count as usize))
    }

    fn number(&self, chunk: &[u64]) -> usize {
        chunk.iter().zip(&self.counts).fold(0, |number, (at, count)| number * count + at) as usize
    }

    /// The first value of the chunk that has this number.
    pub(super) fn start(&self, number: usize) -> Dims {
        let mut rest = number as u64;
        let mut start = self.counts.clone();
        for (at, side) in start.iter_mut().zip(self.sides).rev() {
            (*at, rest) = (rest % *at * side, rest / *at);
        }
        start
    }

    pub(super) fn places(
        &self,
        array: &OpenArray,
        numbers: Range<usize>,
    ) -> Outcome<Box<[ChunkRange]>> {
        let numbers = numbers.start..numbers.end.min(self.count());
        numbers.map(|number| array.place(&self.start(number), self.bytes)).collect()
    }
}

impl ChunkRange {
    pub(super) fn range(self) -> Range<u64> {
        self.0..self.0.saturating_add(self.1.into())
    }

    /// Those of the array's `filters` that this chunk went through.
    pub(super) fn applied(self, filters: &[Filter]) -> SmallVec<[Filter; 8]> {
        let is_applied = |number: &usize| self.2 >> number & 1 == 0;
        (0..filters.len()).filter(is_applied).map(|number| filters[number]).collect()
    }
}

impl ChunkIndex {
    pub(super) fn choose(array: &OpenArray, tiling: &Tiling) -> Outcome<Self> {
        let grid = ChunkGrid::of(tiling);
        Ok(match grid.count() {
            count @ ..=MAX_INLINE => Self::Inline(grid.places(array, 0..count)?),
            count if count <= MAX_LISTED => Self::Listed,
            _ => Self::Searched,
        })
    }

    pub(super) fn fits(&self, tiling: &Tiling) -> bool {
        let count = ChunkGrid::of(tiling).count();
        match self {
            Self::Inline(places) => places.len() == count,
            Self::Listed => count <= MAX_LISTED,
            Self::Searched => true,
        }
    }

    pub(super) fn handle_bytes(&self, tiling: &Tiling) -> usize {
        match self {
            Self::Inline(_) => 0,
            Self::Listed => ChunkGrid::of(tiling).count() * (size_of::<ChunkRange>() + 2),
            Self::Searched => library::HANDLE_BYTES,
        }
    }

    fn find(
        &self,
        indexed: &InnerArray,
        request: Request<'_>,
        chunk: &[u64],
    ) -> Result<ChunkRange> {
        let Request { raster, storage, .. } = request;
        let grid = ChunkGrid::of(&indexed.tiling);
        match self {
            Self::Inline(places) => Ok(places[grid.number(chunk)]),
            Self::Listed => {
                let len = if raster.address.is_remote() { REMOTE_RUN } else { LOCAL_RUN };
                let empty = || Ok(List(vec![None; grid.count().div_ceil(len)]));
                let weight = self.handle_bytes(&indexed.tiling);
                let mut list =
                    storage.checkout(&raster.address, Some(&raster.version), weight, empty)?;
                let number = grid.number(chunk);
                let first = number - number % len;
                let run = match &mut list.0[number / len] {
                    Some(run) => run,
                    unknown => unknown.insert(library::once(indexed, storage, raster, |array| {
                        grid.places(array, first..first + len)
                    })?),
                };
                Ok(run[number - first])
            }
            Self::Searched => library::with_array(indexed, request, |array| {
                array.place(&library::start(grid.sides, chunk), grid.bytes)
            }),
        }
    }

    pub(super) fn extents(
        &self,
        indexed: &InnerArray,
        request: Request<'_>,
    ) -> Result<Vec<Extent>> {
        let place = |chunk: Dims| self.find(indexed, request, &chunk).map(ChunkRange::range);
        let mut ranges = indexed.tiling.chunks(request).map(place).collect::<Result<Vec<_>>>()?;
        ranges.retain(|range| !range.is_empty());
        Ok(indexed.extents(request.raster, ranges))
    }

    /// Fills `out` with the stored numbers of `chunk`, unless it was never written.
    pub(super) fn load(
        &self,
        indexed: &InnerArray,
        filters: &[Filter],
        request: Request<'_>,
        chunk: &[u64],
        work: &mut FilterBuffers<'_>,
        out: &mut [u8],
    ) -> Result<bool> {
        let place @ ChunkRange(offset, len, _) = self.find(indexed, request, chunk)?;
        // A local file is checked even so, since a new one may have the chunk that this one lacked.
        let decoded = indexed.with_file(request, |file| match len {
            0 => Ok(Ok(())),
            _ => {
                work.unfilter(&place.applied(filters), len.into(), out, |it| file.read(offset, it))
            }
        });
        decoded?.map(|()| len > 0).map_err(|cause| request.damaged(cause))
    }
}
