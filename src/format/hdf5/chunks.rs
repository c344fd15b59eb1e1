//! Finds the chunks of an HDF5 array, and undoes their filters.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::array::Hdf5Array;
use super::library::{self, ChunkRange, OpenArray};
use crate::error::Result;
use crate::format::array::{Dims, Filter, FilterBuffers, Tiling};
use crate::format::{Request, product};

/// The places of up to this many chunks are kept in the header.
const MAX_INLINE: usize = 64;
/// Before version 1.14, the library takes quadratic time to list chunks.
const MAX_LISTED: usize = 4096;

/// How a chunk is found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ChunkIndex {
    Inline(Box<[ChunkRange]>),
    /// In a list that is made on first use, and kept among the handles.
    Listed,
    /// The library fetches its stored bytes.
    Fetched,
}

struct List(Box<[ChunkRange]>);

/// The chunks along each axis.
fn counts(tiling: &Tiling) -> Dims {
    tiling.shape.iter().zip(&tiling.chunk).map(|(side, chunk)| side.div_ceil(*chunk)).collect()
}

fn count(tiling: &Tiling) -> usize {
    product(counts(tiling).into_iter().map(|count| count as usize))
}

fn list(array: &OpenArray, tiling: &Tiling) -> hdf5_metno::Result<Box<[ChunkRange]>> {
    let counts = counts(tiling);
    let strides = tiling.strides(&counts);
    let chunk = |number| {
        strides.iter().zip(&counts).map(|(stride, count)| number / stride % count).collect::<Dims>()
    };
    (0..count(tiling) as u64).map(|number| array.place(tiling, &chunk(number))).collect()
}

impl ChunkIndex {
    pub(super) fn choose(array: &OpenArray, tiling: &Tiling) -> hdf5_metno::Result<Self> {
        Ok(match count(tiling) {
            count if count > MAX_LISTED || !array.has_true_addresses()? => Self::Fetched,
            // Each step in time would have its own copy in a saved index.
            count if count > MAX_INLINE || tiling.axes.find('t').is_some() => Self::Listed,
            _ => Self::Inline(list(array, tiling)?),
        })
    }

    pub(super) fn fits(&self, tiling: &Tiling) -> bool {
        match self {
            Self::Inline(places) => places.len() == count(tiling),
            Self::Listed => count(tiling) <= MAX_LISTED,
            Self::Fetched => true,
        }
    }

    pub(super) fn handle_bytes(&self, tiling: &Tiling) -> usize {
        match self {
            Self::Inline(_) => 0,
            Self::Listed => count(tiling) * size_of::<ChunkRange>(),
            Self::Fetched => library::HANDLE_BYTES,
        }
    }

    /// Fills `out` with the stored numbers of `chunk`, unless it was never written.
    pub(super) fn load(
        &self,
        indexed: &Hdf5Array,
        filters: &[Filter],
        request: Request<'_>,
        chunk: &[u64],
        work: &mut FilterBuffers<'_>,
        out: &mut [u8],
    ) -> Result<bool> {
        let Request { raster, storage, .. } = request;
        let tiling = &indexed.tiling;
        let number = || {
            chunk.iter().zip(counts(tiling)).fold(0, |number, (at, count)| number * count + at)
                as usize
        };
        let ChunkRange(offset, len, skipped) = match self {
            Self::Inline(places) => places[number()],
            Self::Listed => {
                let make = || library::once(indexed, raster, |array| list(array, tiling)).map(List);
                let weight = self.handle_bytes(tiling);
                storage.checkout(&raster.address, Some(&raster.version), weight, make)?.0[number()]
            }
            Self::Fetched => {
                let room = if filters.is_empty() { &mut *out } else { &mut *work.stored };
                let place = library::with_array(indexed, request, |array| {
                    array.fetch(tiling, chunk, room)
                })?;
                storage.count(place.1 as usize);
                place
            }
        };
        if len == 0 {
            return Ok(false);
        }
        let is_applied = |number: &usize| skipped >> number & 1 == 0;
        let applied: SmallVec<[Filter; 8]> =
            (0..filters.len()).filter(is_applied).map(|number| filters[number]).collect();
        let decoded = match self {
            Self::Fetched => {
                if applied.is_empty() && !filters.is_empty() {
                    out.copy_from_slice(&work.stored[..out.len()]);
                }
                work.unfilter(&applied, len.into(), out, |_| Ok(()))
            }
            _ => indexed.with_file(request, |file| {
                work.unfilter(&applied, len.into(), out, |stored| file.read(offset, stored))
            }),
        };
        decoded?.map(|()| true).map_err(|cause| request.damaged(cause))
    }
}
