//! Puts a block in the order of a TIFF tile, a row at a time so that it stays in the cache.

use std::array::from_fn;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::error::Result;
use crate::geometry::X;
use crate::runtime::Scratch;
use crate::write::blocks::BlockLayout;

/// Interleaves the bands, and applies the predictor.
pub(super) fn pixels<'a>(
    layout: &BlockLayout,
    values: &'a [u8],
    scratch: &'a mut Scratch,
) -> Result<&'a [u8]> {
    let bands = layout.contents.bands;
    let data_type = layout.contents.data_type;
    if bands == 1 && !layout.predictor {
        return Ok(values);
    }
    let size = data_type.size();
    let width = layout.block[X] as usize;
    let row_bytes = width * bands * size;
    let (tile, spare) = scratch.bytes(values.len() + row_bytes)?.split_at_mut(values.len());
    let interleave = match size {
        1 => interleave::<u8>,
        2 => interleave::<u16>,
        4 => interleave::<u32>,
        8 => interleave::<u64>,
        _ => interleave::<[u64; 2]>,
    };
    for (row, out) in tile.chunks_exact_mut(row_bytes).enumerate() {
        if !layout.predictor {
            interleave(values, bands, row * width, out);
        } else if data_type.is_integer() {
            interleave(values, bands, row * width, spare);
            match size {
                1 => differences(spare, bands, out, u8::wrapping_sub),
                2 => differences(spare, bands, out, u16::wrapping_sub),
                _ => differences(spare, bands, out, u32::wrapping_sub),
            }
        } else {
            interleave(values, bands, row * width, out);
            match size {
                4 => split_bytes::<4>(out, spare),
                _ => split_bytes::<8>(out, spare),
            }
            differences(spare, bands, out, u8::wrapping_sub);
        }
    }
    Ok(tile)
}

/// Packs a mask into a bit a pixel.
pub(super) fn bits<'a>(mask: &[u8], scratch: &'a mut Scratch) -> Result<&'a [u8]> {
    let out = scratch.bytes(mask.len() / 8)?;
    for (out, flags) in out.iter_mut().zip(mask.as_chunks::<8>().0) {
        *out = flags.iter().fold(0, |bits, &flag| bits << 1 | u8::from(flag != 0));
    }
    Ok(out)
}

/// Fills `out` with the pixels from `first` on.
fn interleave<T: Pod>(values: &[u8], bands: usize, first: usize, out: &mut [u8]) {
    let (values, out): (&[T], &mut [T]) = (cast_slice(values), cast_slice_mut(out));
    let plane = values.len() / bands;
    let width = out.len() / bands;
    let row = |band: usize| &values[band * plane + first..][..width];
    match bands {
        1 => out.copy_from_slice(row(0)),
        2 => zip::<T, 2>(from_fn(row), out),
        3 => zip::<T, 3>(from_fn(row), out),
        4 => zip::<T, 4>(from_fn(row), out),
        _ => {
            for band in 0..bands {
                for (pixel, value) in out.chunks_exact_mut(bands).zip(row(band)) {
                    pixel[band] = *value;
                }
            }
        }
    }
}

fn zip<T: Copy, const N: usize>(rows: [&[T]; N], out: &mut [T]) {
    let pixels = out.as_chunks_mut::<N>().0;
    let rows = rows.map(|row| &row[..pixels.len()]);
    for (x, pixel) in pixels.iter_mut().enumerate() {
        *pixel = from_fn(|band| rows[band][x]);
    }
}

/// Each value less the one `stride` before it.
fn differences<T: Pod>(row: &[u8], stride: usize, out: &mut [u8], less: impl Fn(T, T) -> T) {
    let (row, out): (&[T], &mut [T]) = (cast_slice(row), cast_slice_mut(out));
    out[..stride].copy_from_slice(&row[..stride]);
    for ((out, &value), &before) in out[stride..].iter_mut().zip(&row[stride..]).zip(row) {
        *out = less(value, before);
    }
}

/// The highest byte of every value, then the next, and so on.
fn split_bytes<const N: usize>(row: &[u8], out: &mut [u8]) {
    let values = row.as_chunks::<N>().0;
    for (byte, out) in out.chunks_exact_mut(values.len()).rev().enumerate() {
        for (out, value) in out.iter_mut().zip(values) {
            let mut wide = [0; 8];
            wide[..N].copy_from_slice(value);
            *out = (u64::from_le_bytes(wide) >> (8 * byte)) as u8;
        }
    }
}
