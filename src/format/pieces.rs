//! Reads any window of a raster that another is made of, such as one page of a stack.

use std::ops::Range;

use super::{Decoder, Header, Request, product};
use crate::error::Result;
use crate::geometry::{Window, X, Y};

/// About the most that is read at once of a raster that has no blocks.
const PIECE_BYTES: usize = 1 << 20;

fn piece_pixels(header: &Header) -> usize {
    (PIECE_BYTES / product([header.bands, header.data_type.size()]).max(1)).max(1)
}

/// The most that the decoder takes in [`Request::copy_planes`].
pub(super) fn decode_bytes(header: &Header, bands: &[usize]) -> usize {
    header.encoding.decode_bytes(header, piece_pixels(header), bands)
}

impl Request<'_> {
    /// The windows that can be decoded, and together cover this one.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Window> + use<> {
        let (header, window) = (&self.raster.header, *self.window);
        let (origin, tile, extent) = match header.is_direct {
            true => {
                let width = window.len(X).min(piece_pixels(header));
                // A direct read is charged for a window up to 64 times as tall as it is wide.
                let height = piece_pixels(header) / width.max(piece_pixels(header).isqrt() / 8);
                (window.start, [1, height as i64, width as i64], window)
            }
            false => ([0; 3], header.block, Window::of_shape(header.shape)),
        };
        let tiles = window.relative_to(origin).tiles(tile);
        tiles.map(move |tile| tile.shifted(origin).intersection(&extent))
    }

    /// Fills `out` with the bands of the window, one after the other.
    pub(super) fn copy_planes(self, decoder: &mut Decoder, out: &mut [u8]) -> Result<()> {
        let size = self.raster.header.data_type.size();
        let row = self.window.len(X) * size;
        for piece in self.pieces() {
            let pixels = self.raster.decode(self.storage, &piece, self.bands, decoder)?;
            let shared = piece.intersection(self.window);
            let within = shared.relative_to(self.window.start);
            let columns: Range<usize> =
                within.start[X] as usize * size..within.end[X] as usize * size;
            for (band, plane) in out.chunks_exact_mut(row * self.window.len(Y)).enumerate() {
                let rows = plane.chunks_exact_mut(row).skip(within.start[Y] as usize);
                let rows = rows.take(shared.len(Y)).map(|row| &mut row[columns.clone()]);
                pixels.copy_rows(band, shared.start, rows);
            }
        }
        Ok(())
    }
}
