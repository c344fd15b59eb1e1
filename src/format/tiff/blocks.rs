//! Decodes a compressed strip or tile.

use std::ops::Range;

use smallvec::SmallVec;

use super::layout::{Predictor, TiffEncoding, block_number};
use super::table::{BlockRange, BlockTable};
use crate::error::Result;
use crate::format::{Decoder, Header, Request, codec, kernels, product, split_buffers};
use crate::geometry::{X, Y};
use crate::storage::File;

/// The bytes in the parts of one block of one plane.
struct Sizes {
    /// A row as the codec gives it.
    row: usize,
    /// All of its rows as the codec gives them.
    packed: usize,
    /// All of its values.
    decoded: usize,
    /// The most that the file may hold for it.
    stored: usize,
    /// Whether what the codec gives has yet to be widened.
    is_narrow: bool,
}

impl Sizes {
    /// The buffers for `planes` planes: values, narrow numbers, stored bytes and a spare row.
    fn buffers(&self, planes: usize) -> [usize; 4] {
        [
            product([planes, self.decoded]),
            if self.is_narrow { self.packed } else { 0 },
            self.stored,
            self.row,
        ]
    }
}

impl TiffEncoding {
    fn sizes(&self, header: &Header) -> Sizes {
        let [height, width] = [Y, X].map(|axis| header.block[axis] as usize);
        let row = match self.is_bits {
            true => width.div_ceil(8),
            false => width * self.samples * self.numbers.size(header.data_type),
        };
        let largest = match &self.table {
            BlockTable::Inline(places) => places.iter().map(|place| place[1]).max().unwrap_or(0),
            BlockTable::Stored(_) => u64::MAX,
        };
        let packed = row * height;
        let decoded = height * width * self.samples * header.data_type.size();
        let stored = largest.min(codec::max_stored(packed) as u64) as usize;
        let is_narrow = self.is_bits || self.numbers.narrow.is_some();
        Sizes { row, packed, decoded, stored, is_narrow }
    }

    pub(super) fn block_bytes(&self, header: &Header, bands: &[usize]) -> usize {
        self.sizes(header).buffers(self.planes(bands).len()).iter().sum::<usize>()
            + codec::STATE_BYTES
    }

    /// The place of the block in each plane that is asked for.
    fn places(
        &self,
        request: Request<'_>,
        file: &mut File<'_>,
    ) -> Result<SmallVec<[BlockRange; 4]>> {
        let header = &request.raster.header;
        let [row, column] = [Y, X].map(|axis| request.window.start[axis] / header.block[axis]);
        let mut places = SmallVec::new();
        for &plane in self.planes(request.bands) {
            let number = block_number(header, plane, row, column);
            self.table.read(file, self.numbers.big_endian, number..number + 1, &mut places)?;
        }
        let Sizes { packed, stored, .. } = self.sizes(header);
        if let Some([_, len]) = places.iter().find(|place| place[1] > stored as u64) {
            return Err(request.damaged(format!("it claims {len} bytes for {packed} of pixels")));
        }
        Ok(places)
    }

    pub(super) fn block_ranges(
        &self,
        request: Request<'_>,
        file: &mut File<'_>,
    ) -> Result<Vec<Range<u64>>> {
        let written = self.places(request, file)?.into_iter().filter(|[_, len]| *len > 0);
        Ok(written.map(|[offset, len]| offset..offset.saturating_add(len)).collect())
    }

    /// The planes one after the other, each as large as a whole block.
    pub(super) fn decode_block<'a>(
        &self,
        request: Request<'_>,
        file: &mut File<'_>,
        decoder: &'a mut Decoder,
    ) -> Result<&'a [u8]> {
        let header = &request.raster.header;
        let rows = request.window.len(Y);
        let places = self.places(request, file)?;
        let sizes = self.sizes(header);
        let [out, narrow, stored, spare] =
            split_buffers(&mut decoder.scratch, sizes.buffers(places.len()))?;
        for ([offset, len], out) in places.into_iter().zip(out.chunks_exact_mut(sizes.decoded)) {
            if len == 0 {
                self.fill_sparse(header.data_type, out);
                continue;
            }
            let stored = &mut stored[..len as usize];
            file.read(offset, stored)?;
            let mut decode = |packed: &mut [u8]| {
                let needed = rows * sizes.row;
                decoder.codecs.decode(self.codec, stored, packed, needed)?;
                self.undo_predictor(header, &mut packed[..needed], spare);
                Ok(())
            };
            let decoded: Result<(), &str> = match self.is_bits {
                true => decode(narrow)
                    .map(|()| spread_bits(narrow, sizes.row, header.block[X] as usize, out)),
                false => self.numbers.widened(out, narrow, decode),
            };
            decoded.map_err(|cause| request.damaged(cause))?;
        }
        Ok(out)
    }

    /// Leaves numbers in native byte order. `spare` is as long as a row.
    fn undo_predictor(&self, header: &Header, rows: &mut [u8], spare: &mut [u8]) {
        let size = self.numbers.size(header.data_type);
        match self.predictor {
            Predictor::None => self.numbers.to_native(header.data_type, rows),
            Predictor::Integer => {
                self.numbers.to_native(header.data_type, rows);
                kernels::accumulate(rows, spare.len(), size, self.samples);
            }
            // A row holds the highest byte of each value first, whatever the file's byte order.
            Predictor::Float => {
                for row in rows.chunks_exact_mut(spare.len()) {
                    spare.copy_from_slice(row);
                    kernels::accumulate(spare, row.len(), 1, self.samples);
                    kernels::unshuffle(spare, size, cfg!(target_endian = "little"), row);
                }
            }
        }
    }
}

/// Turns rows of `row` bytes of bits into rows of `width` values, 0 or 255.
fn spread_bits(bits: &[u8], row: usize, width: usize, out: &mut [u8]) {
    let spread = |byte: u8| {
        std::array::from_fn::<u8, 8, _>(|bit| ((byte << bit).cast_signed() >> 7).cast_unsigned())
    };
    for (bits, out) in bits.chunks_exact(row).zip(out.chunks_exact_mut(width)) {
        let (whole, rest) = out.as_chunks_mut();
        whole.iter_mut().zip(bits).for_each(|(out, &byte)| *out = spread(byte));
        rest.copy_from_slice(&spread(bits[row - 1])[..rest.len()]);
    }
}
