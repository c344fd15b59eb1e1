//! The memory in which a thread decodes.

use super::codec::Codecs;
use crate::error::Result;
use crate::runtime::Scratch;

/// A thread's buffers and codec state.
#[derive(Default)]
pub(crate) struct Decoder {
    /// One buffer for all uses, so that it never outgrows the largest single need.
    pub(super) scratch: Scratch,
    pub(super) codecs: Codecs,
    /// For the rasters that a raster is made of. Its memory counts as that of a handle.
    pub(super) inner: Option<Box<Decoder>>,
}

/// `N` buffers of the given lengths, each aligned for any value.
pub(super) fn split_buffers<const N: usize>(
    scratch: &mut Scratch,
    lengths: [usize; N],
) -> Result<[&mut [u8]; N]> {
    let padded = |len: usize| len.next_multiple_of(64);
    let mut rest = scratch.bytes(lengths.into_iter().map(padded).sum())?;
    Ok(lengths.map(|len| {
        let part;
        (part, rest) = std::mem::take(&mut rest).split_at_mut(padded(len));
        &mut part[..len]
    }))
}
