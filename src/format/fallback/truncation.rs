//! Refuses truncated files of the formats whose drivers would read zeros from them.

use std::path::{Path, PathBuf};

use gdal::{Dataset, Metadata};

use super::handle::{self, Handle, Part};
use super::vsi::VsiFile;
use crate::error::{Result, bail};
use crate::format::{product, xml};

/// The most of a PCIDSK file's lists that is read.
const MAX_LIST_BYTES: u64 = 16 << 20;

pub(super) fn check(handle: &Handle) -> Result<()> {
    let dataset = handle.dataset();
    if dataset.driver().short_name() == "VRT" {
        return raw_bands(handle);
    }
    let values = || {
        let (width, height) = dataset.raster_size();
        let size = handle::stored_size(&handle.band(Part::default(), 0).ok()?);
        Some(product([width, height, dataset.raster_count(), size]) as u64)
    };
    let needed: &dyn Fn(&VsiFile) -> Option<u64> = match &*dataset.driver().short_name() {
        "ENVI" => &|_| envi_offset(dataset)?.checked_add(values()?),
        "PCRaster" => &|_| Some(256 + values()?),
        "PCIDSK" => &pcidsk,
        "GPKG" | "MBTiles" | "Rasterlite" => &sqlite,
        _ => return Ok(()),
    };
    handle.files().first().map_or(Ok(()), |name| expect_length(name, needed))
}

/// The bands of a VRT that take their values from a file of plain numbers.
fn raw_bands(handle: &Handle) -> Result<()> {
    let dataset = handle.dataset();
    let (width, height) = dataset.raster_size();
    let text = dataset.metadata_domain("xml:VRT").unwrap_or_default().concat();
    let vrt = PathBuf::from(dataset.description().unwrap_or_default());
    let (mut name, mut offsets) = (PathBuf::new(), [0i64; 3]);
    let mut ends = Vec::new();
    xml::for_each_element(&text, |element| {
        let number = || element.text().trim().parse().unwrap_or(0);
        match element.name() {
            b"SourceFilename" => {
                let folder = vrt.parent().filter(|_| element.number("relativeToVRT") == Some(1));
                name = folder.unwrap_or(Path::new("")).join(&*element.text());
            }
            b"ImageOffset" => offsets[0] = number(),
            b"PixelOffset" => offsets[1] = number().max(0).saturating_mul(width as i64 - 1),
            b"LineOffset" => offsets[2] = number().max(0).saturating_mul(height as i64 - 1),
            _ if element.attribute("subClass").is_some_and(|it| it == "VRTRawRasterBand") => {
                let band = element.number("band").unwrap_or(1usize).saturating_sub(1);
                let size = handle.band(Part::default(), band).map(|it| handle::stored_size(&it));
                let end = offsets.into_iter().fold(size.unwrap_or(1) as i64, i64::saturating_add);
                ends.push((name.clone(), end as u64));
            }
            _ => {}
        }
    });
    ends.into_iter().try_for_each(|(file, end)| {
        let name = file.to_string_lossy();
        expect_length(&name, &|_| Some(end)).map_err(|error| error.at(&name))
    })
}

fn expect_length(name: &str, needed: &dyn Fn(&VsiFile) -> Option<u64>) -> Result<()> {
    let Some(file) = VsiFile::open(name) else { return Ok(()) };
    match needed(&file).filter(|&needed| needed > file.len) {
        Some(needed) => bail!(
            Read,
            "is truncated: it has {} bytes, but its header describes {needed}; copy or download it \
             again",
            file.len
        ),
        None => Ok(()),
    }
}

/// Where the values start, unless they are compressed.
fn envi_offset(dataset: &Dataset) -> Option<u64> {
    let number = |key| dataset.metadata_item(key, "ENVI").and_then(|it| it.trim().parse().ok());
    (number("file_compression").unwrap_or(0) == 0).then(|| number("header_offset").unwrap_or(0))
}

fn sqlite(file: &VsiFile) -> Option<u64> {
    let page = u16::from_be_bytes(file.array(16)?);
    let pages = u32::from_be_bytes(file.array(28)?);
    // The count holds only if the last writer vouched for it, and no log has pages of its own.
    let is_valid = file.array::<4>(24) == file.array(92) && file.array(18) == Some([1]);
    is_valid.then(|| u64::from(pages) * if page == 1 { 1 << 16 } else { u64::from(page) })
}

/// The header's own length counts room that is set aside for tiles, but never written.
fn pcidsk(file: &VsiFile) -> Option<u64> {
    let number = |bytes: &[u8]| std::str::from_utf8(bytes).ok()?.trim().parse::<u64>().ok();
    let field = |at, len| number(&file.bytes(at, len)?);
    // Places are counted from 1, in blocks of 512 bytes.
    let offset = |block: u64| block.saturating_sub(1).saturating_mul(512);
    let list = |start, blocks: u64| file.bytes(start, (blocks * 512).min(MAX_LIST_BYTES) as usize);
    let mut end = offset(field(304, 16)?.saturating_add(field(320, 16)?));
    let pointers = list(offset(field(440, 16)?), field(456, 8)?)?;
    let segment = |index: usize| {
        let pointer = pointers.get(index * 32..)?.get(..32).filter(|it| b"AL".contains(&it[0]))?;
        // Each has a header of two blocks.
        let content = offset(number(&pointer[12..23])?) + 1024;
        Some((&pointer[4..12], content, number(&pointer[23..])?.saturating_sub(2)))
    };
    for (name, start, blocks) in (0..pointers.len() / 32).filter_map(segment) {
        let holds_tiles = name == b"TileData" || name == b"SysBData";
        end = end.max(start + if holds_tiles { 0 } else { blocks * 512 });
        if name == b"TileDir " {
            let start_of = |number: usize| Some(segment(number.checked_sub(1)?)?.1);
            end = end.max(list(start, blocks).and_then(|it| tiles_end(&it, start_of)).unwrap_or(0));
        }
    }
    Some(end)
}

/// Where the last tile that a binary directory lists ends.
fn tiles_end(directory: &[u8], start_of: impl Fn(usize) -> Option<u64>) -> Option<u64> {
    let is_little_endian = directory.get(509) == Some(&b'L');
    let number = |at: usize, len: usize| {
        let bytes = directory.get(at..at + len).filter(|_| is_little_endian)?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    };
    let (layers, block) = (number(10, 4)? as usize, number(14, 4).filter(|&size| size > 0)?);
    let blocks = 512 + layers * (18 + 38) + 18;
    let end_of = |layer: usize| {
        let at = 512 + layer * 18;
        let last = number(at + 10, 8)?.checked_sub(1).filter(|_| number(at, 2) == Some(2))?;
        let index =
            number(at + 2, 4)? + Some(last / block).filter(|&it| Some(it) < number(at + 6, 4))?;
        let entry = blocks + index as usize * 6;
        start_of(number(entry, 2)? as usize)?
            .checked_add(number(entry + 2, 4)? * block + last % block + 1)
    };
    (0..layers.min(directory.len() / 18)).filter_map(end_of).max()
}
