//! Cloud-optimised GeoTIFF.
//!
//! The file needs its directories first, then its tiles from the smallest overview to the image,
//! row by row. So tiles are spooled as they come, framed as they will be stored, and copied once.

mod arrange;
mod geokeys;
mod tags;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::format::tiff::encode::{Directory, Tag, encode};
use crate::format::tiff::tag;
pub(super) use tags::holds_colours;

use crate::error::{Result, bail};
use crate::output::{Output, placing_sidecar};
use crate::runtime::{lock, report};
use crate::write::blocks::{BlockId, BlockLayout, Compression, EncodeBuffers};

/// A tile has its length before it, and its last four bytes again after it.
const FRAME_BYTES: usize = 8;
/// The most that is copied between two chances to stop.
const COPY_BYTES: u64 = 32 << 20;

pub(super) struct Cog {
    geokeys: Vec<Tag>,
    spooled: AtomicU64,
    tiles: Mutex<Vec<Tile>>,
}

/// A tile of the image and, right after it, that of the mask.
#[derive(Clone, Copy, Default)]
struct Tile {
    /// Where it is in the spool.
    at: u64,
    /// The compressed bytes of each; 0 for no mask.
    lens: [u32; 2],
}

impl Tile {
    fn framed_len(&self) -> u64 {
        let present = self.lens.into_iter().filter(|&len| len > 0);
        present.map(|len| u64::from(len) + FRAME_BYTES as u64).sum()
    }
}

impl Cog {
    pub(super) fn begin(layout: &BlockLayout, path: &Path) -> Result<Self> {
        if let Some(sidecar) =
            layout.contents.grid.is_none().then(|| placing_sidecar(path)).flatten()
        {
            bail!(
                Write,
                "{}: would take its place from {}; choose another name, or remove that",
                path.display(),
                sidecar.display()
            );
        }
        let geokeys = tags::check(&layout.contents)
            .and_then(|()| layout.contents.grid.as_ref().map_or(Ok(Vec::new()), geokeys::tags))
            .map_err(|error| error.at(path.display()))?;
        let tiles = Mutex::new(vec![Tile::default(); layout.block_count()]);
        Ok(Self { geokeys, spooled: AtomicU64::new(0), tiles })
    }

    pub(super) fn store(
        &self,
        layout: &BlockLayout,
        output: &Output,
        id: &BlockId,
        block: &[u8],
        buffers: &mut EncodeBuffers,
    ) -> Result<()> {
        let (values, mask) = block.split_at(layout.value_bytes());
        let room = Compression::bound(values.len()) + Compression::bound(mask.len() / 8);
        let record = buffers.packed.bytes(room + 2 * FRAME_BYTES)?;
        let mut tile = Tile::default();
        let mut end = 0;
        for index in 0..1 + usize::from(!mask.is_empty()) {
            let bytes = match index {
                0 => arrange::pixels(layout, values, &mut buffers.arranged)?,
                _ => arrange::bits(mask, &mut buffers.arranged)?,
            };
            let framed = &mut record[end..];
            let len = buffers.compressor.compress(layout.compression, bytes, &mut framed[4..])?;
            framed[..4].copy_from_slice(&(len as u32).to_le_bytes());
            framed.copy_within(len..len + 4, len + 4);
            tile.lens[index] = len as u32;
            end += len + FRAME_BYTES;
        }
        tile.at = self.spooled.fetch_add(end as u64, Relaxed);
        // Opened each time, so that any number of outputs can be under way.
        let spool = File::options().write(true).create(true).truncate(false).open(spool(output));
        spool
            .and_then(|spool| spool.write_all_at(&record[..end], tile.at))
            .map_err(|cause| output.failed(cause))?;
        lock(&self.tiles)[layout.serial(id)] = tile;
        Ok(())
    }

    pub(super) fn finish(self, layout: &BlockLayout, output: Output) -> Result<()> {
        let failed = |cause: io::Error| output.failed(cause);
        let tiles = std::mem::take(&mut *lock(&self.tiles));
        let levels: Vec<&[Tile]> = (0..layout.shapes.len())
            .map(|level| &tiles[layout.blocks_before(level)..layout.blocks_before(level + 1)])
            .collect();
        let mut file = File::create(output.path()).map_err(failed)?;
        let total = self.spooled.load(Relaxed);
        file.write_all(&self.head(layout, &levels, total)).map_err(failed)?;
        let mut spooled = File::open(spool(&output)).map_err(failed)?;
        let mut copied = 0;
        for run in runs(levels.iter().rev().copied().flatten()) {
            report("assembling", copied, total)?;
            let len = run.end - run.start;
            spooled.seek(SeekFrom::Start(run.start)).map_err(failed)?;
            // Between two files this is `copy_file_range`, where the system has it.
            if io::copy(&mut (&spooled).take(len), &mut file).map_err(failed)? != len {
                return Err(output.failed("its temporary file was cut short"));
            }
            copied += len;
        }
        // Otherwise the spool would be flushed to the disk along with the file.
        drop(spooled);
        std::fs::remove_file(spool(&output)).map_err(failed)?;
        report("assembling", total, total)?;
        output.finish()
    }

    /// All that comes before `tile_bytes` of tiles. It is a BigTIFF only if it must be.
    fn head(&self, layout: &BlockLayout, levels: &[&[Tile]], tile_bytes: u64) -> Vec<u8> {
        let has_mask = layout.contents.has_mask;
        let encode = |is_big: bool, start: u64| {
            let mut directories = Vec::new();
            for (level, tiles) in levels.iter().enumerate() {
                let earlier = levels[level + 1..].iter().copied().flatten();
                let first = start + earlier.map(Tile::framed_len).sum::<u64>();
                for plane in 0..1 + usize::from(has_mask) {
                    let mut tags = tags::describe(layout, level, plane == 1);
                    if (level, plane) == (0, 0) {
                        tags.extend(self.geokeys.iter().cloned());
                    }
                    tags.extend(tables(tiles, plane, first, is_big));
                    directories.push(((level > 0, plane), Directory::new(tags)));
                }
            }
            // GDAL's order: the image, its mask, the overviews, their masks.
            directories.sort_by_key(|(rank, _)| *rank);
            let directories: Vec<Directory> = directories.into_iter().map(|pair| pair.1).collect();
            encode(&directories, &ghost(has_mask), is_big)
        };
        let is_big = encode(false, 0).len() as u64 + tile_bytes > u64::from(u32::MAX);
        let start = encode(is_big, 0).len() as u64;
        encode(is_big, start)
    }
}

fn spool(output: &Output) -> PathBuf {
    output.scratch("tiles")
}

/// The offsets and lengths of the image's or the mask's tiles, which are stored from `first` on.
fn tables(tiles: &[Tile], plane: usize, first: u64, is_big: bool) -> [Tag; 2] {
    let offsets = tiles.iter().scan(first, |at, tile| {
        let offset = *at + 4 + plane as u64 * (u64::from(tile.lens[0]) + FRAME_BYTES as u64);
        *at += tile.framed_len();
        Some(offset)
    });
    let offsets = match is_big {
        true => Tag::long8s(tag::TILE_OFFSETS, offsets),
        false => Tag::longs(tag::TILE_OFFSETS, offsets.map(|offset| offset as u32)),
    };
    [offsets, Tag::longs(tag::TILE_BYTE_COUNTS, tiles.iter().map(|tile| tile.lens[plane]))]
}

/// The stretches of the spool that hold `tiles`, with neighbours joined.
fn runs<'a>(tiles: impl Iterator<Item = &'a Tile>) -> impl Iterator<Item = Range<u64>> {
    let mut tiles = tiles.peekable();
    std::iter::from_fn(move || {
        let first = tiles.next()?;
        let mut run = first.at..first.at + first.framed_len();
        while let Some(next) =
            tiles.next_if(|next| next.at == run.end && run.end - run.start < COPY_BYTES)
        {
            run.end += next.framed_len();
        }
        Some(run)
    })
}

/// The note after the signature that tells GDAL which shortcuts it may take.
fn ghost(has_mask: bool) -> String {
    let mut note = String::from(
        "LAYOUT=IFDS_BEFORE_DATA\n\
         BLOCK_ORDER=ROW_MAJOR\n\
         BLOCK_LEADER=SIZE_AS_UINT4\n\
         BLOCK_TRAILER=LAST_4_BYTES_REPEATED\n\
         KNOWN_INCOMPATIBLE_EDITION=NO\n ",
    );
    if has_mask {
        note += "MASK_INTERLEAVED_WITH_IMAGERY=YES\n";
    }
    format!("GDAL_STRUCTURAL_METADATA_SIZE={:06} bytes\n{note}", note.len())
}
