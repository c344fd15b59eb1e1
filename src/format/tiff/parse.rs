//! From the tags of a TIFF directory to the layout of its pixels.

use std::any::Any;
use std::sync::Arc;

use super::directory::{Directory, Parser};
use super::layout::{Predictor, TiffEncoding, max_block_bytes};
use super::table::BlockTable;
use super::tag;
use crate::error::Result;
use crate::format::DataType;
use crate::format::codec::Codec;
use crate::format::limits::{MAX_BANDS, MAX_SIDE, oversized};
use crate::format::values::{Narrow, NumberFormat};
use crate::format::{Header, Number, product};
use crate::geometry::{X, Y};

/// The pixels of a directory, or `None` if they are for GDAL to decode.
pub(super) fn header(
    parser: &mut Parser<'_>,
    directory: &Directory,
    is_mask: bool,
    nodata: &str,
) -> Result<Option<Header>> {
    // Tags with a value for each band are of use only if the bands agree.
    let mut field = |tag, default| -> Result<u64> {
        let values = parser.integers(directory, tag)?;
        let first = values.first().copied().unwrap_or(default);
        Ok(if values.iter().all(|&value| value == first) { first } else { u64::MAX })
    };
    let (width, height) = (field(tag::WIDTH, 0)?, field(tag::HEIGHT, 0)?);
    let bands = field(tag::SAMPLES_PER_PIXEL, 1)?;
    let bits = field(tag::BITS_PER_SAMPLE, 1)?;
    let is_bits = is_mask && bits == 1 && bands == 1;
    let format = field(tag::SAMPLE_FORMAT, 1)?;
    let Some((data_type, narrow)) = data_type(format, if is_bits { 8 } else { bits }) else {
        return Ok(None);
    };
    let codec = match field(tag::COMPRESSION, 1)? {
        1 => Codec::None,
        5 => Codec::Lzw,
        8 | 32946 => Codec::Deflate,
        32773 => Codec::PackBits,
        50000 => Codec::Zstd,
        _ => return Ok(None),
    };
    let predictor = match (codec, field(tag::PREDICTOR, 1)?) {
        (Codec::None | Codec::PackBits, _) | (_, 1) => Predictor::None,
        (_, 2) if !data_type.is_complex() && !is_bits => Predictor::Integer,
        (_, 3) if format == 3 => Predictor::Float,
        _ => return Ok(None),
    };
    let samples = match field(tag::PLANAR_CONFIGURATION, 1)? {
        1 => bands,
        2 => 1,
        _ => return Ok(None),
    };
    let (block, tags) = match directory.get(tag::TILE_WIDTH) {
        Some(_) => (
            [field(tag::TILE_HEIGHT, 0)?, field(tag::TILE_WIDTH, 0)?],
            [tag::TILE_OFFSETS, tag::TILE_BYTE_COUNTS],
        ),
        None => (
            [field(tag::ROWS_PER_STRIP, height)?.min(height), width],
            [tag::STRIP_OFFSETS, tag::STRIP_BYTE_COUNTS],
        ),
    };
    // GDAL converts other colour spaces than grey, RGB and palettes.
    let is_plain = field(tag::PHOTOMETRIC, 1)? <= 4
        && field(tag::FILL_ORDER, 1)? == 1
        && field(tag::DEPTH, 1)? == 1;
    let sides = [height, width, block[0], block[1]];
    if sides.iter().any(|side| !(1..=MAX_SIDE as u64).contains(side))
        || !(1..=MAX_BANDS as u64).contains(&bands)
    {
        return Err(parser.damaged(format!(
            "it claims {bands} bands of {width} x {height} pixels in blocks of {} x {}",
            block[1], block[0]
        )));
    }
    let blocks =
        (height.div_ceil(block[0]) * width.div_ceil(block[1])).saturating_mul(bands / samples);
    let Some(table) = BlockTable::parse(parser, directory, tags, blocks)?.filter(|_| is_plain)
    else {
        return Ok(None);
    };
    let numbers = NumberFormat { big_endian: parser.big_endian, narrow };
    let is_direct = codec == Codec::None && !is_bits;
    let bytes = product(
        [block[0], block[1], samples]
            .map(|n| n as usize)
            .into_iter()
            .chain([numbers.size(data_type)]),
    );
    if bytes > max_block_bytes(is_direct) {
        return Err(oversized(bytes).at(parser.name));
    }
    // Some writers give a lone strip a wrong length, which GDAL repairs.
    if let BlockTable::Inline(places) = &table
        && let [[offset, len]] = **places
        && offset != 0
        && (len == 0 || (is_direct && len < bytes as u64))
    {
        return Ok(None);
    }
    let samples = samples as usize;
    let fill = fill(data_type, nodata);
    let encoding = TiffEncoding { codec, predictor, numbers, is_bits, samples, fill, table };
    let shape = [1, height as i64, width as i64];
    let block = [1, block[0] as i64, block[1] as i64];
    let header = Header::new(shape, bands as usize, data_type, block, Arc::new(encoding));
    Ok(Some(Header { is_direct, ..header }))
}

/// An image of `count` pages like this one, each below the last, if they can lie so in the file.
pub(super) fn repeated(
    parser: &mut Parser<'_>,
    directory: &Directory,
    page: &Header,
    count: usize,
) -> Result<Option<Header>> {
    let encoding: &dyn Any = &*page.encoding;
    let Some(encoding) = encoding.downcast_ref::<TiffEncoding>() else { return Ok(None) };
    let offsets = parser.integers(directory, tag::STRIP_OFFSETS)?;
    let [height, width] = [Y, X].map(|axis| page.shape[axis] as usize);
    let row = product([width, page.bands, encoding.numbers.size(page.data_type)]);
    let strip = product([row, page.block[Y] as usize]) as u64;
    let rows = product([height, count]);
    let bytes = product([row, rows]) as u64;
    let is_one_run = page.is_direct
        && encoding.samples == page.bands
        && offsets.windows(2).all(|pair| pair[0].checked_add(strip) == Some(pair[1]));
    let is_there = |start: &&u64| start.saturating_add(bytes) <= parser.len;
    let start =
        offsets.first().filter(is_there).filter(|_| is_one_run && rows <= MAX_SIDE as usize);
    Ok(start.map(|&start| {
        let table = BlockTable::Inline([[start, bytes]].into());
        let shape = [1, rows as i64, width as i64];
        let encoding = Arc::new(TiffEncoding { table, ..encoding.clone() });
        Header { shape, block: shape, encoding, ..page.clone() }
    }))
}

fn data_type(format: u64, bits: u64) -> Option<(DataType, Option<Narrow>)> {
    use DataType::*;
    Some(match (format, bits) {
        (1 | 4, 8) => (U8, None),
        (1 | 4, 16) => (U16, None),
        (1 | 4, 32) => (U32, None),
        (1 | 4, 64) => (U64, None),
        (2, 8) => (I8, None),
        (2, 16) => (I16, None),
        (2, 32) => (I32, None),
        (2, 64) => (I64, None),
        (3, 16) => (F32, Some(Narrow::Half)),
        (3, 32) => (F32, None),
        (3, 64) => (F64, None),
        (5, 32) => (C64, Some(Narrow::Short)),
        (5, 64) => (C128, Some(Narrow::Long)),
        (6, 64) => (C64, None),
        (6, 128) => (C128, None),
        _ => return None,
    })
}

/// The number in a GDAL_NODATA tag, which may have been written in any locale.
pub(super) fn nodata(text: &str) -> Option<Number> {
    match text.trim() {
        "1.#QNAN" | "-1.#QNAN" | "-1.#IND" => Some(f64::NAN.into()),
        text => text.replace(',', ".").replace("1.#INF", "inf").parse().ok(),
    }
}

fn fill(data_type: DataType, text: &str) -> u64 {
    // A double cannot hold every 64-bit integer.
    if let (DataType::U64 | DataType::I64, Ok(whole)) = (data_type, text.trim().parse::<i128>()) {
        return whole as u64;
    }
    let mut words = [0u64; 2];
    data_type.fill(
        &mut bytemuck::bytes_of_mut(&mut words)[..data_type.size()],
        nodata(text).map_or(0.0, Number::to_f64),
    );
    words[0]
}
