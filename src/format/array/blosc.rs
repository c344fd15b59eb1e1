//! Blosc's decoder.
#![allow(unsafe_code)]

use blosc_src::{blosc_cbuffer_validate, blosc_decompress_ctx};

use crate::format::codec::TOO_LONG;

/// Returns the length of its output.
pub(super) fn decompress(input: &[u8], out: &mut [u8]) -> Result<usize, &'static str> {
    const INVALID: &str = "it is not valid Blosc data";
    let mut len = 0;
    // SAFETY: it reads no more than the length that it is given.
    if unsafe { blosc_cbuffer_validate(input.as_ptr().cast(), input.len(), &raw mut len) } != 0 {
        return Err(INVALID);
    }
    let out = out.get_mut(..len).ok_or(TOO_LONG)?;
    // SAFETY: the input is as long as its header says, and `out` holds `len` bytes.
    let written =
        unsafe { blosc_decompress_ctx(input.as_ptr().cast(), out.as_mut_ptr().cast(), len, 1) };
    usize::try_from(written).map_err(|_| INVALID)
}
