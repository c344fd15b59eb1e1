//! How the pixels of one TIFF directory are stored.

use serde::{Deserialize, Serialize};

use super::table::BlockTable;
use crate::format::codec::Codec;
use crate::format::limits::MAX_BLOCK_BYTES;
use crate::format::values::{NumberFormat, repeat};
use crate::format::{DataType, Header};
use crate::geometry::{X, Y};

/// The most that a block may take if it is never decoded whole.
const MAX_DIRECT_BYTES: usize = 1 << 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TiffEncoding {
    pub(super) codec: Codec,
    pub(super) predictor: Predictor,
    pub(super) numbers: NumberFormat,
    /// Whether it is a mask with one bit for each pixel.
    pub(super) is_bits: bool,
    /// The bands that share a block: all of them, or one.
    pub(super) samples: usize,
    /// The first bytes of the value of blocks that were never written; any others are zero.
    pub(super) fill: u64,
    pub(super) table: BlockTable,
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

impl TiffEncoding {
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
