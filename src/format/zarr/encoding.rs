//! Finds and decodes the chunks of a Zarr array.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::changes::{Document, expect_older};
use super::multiscale::Multiscale;
use super::node::{Node, joined};
use super::shard::Sharding;
use super::version;
use crate::error::Result;
use crate::format::array::{Filter, Tiling};
use crate::format::codec::max_stored;
use crate::format::{Decoder, Encoding, Extent, Header, Metadata, Pixels, Raster, Request};
use crate::storage::{Address, Storage, if_found};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ZarrEncoding {
    /// The array's path from the raster's address, which may be that of a group.
    pub(super) path: String,
    pub(super) document: Option<Document>,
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
        let Request { storage, raster, .. } = request;
        self.tiling.decode(request, decoder, self.filters.len(), |chunk, work, out| {
            let missing = || {
                let address = self.address(&raster.address, chunk);
                let mut document = self.document.iter();
                document
                    .try_for_each(|it| it.after_missing(storage, raster, &address))
                    .map(|()| false)
            };
            let extent = self.extent(storage, &raster.address, Some(raster), chunk)?;
            let Some(Extent { address, version, range }) = extent else { return missing() };
            let file = storage.open(&address, version.as_ref());
            // A shard whose index was read must still be there.
            let file = if version.is_some() { Some(file?) } else { if_found(file)? };
            let Some(mut file) = file else { return missing() };
            expect_older(raster, &address, &file)?;
            let len = range.end.min(file.version().len) - range.start;
            let decoded =
                work.unfilter(&self.filters, len, out, |stored| file.read(range.start, stored));
            self.document.iter().try_for_each(|it| it.after_reading(storage, raster, &file))?;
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
        let node = Node::expect(storage, &self.array(raster))?;
        let ancestors = node.ancestors(storage)?;
        let time_step = ancestors.iter().find_map(|(group, _)| Multiscale::of(group)?.time_step());
        let outer = ancestors.into_iter().rev().flat_map(|(group, _)| group.attributes);
        Ok(Metadata {
            time_step,
            ..Metadata::of_attributes(outer.chain(node.attributes).collect())
        })
    }

    fn contents_version(&self, _: &Storage, raster: &Raster) -> Result<Option<String>> {
        version::of_contents(&self.array(raster))
    }

    fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        let most = max_stored(self.tiling.chunk_bytes()) as u64;
        let Request { storage, raster, .. } = request;
        let mut extents = Vec::new();
        for chunk in self.tiling.chunks(request) {
            if let Some(mut extent) = self.extent(storage, &raster.address, Some(raster), &chunk)? {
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
    fn array(&self, raster: &Raster) -> Address {
        if self.path.is_empty() { raster.address.clone() } else { raster.address.join(&self.path) }
    }

    /// The file that would hold a chunk, if `root` is where its path starts.
    fn address(&self, root: &Address, chunk: &[u64]) -> Address {
        let mut key = joined(&self.path, &self.key.0);
        for (dim, number) in chunk.iter().enumerate() {
            let in_file = self.sharding.as_ref().map_or(1, |sharding| sharding.chunks[dim]);
            let _ = write!(key, "{}{}", number / in_file, self.key.1);
        }
        key.pop();
        // Version 2 has no other key for the one chunk of an array without axes.
        root.join(if key.is_empty() { "0" } else { &key })
    }

    /// Where a chunk is stored: a part of a shard, or a whole file. `None` if its shard lacks it.
    pub(super) fn extent(
        &self,
        storage: &Storage,
        root: &Address,
        raster: Option<&Raster>,
        chunk: &[u64],
    ) -> Result<Option<Extent>> {
        let address = self.address(root, chunk);
        match &self.sharding {
            Some(sharding) => sharding.find(storage, raster, address, chunk),
            None => Ok(Some(Extent { address, version: None, range: 0..u64::MAX })),
        }
    }
}
