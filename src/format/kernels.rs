//! The inner loops that every pixel passes through.
#![allow(unsafe_code)]

use std::num::Wrapping;
use std::ops::AddAssign;

use bytemuck::Pod;

/// Fills `out` with every `stride`th of `values`, which have `size` bytes each.
#[inline]
pub(super) fn gather(values: &[u8], size: usize, stride: usize, out: &mut [u8]) {
    match size {
        1 => gather_sized::<1>(values, stride, out),
        2 => gather_sized::<2>(values, stride, out),
        4 => gather_sized::<4>(values, stride, out),
        8 => gather_any::<8>(values, stride, out),
        _ => gather_any::<16>(values, stride, out),
    }
}

/// Fills each of four equally long rows with one band of pixels that have four.
#[inline]
pub(super) fn split_four(values: &[u8], size: usize, rows: [&mut [u8]; 4]) {
    #[cfg(target_arch = "x86_64")]
    if size <= 4 && rows[0].len() >= 32 && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { x86::split_four(values, size, rows) };
    }
    for (band, row) in rows.into_iter().enumerate() {
        gather(&values[band * size..], size, 4, row);
    }
}

fn gather_sized<const SIZE: usize>(values: &[u8], stride: usize, out: &mut [u8]) {
    match stride {
        2 => gather_fixed::<SIZE, 2>(values, out),
        3 => gather_fixed::<SIZE, 3>(values, out),
        4 => gather_fixed::<SIZE, 4>(values, out),
        5 => gather_fixed::<SIZE, 5>(values, out),
        6 => gather_fixed::<SIZE, 6>(values, out),
        8 => gather_fixed::<SIZE, 8>(values, out),
        _ => gather_any::<SIZE>(values, stride, out),
    }
}

fn gather_fixed<const SIZE: usize, const STRIDE: usize>(values: &[u8], out: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if out.len() >= 32 && values.len() >= out.len() * STRIDE && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { x86::gather::<SIZE, STRIDE>(values, out) };
    }
    // With a constant stride, compilers for other processors vectorise this themselves.
    gather_any::<SIZE>(values, STRIDE, out);
}

#[inline(always)]
fn gather_any<const SIZE: usize>(values: &[u8], stride: usize, out: &mut [u8]) {
    let values = values.as_chunks::<SIZE>().0;
    let Some((last, out)) = out.as_chunks_mut::<SIZE>().0.split_last_mut() else { return };
    *last = values[out.len() * stride];
    for (out, pixel) in out.iter_mut().zip(values.chunks_exact(stride.max(1))) {
        *out = pixel[0];
    }
}

/// Undoes differencing along rows of `row` bytes: adds to each value of `size` bytes the one that
/// lies `stride` values before it. `bytes` must be aligned for such values.
pub(super) fn accumulate(bytes: &mut [u8], row: usize, size: usize, stride: usize) {
    match size {
        1 => accumulate_sized::<u8>(bytes, row, stride),
        2 => accumulate_sized::<u16>(bytes, row, stride),
        4 => accumulate_sized::<u32>(bytes, row, stride),
        _ => accumulate_sized::<u64>(bytes, row, stride),
    }
}

fn accumulate_sized<T: Pod>(bytes: &mut [u8], row: usize, stride: usize)
where
    Wrapping<T>: AddAssign,
{
    for row in bytes.chunks_exact_mut(row) {
        let done = match stride {
            1 => accumulate_fixed::<T, 1>(row),
            2 => accumulate_fixed::<T, 2>(row),
            3 => accumulate_fixed::<T, 3>(row),
            4 => accumulate_fixed::<T, 4>(row),
            5 => accumulate_fixed::<T, 5>(row),
            6 => accumulate_fixed::<T, 6>(row),
            8 => accumulate_fixed::<T, 8>(row),
            _ => 0,
        };
        let values: &mut [Wrapping<T>] = bytemuck::cast_slice_mut(row);
        let mut pixels =
            values[(done / size_of::<T>()).saturating_sub(stride)..].chunks_exact_mut(stride);
        let Some(mut before) = pixels.next() else { continue };
        for pixel in pixels {
            pixel.iter_mut().zip(&*before).for_each(|(value, before)| *value += *before);
            before = pixel;
        }
    }
}

/// Does the first pixels of a row, or all, and returns their length in bytes.
fn accumulate_fixed<T: Pod, const STRIDE: usize>(row: &mut [u8]) -> usize
where
    Wrapping<T>: AddAssign,
{
    #[cfg(target_arch = "x86_64")]
    if matches!(size_of::<[T; STRIDE]>(), 1 | 2 | 4 | 8 | 16) && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { x86::accumulate::<T, STRIDE>(row) };
    }
    let mut sums = [Wrapping(T::zeroed()); STRIDE];
    for pixel in bytemuck::cast_slice_mut::<_, Wrapping<T>>(row).as_chunks_mut::<STRIDE>().0 {
        sums.iter_mut().zip(*pixel).for_each(|(sum, value)| *sum += value);
        *pixel = sums;
    }
    row.len()
}

/// Puts together values of `size` bytes from `planes`, which holds the first byte of each, then
/// the second byte of each, and so on. With `reversed`, the last byte comes first.
pub(super) fn unshuffle(planes: &[u8], size: usize, reversed: bool, out: &mut [u8]) {
    match size {
        2 => unshuffle_sized::<2>(planes, reversed, out),
        4 => unshuffle_sized::<4>(planes, reversed, out),
        8 => unshuffle_sized::<8>(planes, reversed, out),
        16 => unshuffle_sized::<16>(planes, reversed, out),
        _ => out.copy_from_slice(planes),
    }
}

fn unshuffle_sized<const SIZE: usize>(planes: &[u8], reversed: bool, out: &mut [u8]) {
    let out = out.as_chunks_mut::<SIZE>().0;
    let count = out.len();
    let planes: [&[u8]; SIZE] = std::array::from_fn(|byte| {
        &planes[if reversed { SIZE - 1 - byte } else { byte } * count..][..count]
    });
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { x86::weave(planes, out) };
    }
    weave(planes, out);
}

#[inline(always)]
fn weave<const SIZE: usize>(planes: [&[u8]; SIZE], out: &mut [[u8; SIZE]]) {
    assert!(planes.iter().all(|plane| plane.len() == out.len()));
    for (index, value) in out.iter_mut().enumerate() {
        for (byte, plane) in value.iter_mut().zip(planes) {
            // SAFETY: the planes are as long as `out`.
            *byte = unsafe { *plane.get_unchecked(index) };
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::{cast, pod_read_unaligned};

    /// In a shuffle, gives zero.
    const NOTHING: u8 = 0x80;

    /// For each of `STRIDE` vectors in a row, the shuffle that moves its wanted bytes into place.
    const fn picks<const SIZE: usize, const STRIDE: usize>() -> [[u8; 32]; STRIDE] {
        let mut picks = [[NOTHING; 32]; STRIDE];
        let mut to = 0;
        while to < 32 {
            let from = to % 16 / SIZE * SIZE * STRIDE + to % SIZE;
            picks[from / 16][to] = (from % 16) as u8;
            to += 1;
        }
        picks
    }

    /// Needs 32 bytes of `out` or more, and `STRIDE` times as many of `values`.
    #[target_feature(enable = "avx2")]
    pub(super) fn gather<const SIZE: usize, const STRIDE: usize>(values: &[u8], out: &mut [u8]) {
        let picks = const { picks::<SIZE, STRIDE>() };
        let last = out.len() - 32;
        let mut at = 0;
        loop {
            let values = values[at * STRIDE..][..32 * STRIDE].as_chunks::<16>().0;
            let mut picked = _mm256_setzero_si256();
            for index in 0..STRIDE {
                let pair = _mm256_set_m128i(cast(values[STRIDE + index]), cast(values[index]));
                picked = _mm256_or_si256(picked, _mm256_shuffle_epi8(pair, cast(picks[index])));
            }
            out[at..][..32].copy_from_slice(&cast::<_, [u8; 32]>(picked));
            if at == last {
                return;
            }
            // The last step overlaps the one before, in place of a slow tail.
            at = last.min(at + 32);
        }
    }

    /// The shuffle that sorts 16 bytes of pixels by band, four bytes to each.
    const fn by_band(size: usize) -> [u8; 32] {
        let mut shuffle = [0; 32];
        let mut to = 0;
        while to < 32 {
            let band = to % 16 / 4;
            let byte = to % 4;
            shuffle[to] = ((byte / size * 4 + band) * size + byte % size) as u8;
            to += 1;
        }
        shuffle
    }

    /// Needs values of 1, 2 or 4 bytes, and rows of 32 bytes or more.
    #[target_feature(enable = "avx2")]
    pub(super) fn split_four(values: &[u8], size: usize, mut rows: [&mut [u8]; 4]) {
        let by_band = cast(const { [by_band(1), by_band(2), by_band(4)] }[size / 2]);
        let last = rows[0].len() - 32;
        let mut at = 0;
        loop {
            let values = values[at * 4..][..128].as_chunks::<16>().0;
            let sorted = |index: usize| {
                let pair = _mm256_set_m128i(cast(values[4 + index]), cast(values[index]));
                _mm256_shuffle_epi8(pair, by_band)
            };
            let (a, b, c, d) = (sorted(0), sorted(1), sorted(2), sorted(3));
            let low = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
            let high = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
            let bands = [
                _mm256_unpacklo_epi64(low.0, low.1),
                _mm256_unpackhi_epi64(low.0, low.1),
                _mm256_unpacklo_epi64(high.0, high.1),
                _mm256_unpackhi_epi64(high.0, high.1),
            ];
            for (row, band) in rows.iter_mut().zip(bands) {
                row[at..][..32].copy_from_slice(&cast::<_, [u8; 32]>(band));
            }
            if at == last {
                return;
            }
            at = last.min(at + 32);
        }
    }

    /// The shuffle that fills a vector with its last `pixel` bytes.
    const fn last_pixel(pixel: usize) -> [u8; 32] {
        let mut shuffle = [0; 32];
        let mut to = 0;
        while to < 32 {
            shuffle[to] = (16usize.saturating_sub(pixel) + to % pixel) as u8;
            to += 1;
        }
        shuffle
    }

    /// A running sum in whole vectors, for pixels whose size divides 16. Returns the bytes done.
    #[target_feature(enable = "avx2")]
    pub(super) fn accumulate<T, const STRIDE: usize>(row: &mut [u8]) -> usize {
        let pixel = size_of::<[T; STRIDE]>();
        let last_pixel = cast(const { last_pixel(size_of::<[T; STRIDE]>()) });
        let add = |a, b| match size_of::<T>() {
            1 => _mm256_add_epi8(a, b),
            2 => _mm256_add_epi16(a, b),
            4 => _mm256_add_epi32(a, b),
            _ => _mm256_add_epi64(a, b),
        };
        let mut carry = _mm256_setzero_si256();
        let vectors = row.as_chunks_mut::<32>().0;
        for vector in &mut *vectors {
            let mut sums: __m256i = pod_read_unaligned(vector);
            if pixel <= 1 {
                sums = add(sums, _mm256_slli_si256::<1>(sums));
            }
            if pixel <= 2 {
                sums = add(sums, _mm256_slli_si256::<2>(sums));
            }
            if pixel <= 4 {
                sums = add(sums, _mm256_slli_si256::<4>(sums));
            }
            if pixel <= 8 {
                sums = add(sums, _mm256_slli_si256::<8>(sums));
            }
            // So far each half has been summed alone.
            let totals = _mm256_shuffle_epi8(sums, last_pixel);
            let swapped = _mm256_permute2x128_si256::<0x01>(totals, totals);
            let first_half = _mm256_blend_epi32::<0x0f>(swapped, _mm256_setzero_si256());
            *vector = cast(add(add(sums, first_half), carry));
            carry = add(carry, add(totals, swapped));
        }
        vectors.len() * 32
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn weave<const SIZE: usize>(planes: [&[u8]; SIZE], out: &mut [[u8; SIZE]]) {
        crate::format::kernels::weave(planes, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_bands_are_split_at_any_size_and_length() {
        for (size, pixels) in
            [1, 2, 4, 8, 16].into_iter().flat_map(|size| (1..70).map(move |pixels| (size, pixels)))
        {
            let values = Vec::from_iter((0..4 * size * pixels).map(|at| (at % 251) as u8));
            let mut rows = [(); 4].map(|()| vec![0; size * pixels]);
            split_four(&values, size, rows.each_mut().map(Vec::as_mut_slice));
            for (band, row) in rows.iter().enumerate() {
                let expected = values.chunks(size).skip(band).step_by(4).flatten();
                assert!(row.iter().eq(expected), "band {band} of {pixels} pixels of {size} bytes");
            }
        }
    }
}
