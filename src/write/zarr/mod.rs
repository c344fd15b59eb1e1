//! Zarr v3. Every byte is written once, in its final place.

mod metadata;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::Codec;
use super::compress::Compression;
use super::layout::{Format, Layout, Place};
use super::target::Tools;
use crate::error::Result;
use crate::format::{Value, for_type};
use crate::geometry::{Index, Window};
use crate::output::Output;
use crate::runtime::lock;

/// The offset and length of a chunk that a shard does not hold.
const ABSENT: [u64; 2] = [u64::MAX; 2];

#[derive(Clone, Copy, PartialEq)]
enum Plane {
    Values,
    Mask,
}

#[derive(Default)]
pub(super) struct Zarr {
    /// Those that still await chunks.
    shards: Mutex<HashMap<PathBuf, Shard>>,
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
        layout: &Layout,
        output: &Output,
        place: &Place,
        block: &[u8],
        tools: &mut Tools,
    ) -> Result<()> {
        let contents = &layout.contents;
        let (values, mask) = block.split_at(layout.value_bytes());
        let fill = for_type!(contents.data_type, T => {
            bytemuck::bytes_of(&T::from_f64(contents.fill())).to_vec()
        });
        let planes = [(Plane::Values, values, &fill[..]), (Plane::Mask, mask, &[0])];
        for (plane, bytes, fill) in planes.into_iter().filter(|plane| !plane.1.is_empty()) {
            let chunk = if repeats(bytes, fill) {
                &[]
            } else if layout.compression.codec == Codec::None {
                bytes
            } else {
                let out = tools.packed.bytes(Compression::bound(bytes.len()))?;
                let len =
                    tools.compressor.compress(layout.compression, Format::Zarr, bytes, out)?;
                &out[..len]
            };
            let file = output.path().join(key(layout, place, plane));
            match layout.shard {
                Some(shard) => self.append(layout, place, shard, &file, chunk),
                None => write_at(&file, chunk, 0),
            }
            .map_err(|cause| output.failed(cause))?;
        }
        Ok(())
    }

    fn append(
        &self,
        layout: &Layout,
        place: &Place,
        shape: Index,
        file: &Path,
        chunk: &[u8],
    ) -> io::Result<()> {
        let start = std::array::from_fn(|axis| place.block.start[axis] / shape[axis] * shape[axis]);
        let numbers = Window::new(start, shape).tile_numbers(layout.block);
        let mut shards = lock(&self.shards);
        let shard = shards.entry(file.into()).or_insert_with(|| Shard {
            index: vec![ABSENT; numbers.volume()],
            len: 0,
            awaited: numbers.intersection(&layout.numbers(place.level)).volume(),
        });
        let at = shard.len;
        if !chunk.is_empty() {
            let entry = numbers.offset(place.block.tile_numbers(layout.block).start);
            shard.index[entry] = [at, chunk.len() as u64];
        }
        shard.len += chunk.len() as u64;
        shard.awaited -= 1;
        let whole = if shard.awaited == 0 { shards.remove(file) } else { None };
        drop(shards);
        write_at(file, chunk, at)?;
        if let Some(Shard { index, len, .. }) = whole.filter(|shard| shard.len > 0) {
            let index: &[u8] = bytemuck::cast_slice(&index);
            write_at(file, index, len)?;
            write_at(file, &crc32c::crc32c(index).to_le_bytes(), len + index.len() as u64)?;
        }
        Ok(())
    }

    /// The metadata comes last, so that no reader takes what a kill leaves for a store.
    pub(super) fn finish(self, layout: &Layout, output: Output) -> Result<()> {
        metadata::write(layout, &output.path()).map_err(|cause| output.failed(cause))?;
        output.finish()
    }
}

/// Whether `bytes` is nothing but `value`, over and over.
fn repeats(bytes: &[u8], value: &[u8]) -> bool {
    bytes.starts_with(value) && bytes[value.len()..] == bytes[..bytes.len() - value.len()]
}

/// Where an array is in the store. A mask lies beside its values.
fn array_path(layout: &Layout, level: usize, plane: Plane) -> String {
    match (layout.contents.is_map(), plane) {
        (true, Plane::Values) => format!("{}data", map_group(level)),
        (true, Plane::Mask) => format!("{}mask", map_group(level)),
        (false, Plane::Values) => level.to_string(),
        (false, Plane::Mask) => format!("mask_{level}"),
    }
}

/// Each level of a map has a group, as its axes have their own coordinates.
fn map_group(level: usize) -> String {
    if level == 0 { String::new() } else { format!("{level}/") }
}

/// One item for each axis that an array has.
fn axes<T: Clone>(layout: &Layout, plane: Plane, time: T, band: T, space: [T; 3]) -> Vec<T> {
    let contents = &layout.contents;
    let time = contents.steps.map(|_| time);
    let band = (plane == Plane::Values && contents.bands > 1).then_some(band);
    time.into_iter().chain(band).chain(contents.spatial(&space).iter().cloned()).collect()
}

/// The file that holds a block.
fn key(layout: &Layout, place: &Place, plane: Plane) -> String {
    let number = place.block.tile_numbers(layout.shard.unwrap_or(layout.block)).start;
    let numbers = axes(layout, plane, place.step as i64, 0, number);
    let numbers: Vec<String> = numbers.iter().map(i64::to_string).collect();
    format!("{}/c/{}", array_path(layout, place.level, plane), numbers.join("/"))
}

/// Makes the file and its folders if need be, unless there is nothing to write.
fn write_at(path: &Path, bytes: &[u8], at: u64) -> io::Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    let open = || File::options().write(true).create(true).truncate(false).open(path);
    let file = open().or_else(|cause| match (cause.kind(), path.parent()) {
        (io::ErrorKind::NotFound, Some(folder)) => fs::create_dir_all(folder).and_then(|()| open()),
        _ => Err(cause),
    });
    file?.write_all_at(bytes, at)
}
