//! Zarr arrays, of version 2 or 3, local or remote.

mod describe;
mod geo;
mod layout;
mod multiscale;
mod node;
mod shard;
mod version;

use std::fmt::Write;

pub(super) use describe::{describe, metadata};
use serde::{Deserialize, Serialize};
use shard::Sharding;
pub(super) use version::version;

use super::array::{Filter, Tiling};
use super::codec::{damaged, max_stored};
use super::{Decoder, Extent, Header, Pixels, Request};
use crate::error::{Result, bail};
use crate::storage::{Address, File, FileVersion, TRUST, if_found};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// The array's path from the raster's address, which may be that of a group.
    path: String,
    /// What comes before the first number in a chunk's key, and what comes between them.
    key: (String, char),
    /// Its chunks are those inside the shards, if there are any.
    tiling: Tiling,
    filters: Vec<Filter>,
    sharding: Option<Sharding>,
}

/// Where a chunk is stored.
struct Place {
    address: Address,
    /// In a shard: its version, and the chunk's offset and length.
    within: Option<(FileVersion, [u64; 2])>,
}

impl Layout {
    pub(super) fn fits(&self, header: &Header) -> bool {
        self.tiling.fits(header, false)
            && Filter::are_possible(&self.filters)
            && self.sharding.as_ref().is_none_or(|shards| shards.fits(self.tiling.shape.len()))
    }

    pub(super) fn decode<'a>(
        &self,
        request: Request<'_>,
        decoder: &'a mut Decoder,
    ) -> Result<Pixels<'a>> {
        self.tiling.decode(request, decoder, self.filters.len(), |chunk, work, out| {
            let Some((address, mut file, [offset, len])) = self.open(request, chunk)? else {
                return self.expect_array(request).map(|()| false);
            };
            let decoded =
                work.unfilter(&self.filters, len, out, |stored| file.read(offset, stored));
            file.verify()?;
            decoded?.map_err(|cause| damaged(&request, format!("{cause} ({address})")))?;
            Ok(true)
        })
    }

    pub(super) fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        let most = max_stored(self.tiling.chunk_bytes()) as u64;
        let extent = |Place { address, within }| match within {
            Some((version, [offset, len])) => {
                Extent { address, version: Some(version), range: offset..offset + len.min(most) }
            }
            None => Extent { address, version: None, range: 0..most },
        };
        let places =
            self.tiling.chunks(request).filter_map(|chunk| self.place(request, &chunk).transpose());
        places.map(|place| place.map(extent)).collect()
    }

    pub(super) fn decode_bytes(&self, bands: &[usize]) -> usize {
        let heap = Filter::heap_bytes(&self.filters, self.tiling.chunk_bytes());
        self.tiling.decode_bytes(bands, self.filters.len()) + heap + 2 * self.handle_bytes()
    }

    pub(super) fn handle_bytes(&self) -> usize {
        self.sharding.as_ref().map_or(0, Sharding::index_bytes)
    }

    pub(super) fn codec(&self) -> &'static str {
        Filter::codec(&self.filters)
    }

    /// The file of a chunk or shard.
    fn address(&self, request: Request<'_>, numbers: impl Iterator<Item = u64>) -> Address {
        let mut key = node::joined(&self.path, &self.key.0);
        for number in numbers {
            let _ = write!(key, "{number}{}", self.key.1);
        }
        key.pop();
        request.raster.address.join(&key)
    }

    /// `None` if the chunk is known to be missing.
    fn place(&self, request: Request<'_>, chunk: &[u64]) -> Result<Option<Place>> {
        let Some(sharding) = &self.sharding else {
            return Ok(Some(Place {
                address: self.address(request, chunk.iter().copied()),
                within: None,
            }));
        };
        let address = self.address(request, sharding.shard_of(chunk));
        let within = sharding.find(request, &address, chunk)?;
        Ok(within.is_some().then_some(Place { address, within }))
    }

    fn open<'a>(
        &self,
        request: Request<'a>,
        chunk: &[u64],
    ) -> Result<Option<(Address, File<'a>, [u64; 2])>> {
        let Some(Place { address, within }) = self.place(request, chunk)? else { return Ok(None) };
        let (file, range) = match within {
            Some((version, range)) => (request.storage.open(&address, Some(&version))?, range),
            None => {
                let Some(file) = if_found(request.storage.open(&address, None))? else {
                    return Ok(None);
                };
                let len = file.version().len;
                (file, [0, len])
            }
        };
        Ok(Some((address, file, range)))
    }

    /// A chunk that is missing because its whole array is must not read as the fill value.
    fn expect_array(&self, request: Request<'_>) -> Result<()> {
        let address = &request.raster.address;
        let documents =
            ["zarr.json", ".zarray"].map(|name| address.join(&node::joined(&self.path, name)));
        if !request.storage.has_any(&documents, TRUST)? {
            bail!(Read, "{address}: has gone since it was indexed; open the dataset again");
        }
        Ok(())
    }
}
