//! The largest rasters and blocks that are read.

use crate::error::{Error, error};
use crate::runtime::Bytes;

/// The most pixels along an axis.
pub(crate) const MAX_SIDE: i64 = i32::MAX as i64;
pub(crate) const MAX_BANDS: usize = 65_535;
/// The most that a block may take when decoded.
pub(super) const MAX_BLOCK_BYTES: usize = 1 << 34;

/// The error for blocks of `bytes`, which is over the limit.
pub(super) fn oversized(bytes: usize) -> Error {
    let [bytes, limit] = [bytes, MAX_BLOCK_BYTES].map(Bytes::rounded);
    error!(Read, "has blocks of {bytes}, but the limit is {limit}; store it in smaller blocks")
}

/// The product, or the largest number that is still safe to add to.
pub(super) fn product(factors: impl IntoIterator<Item = usize>) -> usize {
    factors.into_iter().fold(1, usize::saturating_mul).min(usize::MAX >> 6)
}
