//! Zarr v3. Every byte is written once, in its final place.

mod coordinates;
mod keys;
mod metadata;
mod node;
mod own;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use keys::{Plane, key, write_at};
pub(super) use keys::{moved_key, values_name};
pub(super) use metadata::write as write_metadata;
pub(super) use own::{JOBS, PLAN, is_own};

use super::Codec;
use crate::error::Result;
use crate::format::for_type;
use crate::geometry::{Index, Window};
use crate::output::{Output, size_of_tree};
use crate::runtime::lock;
use crate::write::blocks::{BlockId, BlockLayout, Compression, EncodeBuffers};

/// The offset and length of a chunk that a shard does not hold.
const ABSENT: [u64; 2] = [u64::MAX; 2];

#[derive(Default)]
pub(super) struct Zarr {
    /// Those that still await chunks.
    shards: Mutex<HashMap<PathBuf, Shard>>,
    /// The bytes of all chunks and shards so far. Readers would take a lost one for nodata.
    written: AtomicU64,
}

/// Chunks are appended as they come, and the index follows the last.
struct Shard {
    index: Vec<[u64; 2]>,
    len: u64,
    awaited: usize,
}

impl Zarr {
    pub(super) fn store(
        &self,
        layout: &BlockLayout,
        output: &Output,
        id: &BlockId,
        block: &[u8],
        buffers: &mut EncodeBuffers,
    ) -> Result<()> {
        let contents = &layout.contents;
        let (values, mask) = block.split_at(layout.value_bytes());
        let fill = for_type!(contents.data_type, T => {
            bytemuck::bytes_of(&contents.fill().to::<T>()).to_vec()
        });
        let planes = [(Plane::Values, values, &fill[..]), (Plane::Mask, mask, &[0])];
        for (plane, bytes, fill) in planes.into_iter().filter(|plane| !plane.1.is_empty()) {
            let chunk = if repeats(bytes, fill) {
                &[]
            } else if layout.compression.codec == Codec::None {
                bytes
            } else {
                let out = buffers.packed.bytes(Compression::bound(bytes.len()))?;
                let len = buffers.compressor.compress(layout.compression, bytes, out)?;
                &out[..len]
            };
            self.written.fetch_add(chunk.len() as u64, Relaxed);
            let file = output.path().join(key(layout, id, plane));
            match layout.shard {
                Some(shard) => self.append(layout, id, shard, &file, chunk),
                None => write_at(&file, chunk, 0),
            }
            .map_err(|cause| output.failed(cause))?;
        }
        Ok(())
    }

    fn append(
        &self,
        layout: &BlockLayout,
        id: &BlockId,
        shape: Index,
        file: &Path,
        chunk: &[u8],
    ) -> io::Result<()> {
        let start = std::array::from_fn(|axis| id.block.start[axis] / shape[axis] * shape[axis]);
        let numbers = Window::new(start, shape).tile_numbers(layout.block);
        let mut shards = lock(&self.shards);
        let shard = shards.entry(file.into()).or_insert_with(|| Shard {
            index: vec![ABSENT; numbers.volume()],
            len: 0,
            awaited: numbers.intersection(&layout.numbers(id.level)).volume(),
        });
        let at = shard.len;
        if !chunk.is_empty() {
            let entry = numbers.offset(id.block.tile_numbers(layout.block).start);
            shard.index[entry] = [at, chunk.len() as u64];
        }
        shard.len += chunk.len() as u64;
        shard.awaited -= 1;
        let whole = if shard.awaited == 0 { shards.remove(file) } else { None };
        drop(shards);
        write_at(file, chunk, at)?;
        if let Some(Shard { index, len, .. }) = whole.filter(|shard| shard.len > 0) {
            let index: &[u8] = bytemuck::cast_slice(&index);
            self.written.fetch_add(index.len() as u64 + 4, Relaxed);
            write_at(file, index, len)?;
            write_at(file, &crc32c::crc32c(index).to_le_bytes(), len + index.len() as u64)?;
        }
        Ok(())
    }

    /// The metadata comes last, so that no reader takes what a kill leaves for a store.
    pub(super) fn finish(self, layout: &BlockLayout, output: Output) -> Result<()> {
        if size_of_tree(&output.path()) < self.written.into_inner() {
            return Err(output.lost_files());
        }
        metadata::write(layout, &output.path()).map_err(|cause| output.failed(cause))?;
        output.finish()
    }
}

/// Whether `bytes` is nothing but `value`, over and over.
fn repeats(bytes: &[u8], value: &[u8]) -> bool {
    bytes.starts_with(value) && bytes[value.len()..] == bytes[..bytes.len() - value.len()]
}
