//! Decoded pixels, in whatever order the file keeps them.

use smallvec::SmallVec;

use super::kernels;
use crate::geometry::{Index, Window, X, Y};
use crate::runtime::copy_row;

/// A view of decoded values, in native byte order.
pub(crate) struct Pixels<'a> {
    pub(super) bytes: &'a [u8],
    /// The part of the raster that is held.
    pub(super) window: Window,
    /// The bytes in a value.
    pub(super) size: usize,
    /// The values from one pixel to the next along z, y and x.
    pub(super) strides: [usize; 3],
    /// The place of the first value of each band that was asked for.
    pub(super) bands: SmallVec<[usize; 16]>,
}

impl<'b> Pixels<'b> {
    /// Whole bands, one after the other.
    pub(super) fn planar(bytes: &'b [u8], window: &Window, size: usize) -> Self {
        let strides = [window.len(Y) * window.len(X), window.len(X), 1];
        let bands = (0..bytes.len() / size).step_by(window.volume().max(1)).collect();
        Self { bytes, window: *window, size, strides, bands }
    }

    #[inline]
    fn offset(&self, of: Index) -> usize {
        let steps =
            |axis: usize| (of[axis] - self.window.start[axis]) as usize * self.strides[axis];
        (0..3).map(steps).sum::<usize>() * self.size
    }

    /// Whether just four bands lie side by side, and were asked for in their order.
    pub(crate) fn has_four_interleaved(&self) -> bool {
        self.strides[X] == 4 && self.bands[..] == [0, 1, 2, 3]
    }

    /// Fills a row of each of those four in one pass, from `from` on.
    #[inline]
    pub(crate) fn split_row(&self, from: Index, rows: [&mut [u8]; 4]) {
        kernels::split_four(&self.bytes[self.offset(from)..], self.size, rows);
    }

    pub(super) fn copy_value(&self, band: usize, at: Index, out: &mut [u8]) {
        out.copy_from_slice(
            &self.bytes[self.bands[band] * self.size + self.offset(at)..][..self.size],
        );
    }

    /// Fills each of `rows` with values along x, from `from` on and then a step further along y,
    /// of the `band`th band that was asked for.
    #[inline]
    pub(crate) fn copy_rows<'a>(
        &self,
        band: usize,
        from: Index,
        rows: impl IntoIterator<Item = &'a mut [u8]>,
    ) {
        let mut at = self.bands[band] * self.size + self.offset(from);
        for row in rows {
            match self.strides[X] {
                1 => copy_row(&self.bytes[at..][..row.len()], row),
                stride => kernels::gather(&self.bytes[at..], self.size, stride, row),
            }
            at += self.strides[Y] * self.size;
        }
    }
}
