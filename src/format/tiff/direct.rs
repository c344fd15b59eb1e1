//! Reads any window of an uncompressed TIFF, at the cost of its own bytes.

use std::ops::Range;

use smallvec::SmallVec;

use super::layout::{TiffEncoding, block_number};
use crate::error::Result;
use crate::format::codec::TOO_SHORT;
use crate::format::rows::{Rows, STAGE_BYTES};
use crate::format::{Decoder, Header, Request, product, split_buffers};
use crate::geometry::{X, Y};
use crate::storage::File;

/// What the lists of blocks and offsets take for each row, at most.
const ROW_BYTES: usize = 64;

/// A rectangle of the window, within one column of blocks.
struct Rectangle<'a> {
    /// Its first pixel in the output, where the planes follow each other.
    first: usize,
    width: usize,
    height: usize,
    /// `None` if its blocks were never written.
    rows: Option<Rows<'a>>,
}

impl TiffEncoding {
    pub(super) fn window_bytes(&self, header: &Header, pixels: usize, bands: &[usize]) -> usize {
        let out =
            product([pixels, self.planes(bands).len(), self.samples, header.data_type.size()]);
        // Enough for a window 64 times as tall as it is wide.
        let rows = (pixels.isqrt() * 8).min(header.shape[Y] as usize);
        out + self.numbers.extra_bytes(out) + STAGE_BYTES + rows * ROW_BYTES
    }

    pub(super) fn window_ranges(
        &self,
        request: Request<'_>,
        file: &mut File<'_>,
    ) -> Result<Vec<Range<u64>>> {
        let mut ranges = Vec::new();
        self.for_each_rectangle(request, file, |_, rectangle| {
            ranges.extend(rectangle.rows.map(Rows::ranges).unwrap_or_default());
            Ok(())
        })?;
        Ok(ranges)
    }

    /// The planes one after the other, each as large as the window.
    pub(super) fn read_window<'a>(
        &self,
        request: Request<'_>,
        file: &mut File<'_>,
        decoder: &'a mut Decoder,
    ) -> Result<&'a [u8]> {
        let data_type = request.raster.header.data_type;
        let width = request.window.len(X);
        let pixel = self.samples * data_type.size();
        let len = product([request.window.volume(), self.planes(request.bands).len(), pixel]);
        let [out, extra, stage] =
            split_buffers(&mut decoder.scratch, [len, self.numbers.extra_bytes(len), STAGE_BYTES])?;
        let mut unwritten = Vec::new();
        self.numbers.widened(out, extra, |stored| {
            let pixel = self.samples * self.numbers.size(data_type);
            self.for_each_rectangle(request, file, |file, rectangle| match rectangle.rows {
                Some(rows) => {
                    rows.read(file, &mut stored[rectangle.first * pixel..], width * pixel, stage)
                }
                None => {
                    unwritten.push((rectangle.first, rectangle.width, rectangle.height));
                    Ok(())
                }
            })
            .map(|()| self.numbers.to_native(data_type, stored))
        })?;
        for (first, part_width, height) in unwritten {
            for row in out[first * pixel..].chunks_mut(width * pixel).take(height) {
                self.fill_sparse(data_type, &mut row[..part_width * pixel]);
            }
        }
        Ok(out)
    }

    fn for_each_rectangle(
        &self,
        request: Request<'_>,
        file: &mut File<'_>,
        mut visit: impl FnMut(&mut File<'_>, Rectangle<'_>) -> Result<()>,
    ) -> Result<()> {
        let header = &request.raster.header;
        let window = request.window;
        let block = header.block;
        let numbers = window.tile_numbers(header.block);
        let pixel = (self.samples * self.numbers.size(header.data_type)) as u64;
        let mut places = SmallVec::new();
        let mut offsets = Vec::with_capacity(window.len(Y));
        for (index, &plane) in self.planes(request.bands).iter().enumerate() {
            places.clear();
            // Rows of blocks that span the raster follow each other in the table.
            let spans = numbers.start[X] == 0 && numbers.end[X] * block[X] >= header.shape[X];
            let at_once = if spans { numbers.len(Y) } else { 1 };
            for row in numbers.range(Y).step_by(at_once.max(1)) {
                let first = block_number(header, plane, row, numbers.start[X]);
                let blocks = first..first + at_once * numbers.len(X);
                self.table.read(file, self.numbers.big_endian, blocks, &mut places)?;
            }
            for column in numbers.range(X) {
                let left = window.start[X].max(column * block[X]);
                let width = (window.end[X].min((column + 1) * block[X]) - left) as usize;
                let len = width * pixel as usize;
                let first = |y| index * window.volume() + window.offset([window.start[0], y, left]);
                let mut flush = |file: &mut File<'_>,
                                 offsets: &mut Vec<u64>,
                                 end: i64|
                 -> Result<()> {
                    let height = offsets.len();
                    let rows = Some(Rows { offsets, len });
                    if height > 0 {
                        visit(
                            file,
                            Rectangle { first: first(end - height as i64), width, height, rows },
                        )?;
                    }
                    offsets.clear();
                    Ok(())
                };
                let mut unwritten = SmallVec::<[Range<i64>; 4]>::new();
                for row in numbers.range(Y) {
                    let [offset, stored] = places[numbers.offset([0, row, column])];
                    let ys = window.start[Y].max(row * block[Y])
                        ..window.end[Y].min((row + 1) * block[Y]);
                    let within = |y| {
                        ((y - row * block[Y]) * block[X] + left - column * block[X]) as u64 * pixel
                    };
                    if stored == 0 {
                        flush(file, &mut offsets, ys.start)?;
                        unwritten.push(ys);
                    } else if stored < within(ys.end - 1) + len as u64 {
                        return Err(request.damaged(TOO_SHORT));
                    } else {
                        offsets.extend(ys.map(|y| offset.saturating_add(within(y))));
                    }
                }
                flush(file, &mut offsets, window.end[Y])?;
                for ys in unwritten {
                    let height = (ys.end - ys.start) as usize;
                    visit(file, Rectangle { first: first(ys.start), width, height, rows: None })?;
                }
            }
        }
        Ok(())
    }
}
