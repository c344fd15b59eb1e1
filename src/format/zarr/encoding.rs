//! Finds and decodes the chunks of a Zarr array.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::node::{Node, joined};
use super::shard::Sharding;
use crate::error::{Result, bail};
use crate::format::array::{Filter, Tiling};
use crate::format::codec::max_stored;
use crate::format::{Decoder, Encoding, Extent, Header, Metadata, Pixels, Raster, Request};
use crate::storage::{Storage, TRUST, if_found};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ZarrEncoding {
    /// The array's path from the raster's address, which may be that of a group.
    pub(super) path: String,
    /// What comes before the first number in a chunk's key, and what comes between them.
    pub(super) key: (String, char),
    /// Its chunks are those inside the shards, if there are any.
    pub(super) tiling: Tiling,
    pub(super) filters: Vec<Filter>,
    pub(super) sharding: Option<Sharding>,
}

impl Encoding for ZarrEncoding {
    fn name(&self) -> &'static str {
        "zarr"
    }

    fn codec(&self) -> &str {
        Filter::codec(&self.filters)
    }

    fn fits(&self, header: &Header, _: u64) -> bool {
        self.tiling.fits(header, false)
            && Filter::are_possible(&self.filters)
            && self.sharding.as_ref().is_none_or(|shards| shards.fits(self.tiling.shape.len()))
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        self.tiling.decode(request, decoder, self.filters.len(), |chunk, work, out| {
            let missing = || self.expect_array(request).map(|()| false);
            let Some(Extent { address, version, range }) = self.extent(request, chunk)? else {
                return missing();
            };
            let file = request.storage.open(&address, version.as_ref());
            // A shard whose index was read must still be there.
            let file = if version.is_some() { Some(file?) } else { if_found(file)? };
            let Some(mut file) = file else { return missing() };
            let len = range.end.min(file.version().len) - range.start;
            let decoded =
                work.unfilter(&self.filters, len, out, |stored| file.read(range.start, stored));
            file.verify()?;
            decoded?.map_err(|cause| request.damaged(format!("{cause} ({address})")))?;
            Ok(true)
        })
    }

    fn decode_bytes(&self, _: &Header, _: usize, bands: &[usize]) -> usize {
        let heap = Filter::heap_bytes(&self.filters, self.tiling.chunk_bytes());
        self.tiling.decode_bytes(bands, self.filters.len()) + heap + 2 * self.handle_bytes()
    }

    /// The attributes of the array, over those of the groups around it.
    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata> {
        let address = &raster.address;
        let address = if self.path.is_empty() { address.clone() } else { address.join(&self.path) };
        let node = Node::expect(storage, &address)?;
        let outer =
            node.ancestors(storage)?.into_iter().rev().flat_map(|(group, _)| group.attributes);
        Ok(self.tiling.describe(outer.chain(node.attributes).collect()).metadata)
    }

    fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        let most = max_stored(self.tiling.chunk_bytes()) as u64;
        let mut extents = Vec::new();
        for chunk in self.tiling.chunks(request) {
            if let Some(mut extent) = self.extent(request, &chunk)? {
                extent.range.end = extent.range.end.min(extent.range.start + most);
                extents.push(extent);
            }
        }
        Ok(extents)
    }

    fn handle_bytes(&self) -> usize {
        self.sharding.as_ref().map_or(0, Sharding::index_bytes)
    }
}

impl ZarrEncoding {
    /// Where a chunk is stored: a part of a shard, or a whole file. `None` if its shard lacks it.
    fn extent(&self, request: Request<'_>, chunk: &[u64]) -> Result<Option<Extent>> {
        let mut key = joined(&self.path, &self.key.0);
        for (dim, number) in chunk.iter().enumerate() {
            let in_file = self.sharding.as_ref().map_or(1, |sharding| sharding.chunks[dim]);
            let _ = write!(key, "{}{}", number / in_file, self.key.1);
        }
        key.pop();
        let address = request.raster.address.join(&key);
        match &self.sharding {
            Some(sharding) => sharding.find(request, address, chunk),
            None => Ok(Some(Extent { address, version: None, range: 0..u64::MAX })),
        }
    }

    /// A chunk that is missing because its whole array is must not read as the fill value.
    fn expect_array(&self, request: Request<'_>) -> Result<()> {
        let address = &request.raster.address;
        let documents =
            ["zarr.json", ".zarray"].map(|name| address.join(&joined(&self.path, name)));
        if !request.storage.has_any(&documents, TRUST)? {
            bail!(Read, "{address}: has gone since it was indexed; open the dataset again");
        }
        Ok(())
    }
}
