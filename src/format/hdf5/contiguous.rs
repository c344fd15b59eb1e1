//! Reads any window of an array that is stored in one piece.

use smallvec::SmallVec;

use super::array::Hdf5Array;
use crate::error::Result;
use crate::format::array::{Dims, Tiling};
use crate::format::rows::{Rows, STAGE_BYTES};
use crate::format::{Decoder, Pixels, Request, product, split_buffers};

/// The rows that are asked for at once.
const BATCH: usize = 4096;

/// The axis of bands, if they are read one by one: not where they lie side by side in each row.
fn picked_axis(tiling: &Tiling) -> Option<usize> {
    tiling
        .axes
        .find('c')
        .filter(|&dim| tiling.axes.spatial().iter().flatten().any(|&other| other > dim))
}

fn bands_read(tiling: &Tiling, bands: &[usize]) -> usize {
    match (tiling.axes.find('c'), picked_axis(tiling)) {
        (None, _) => 1,
        (Some(dim), None) => tiling.shape[dim] as usize,
        _ => bands.len(),
    }
}

pub(super) fn bytes(tiling: &Tiling, pixels: usize, bands: &[usize]) -> usize {
    let out = product([pixels, bands_read(tiling, bands), tiling.data_type.size()]);
    out + tiling.numbers.extra_bytes(out) + STAGE_BYTES + BATCH * size_of::<u64>()
}

pub(super) fn read<'a>(
    indexed: &Hdf5Array,
    offset: u64,
    request: Request<'_>,
    decoder: &'a mut Decoder,
) -> Result<Pixels<'a>> {
    let tiling = &indexed.tiling;
    let bands = request.bands;
    let picked = picked_axis(tiling);
    let start = tiling.start(&request, 0);
    let [depth, height, width] = request.window.shape().map(|side| side as u64);
    let side = |letter| match letter {
        't' => 1,
        'c' => bands_read(tiling, bands) as u64,
        'z' => depth,
        'y' => height,
        _ => width,
    };
    let shape: Dims = tiling.axes.letters().map(side).collect();
    // A row is all that follows the last axis that is not read in full and in order.
    let is_picked = |dim| picked == Some(dim) && !bands.iter().copied().eq(0..bands.len());
    let cut = (0..shape.len()).rfind(|&dim| is_picked(dim) || shape[dim] != tiling.shape[dim]);
    let outer = cut.map_or(0, |dim| dim + usize::from(is_picked(dim)));
    let size = tiling.numbers.size(tiling.data_type);
    let in_file = tiling.strides(&tiling.shape);
    let row = shape[outer..].iter().product::<u64>() as usize * size;
    let row_offset = |mut number: u64| {
        let mut value = 0;
        for dim in (0..shape.len()).rev() {
            let index = if dim < outer { number % shape[dim] } else { 0 };
            number /= if dim < outer { shape[dim] } else { 1 };
            value += in_file[dim]
                * if is_picked(dim) { bands[index as usize] as u64 } else { start[dim] + index };
        }
        offset.saturating_add(value * size as u64)
    };

    let len =
        product([request.window.volume(), bands_read(tiling, bands), tiling.data_type.size()]);
    let [out, extra, stage] =
        split_buffers(&mut decoder.scratch, [len, tiling.numbers.extra_bytes(len), STAGE_BYTES])?;
    tiling.numbers.widened(out, extra, |stored| {
        let mut offsets = Vec::new();
        let read = indexed.with_file(request, |file| {
            stored.chunks_mut(row.saturating_mul(BATCH)).zip((0..).step_by(BATCH)).try_for_each(
                |(out, first)| {
                    offsets.clear();
                    offsets.extend((first..).take(out.len() / row).map(row_offset));
                    Rows { offsets: &offsets, len: row }.read(file, out, row, stage)
                },
            )
        });
        read.map(|()| tiling.numbers.to_native(tiling.data_type, stored))
    })?;
    let strides = tiling.strides(&shape);
    let stride = tiling.axes.find('c').map_or(0, |dim| strides[dim] as usize);
    let first = |(index, &band)| stride * if picked.is_some() { index } else { band };
    let firsts: SmallVec<_> = bands.iter().enumerate().map(first).collect();
    Ok(tiling.pixels(request, out, &strides, firsts))
}
