//! How the pixels of one TIFF directory are stored.

use serde::{Deserialize, Serialize};

use super::table::Table;
use crate::error::Result;
use crate::format::DataType;
use crate::format::codec::Codec;
use crate::format::header::MAX_BLOCK_BYTES;
use crate::format::values::{Numbers, repeat};
use crate::format::{Decoder, Extent, Header, Pixels, Request, product};
use crate::geometry::{Window, X, Y};

/// The most that a block may take if it is never decoded whole.
const MAX_DIRECT_BYTES: usize = 1 << 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(in crate::format) codec: Codec,
    pub(super) predictor: Predictor,
    pub(super) numbers: Numbers,
    /// Whether it is a mask with one bit for each pixel.
    pub(super) is_bits: bool,
    /// The bands that share a block: all of them, or one.
    pub(super) samples: usize,
    /// The first bytes of the value of blocks that were never written; any others are zero.
    pub(super) fill: u64,
    pub(super) table: Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Predictor {
    None,
    Integer,
    Float,
}

pub(super) fn max_block_bytes(is_direct: bool) -> usize {
    if is_direct { MAX_DIRECT_BYTES } else { MAX_BLOCK_BYTES }
}

impl Layout {
    /// Whether parsing could have given it with `header`, for a file of `len` bytes.
    pub(in crate::format) fn fits(&self, header: &Header, len: u64) -> bool {
        let Header { shape, block, bands, data_type, is_direct, .. } = *header;
        let can_predict = match self.predictor {
            Predictor::None => true,
            Predictor::Integer => !data_type.is_complex() && !self.is_bits,
            Predictor::Float => matches!(data_type, DataType::F32 | DataType::F64),
        };
        let bytes = product([header.block_pixels(), self.samples, self.numbers.size(data_type)]);
        let blocks = Window::of_shape(shape).tile_numbers(block).volume();
        can_predict
            && !header.is_volume
            && self.numbers.fit(data_type)
            && (!self.is_bits || (bands, data_type) == (1, DataType::U8))
            && is_direct == (self.codec == Codec::None && !self.is_bits)
            && bytes <= max_block_bytes(is_direct)
            && [1, bands].contains(&self.samples)
            && self.table.lists(product([blocks, bands / self.samples]), len)
    }

    pub(in crate::format) fn decode<'a>(
        &self,
        request: Request<'_>,
        decoder: &'a mut Decoder,
    ) -> Result<Pixels<'a>> {
        let header = &request.raster.header;
        let mut file = request.open()?;
        let decoded = match header.is_direct {
            true => self.read_window(request, &mut file, decoder),
            false => self.decode_block(request, &mut file, decoder),
        };
        // A file that has changed explains any damage.
        file.verify()?;
        let bytes = decoded?;
        let width = if header.is_direct { request.window.len(X) } else { header.block[X] as usize };
        let size = header.data_type.size();
        let plane = bytes.len() / size / self.planes(request.bands).len().max(1);
        let first = |(index, &band)| if self.samples == 1 { index * plane } else { band };
        Ok(Pixels {
            bytes,
            window: *request.window,
            size,
            strides: [0, width * self.samples, self.samples],
            bands: request.bands.iter().enumerate().map(first).collect(),
        })
    }

    pub(in crate::format) fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        let raster = request.raster;
        let mut file = request.open()?;
        let ranges = match raster.header.is_direct {
            true => self.window_ranges(request, &mut file)?,
            false => self.block_ranges(request, &mut file)?,
        };
        let extent = |range| Extent {
            address: raster.address.clone(),
            version: Some(raster.file_version()),
            range,
        };
        Ok(ranges.into_iter().map(extent).collect())
    }

    pub(in crate::format) fn decode_bytes(
        &self,
        header: &Header,
        pixels: usize,
        bands: &[usize],
    ) -> usize {
        match header.is_direct {
            true => self.window_bytes(header, pixels, bands),
            false => self.block_bytes(header, bands),
        }
    }

    /// The sets of blocks that hold `bands`.
    pub(super) fn planes<'a>(&self, bands: &'a [usize]) -> &'a [usize] {
        if self.samples == 1 { bands } else { &[0] }
    }

    /// Fills `out` as a block that was never written.
    pub(super) fn fill_sparse(&self, data_type: DataType, out: &mut [u8]) {
        repeat(&bytemuck::bytes_of(&[self.fill, 0])[..data_type.size()], out);
    }
}

/// The number of a block in the table, from its plane, row and column.
pub(super) fn block_number(header: &Header, plane: usize, row: i64, column: i64) -> usize {
    let [down, across] =
        [Y, X].map(|axis| (header.shape[axis] as usize).div_ceil(header.block[axis] as usize));
    (plane * down + row as usize) * across + column as usize
}
