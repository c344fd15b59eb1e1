//! Shards: files of many chunks, with an index of where each is.

use serde::{Deserialize, Serialize};

use super::changes::expect_older;
use crate::error::{Result, error};
use crate::format::{Extent, Raster, product};
use crate::storage::{Address, FileVersion, Storage, if_found};

/// The most chunks in a shard.
pub(super) const MAX_CHUNKS: usize = 1 << 22;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sharding {
    /// The chunks in a shard, along each axis.
    pub chunks: Vec<u64>,
    pub index_is_first: bool,
    pub big_endian: bool,
    pub has_checksum: bool,
}

/// A shard's version and its entries as stored, or `None` if it was never written.
struct ShardIndex(Option<(FileVersion, Vec<u8>)>);

impl Sharding {
    pub(super) fn count(&self) -> usize {
        product(self.chunks.iter().map(|&count| count as usize))
    }

    pub(super) fn fits(&self, rank: usize) -> bool {
        self.chunks.len() == rank && (1..=MAX_CHUNKS).contains(&self.count())
    }

    pub(super) fn index_bytes(&self) -> usize {
        16 * self.count() + 4 * usize::from(self.has_checksum)
    }

    /// Where `chunk` lies in the shard at `address`, unless it was never written.
    pub(super) fn find(
        &self,
        storage: &Storage,
        raster: Option<&Raster>,
        address: Address,
        chunk: &[u64],
    ) -> Result<Option<Extent>> {
        let load = || self.load(storage, raster, &address);
        let key = raster.map(Raster::own_key);
        let index = storage.checkout(&address, key.as_ref(), self.index_bytes(), load)?;
        let Some((version, entries)) = &index.0 else { return Ok(None) };
        let entry = chunk
            .iter()
            .zip(&self.chunks)
            .fold(0, |entry, (number, count)| entry * count + number % count);
        let word = if self.big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
        match [0, 1].map(|field| word(entries.as_chunks().0[2 * entry as usize + field])) {
            [u64::MAX, u64::MAX] => Ok(None),
            [offset, len] if offset.saturating_add(len) <= version.len => Ok(Some(Extent {
                address,
                version: Some(version.clone()),
                range: offset..offset + len,
            })),
            _ => Err(damaged(&address, "it points past the end")),
        }
    }

    fn load(
        &self,
        storage: &Storage,
        raster: Option<&Raster>,
        address: &Address,
    ) -> Result<ShardIndex> {
        let Some(mut file) = if_found(storage.open(address, None))? else {
            return Ok(ShardIndex(None));
        };
        raster.map_or(Ok(()), |raster| expect_older(raster, address, &file))?;
        let last = file.version().len.checked_sub(self.index_bytes() as u64);
        let last = last.ok_or_else(|| damaged(address, "the file is too short for it"))?;
        let mut entries = vec![0; self.index_bytes()];
        file.read(if self.index_is_first { 0 } else { last }, &mut entries)?;
        file.verify()?;
        if self.has_checksum {
            let (checked, sum) = entries.split_at(16 * self.count());
            if crc32c::crc32c(checked).to_le_bytes() != sum {
                return Err(damaged(address, "its checksum is wrong"));
            }
        }
        Ok(ShardIndex(Some((file.version().clone(), entries))))
    }
}

fn damaged(shard: &Address, cause: &str) -> crate::Error {
    error!(Read, "{shard}: the index of this shard is damaged: {cause}; copy or write it again")
}
