//! Reads any window of an array that is stored without chunks.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::array::InnerArray;
use crate::error::Result;
use crate::format::array::{Axes, Dims, Tiling};
use crate::format::rows::{Rows, STAGE_BYTES};
use crate::format::{Decoder, Extent, Pixels, Request, product, split_buffers};

/// The rows that are asked for at once.
const BATCH: usize = 4096;
/// The side of the blocks in which jobs go through such an array.
const BLOCK_SIDE: u64 = 512;

/// Where an array's values lie, in C order.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Contiguous {
    pub offset: u64,
    /// The bytes of other arrays that follow each step along the first axis.
    pub gap: u64,
}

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

/// The stored rows that make up a window.
struct WindowRows<F> {
    /// The sides of what is read, along the array's own axes.
    shape: Dims,
    count: u64,
    /// The bytes in each.
    len: usize,
    /// Where the row with a number starts.
    offset: F,
}

impl<F: Fn(u64) -> u64> WindowRows<F> {
    fn in_batches(&self, mut visit: impl FnMut(Rows<'_>) -> Result<()>) -> Result<()> {
        let mut offsets = Vec::new();
        (0..self.count).step_by(BATCH).try_for_each(|first| {
            offsets.clear();
            offsets.extend((first..self.count).take(BATCH).map(&self.offset));
            visit(Rows { offsets: &offsets, len: self.len })
        })
    }
}

impl Contiguous {
    /// What stands in for the chunks of such an array.
    pub(crate) fn block(axes: &Axes, shape: &[u64]) -> Vec<u64> {
        let side = |(letter, &side): (char, &u64)| match letter {
            'y' | 'x' => side.min(BLOCK_SIDE),
            _ => 1,
        };
        axes.letters().zip(shape).map(side).collect()
    }

    /// Whether the array could lie in a file of `len` bytes.
    pub(crate) fn fits(self, tiling: &Tiling, len: u64) -> bool {
        let gaps = self.gap.saturating_mul(tiling.shape[0] - 1);
        gaps.saturating_add(tiling.stored_bytes() as u64) <= len
    }

    pub(crate) fn decode_bytes(tiling: &Tiling, pixels: usize, bands: &[usize]) -> usize {
        let out = product([pixels, bands_read(tiling, bands), tiling.data_type.size()]);
        out + tiling.numbers.extra_bytes(out) + STAGE_BYTES + BATCH * size_of::<u64>()
    }

    fn rows(self, tiling: &Tiling, request: Request<'_>) -> WindowRows<impl Fn(u64) -> u64> {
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
        let reordered = picked.filter(|_| !bands.iter().copied().eq(0..bands.len()));
        let is_picked = move |dim| reordered == Some(dim);
        let cut = (0..shape.len()).rfind(|&dim| is_picked(dim) || shape[dim] != tiling.shape[dim]);
        let outer = cut.map_or(0, |dim| dim + usize::from(is_picked(dim)));
        let outer = outer.max(usize::from(self.gap > 0));
        let size = tiling.numbers.size(tiling.data_type) as u64;
        let mut strides = tiling.strides(&tiling.shape);
        strides.iter_mut().for_each(|stride| *stride *= size);
        strides[0] = strides[0].saturating_add(self.gap);
        let sides = shape.clone();
        let offset = move |mut number: u64| {
            let mut bytes = 0;
            for dim in (0..sides.len()).rev() {
                let index = if dim < outer { number % sides[dim] } else { 0 };
                number /= if dim < outer { sides[dim] } else { 1 };
                let at =
                    if is_picked(dim) { bands[index as usize] as u64 } else { start[dim] + index };
                bytes += strides[dim] * at;
            }
            self.offset.saturating_add(bytes)
        };
        let len = (shape[outer..].iter().product::<u64>() * size) as usize;
        WindowRows { count: shape[..outer].iter().product(), len, shape, offset }
    }

    pub(crate) fn extents(self, array: &InnerArray, request: Request<'_>) -> Result<Vec<Extent>> {
        let mut ranges = Vec::new();
        self.rows(&array.tiling, request).in_batches(|rows| {
            ranges.extend(rows.ranges());
            Ok(())
        })?;
        Ok(array.extents(request.raster, ranges))
    }

    pub(crate) fn decode<'a>(
        self,
        array: &InnerArray,
        request: Request<'_>,
        decoder: &'a mut Decoder,
    ) -> Result<Pixels<'a>> {
        let tiling = &array.tiling;
        let bands = request.bands;
        let rows = self.rows(tiling, request);
        let len =
            product([request.window.volume(), bands_read(tiling, bands), tiling.data_type.size()]);
        let lengths = [len, tiling.numbers.extra_bytes(len), STAGE_BYTES];
        let [out, extra, stage] = split_buffers(&mut decoder.scratch, lengths)?;
        tiling.numbers.widened(out, extra, |stored| {
            let mut done = 0;
            let read = array.with_file(request, |file| {
                rows.in_batches(|batch| {
                    let out = &mut stored[done..][..batch.offsets.len() * batch.len];
                    done += out.len();
                    batch.read(file, out, batch.len, stage)
                })
            });
            read.map(|()| tiling.numbers.to_native(tiling.data_type, stored))
        })?;
        let strides = tiling.strides(&rows.shape);
        let stride = tiling.axes.find('c').map_or(0, |dim| strides[dim] as usize);
        let is_picked = picked_axis(tiling).is_some();
        let first = |(index, &band)| stride * if is_picked { index } else { band };
        let firsts: SmallVec<_> = bands.iter().enumerate().map(first).collect();
        Ok(tiling.pixels(request, out, &strides, firsts))
    }
}
