//! TIFF's LZW.
//!
//! Every string in the dictionary has already been written out once, so a code is kept as a place
//! in the output and decoded by one copy. Masks, whose strings are long, gain most from that.

const CLEAR: usize = 256;
const END: usize = 257;
const FIRST: usize = 258;
const CODES: usize = 4096;
/// Short strings are copied as this many bytes, which needs no loop.
const STRIDE: usize = 32;

/// Fills `out` as far as the data goes, and returns that length. `None` if the data is invalid.
pub(super) fn decode(stored: &[u8], out: &mut [u8]) -> Option<usize> {
    // Every stream starts with a clear code, which shows the order of its bits.
    match stored {
        [0, second, ..] if second & 1 == 1 => decode_style::<true>(stored, out),
        _ => decode_style::<false>(stored, out),
    }
}

/// The old style has the lowest bit first, and widens its codes one code later.
fn decode_style<const OLD: bool>(stored: &[u8], out: &mut [u8]) -> Option<usize> {
    // A code stands for the output from its start up to and including the next code's start.
    let mut starts = [0usize; CODES + 1];
    let mut bit = 0;
    let mut width = 9;
    let mut done = 0;
    // The code that the next string will begin.
    let mut next = FIRST;
    while done < out.len() && bit + width <= stored.len() * 8 {
        let code = code_at::<OLD>(stored, bit, width);
        bit += width;
        if next <= CODES {
            starts[next] = done;
        }
        match code {
            CLEAR => {
                (next, width) = (FIRST, 9);
                continue;
            }
            END => break,
            ..CLEAR => {
                out[done] = code as u8;
                done += 1;
            }
            _ if code < next => {
                let (from, last) = (starts[code], starts[code + 1]);
                let len = last - from;
                if done + len >= out.len() {
                    out.copy_within(from..from + out.len() - done, done);
                    return Some(out.len());
                }
                if len <= STRIDE && done + STRIDE <= out.len() {
                    out.copy_within(from..from + STRIDE, done);
                } else {
                    out.copy_within(from..last, done);
                }
                // Apart, since it may be the first byte of this very copy.
                out[done + len] = out[last];
                done += len + 1;
            }
            _ => return None,
        }
        next += 1;
        width += usize::from(next == (1 << width) + usize::from(OLD) && width < 12);
    }
    Some(done)
}

#[inline]
fn code_at<const OLD: bool>(stored: &[u8], bit: usize, width: usize) -> usize {
    let rest = &stored[bit / 8..];
    let bytes = rest
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
    let word = match OLD {
        true => u32::from_le_bytes(bytes) >> (bit % 8),
        false => u32::from_be_bytes(bytes) >> (32 - width - bit % 8),
    };
    word as usize & ((1 << width) - 1)
}
