//! Reads windows of one file on its own grid, through the cache.

use std::sync::Arc;

use super::canvas::{Canvas, group_bytes, mark_where, row_groups};
use crate::budget::{Key, Lookup, Resources};
use crate::dataset::{BandGroup, Marker, Opened};
use crate::error::Result;
use crate::format::{DataType, Decoder, Value, for_type};
use crate::geometry::{Index, Window, X, Y, Z};
use crate::runtime::{Scratch, check_cancel, system};

/// Uncompressed data is read in steps that stay in the processor's cache.
const DIRECT_BYTES: usize = 256 << 10;

/// The pixels in one such step, which is at least a row of `width`.
pub(super) fn direct_pixels(band_group: &BandGroup, width: usize) -> usize {
    (DIRECT_BYTES / (band_group.bands.len() * band_group.raster.header.data_type.size())).max(width)
}

/// What is decoded at a time for `window`, each with the part of the window in it.
pub(super) fn steps(
    band_group: &BandGroup,
    window: &Window,
) -> impl Iterator<Item = (Window, Window)> + use<> {
    let header = &band_group.raster.header;
    let window = *window;
    let (tile, origin, limit): (Index, _, _) = match header.is_direct {
        true => {
            let rows = (direct_pixels(band_group, window.len(X)) / window.len(X).max(1)) as i64;
            let height = window.shape()[Y].max(1);
            (
                [(rows / height).max(1), rows.min(height), window.shape()[X].max(1)],
                window.start,
                window,
            )
        }
        false => (header.block, [0; 3], header.extent_around(window.start[Z])),
    };
    window.relative_to(origin).tiles(tile).map(move |tile| {
        (tile.shifted(origin).intersection(&limit), tile.shifted(origin).intersection(&window))
    })
}

pub(super) fn key(band_group: &BandGroup, block: &Window) -> Key {
    (band_group.raster.id, block.start)
}

/// Fills `out` with the first of `values`, in a type that holds them.
fn widen(narrow: DataType, values: &[u8], wide: DataType, out: &mut [u8]) {
    // Both parts of a complex number are widened alike.
    let (narrow, wide) =
        if narrow == DataType::C64 { (DataType::F32, DataType::F64) } else { (narrow, wide) };
    let values = &values[..out.len() / wide.size() * narrow.size()];
    let values: Vec<f64> = for_type!(narrow, T => bytemuck::cast_slice::<_, T>(values)
        .iter()
        .map(|value| value.to_f64())
        .collect());
    for_type!(wide, T => bytemuck::cast_slice_mut(out)
        .iter_mut()
        .zip(values)
        .for_each(|(out, value)| *out = T::from_f64(value)));
}

pub(super) struct Blocks {
    pub resources: Arc<Resources>,
    /// The turn of the sample that is being read, if only pieces of blocks are to be kept.
    pub turn: Option<u64>,
    decoder: Decoder,
    rows: Scratch,
    spare: Scratch,
}

impl Blocks {
    pub(super) fn new(resources: Arc<Resources>) -> Self {
        Self {
            resources,
            turn: None,
            decoder: Decoder::default(),
            rows: Scratch::default(),
            spare: Scratch::default(),
        }
    }

    /// Fills `part` of the canvas, which counts in the file's pixels, and marks what is invalid.
    pub(super) fn read(
        &mut self,
        opened: &Opened,
        step: u32,
        part: &Window,
        canvas: &mut Canvas,
    ) -> Result<()> {
        let own_type = opened.values.raster.header.data_type;
        if own_type == canvas.data_type {
            self.gather(&opened.values, step, part, canvas)?;
        } else {
            let spare = self.gather_spare(&opened.values, step, part)?;
            let wide = canvas.data_type;
            canvas.for_each_group(part, |band, first, rows| {
                let starts = (band * part.volume() + part.offset(first)..).step_by(part.len(X));
                for (row, start) in rows.zip(starts) {
                    widen(own_type, &spare[start * own_type.size()..], wide, row);
                }
            });
        }
        canvas.mark_nodata(
            part,
            opened.nodata.map(|nodata| match own_type.is_integer() {
                true => nodata,
                false => for_type!(own_type, T => nodata.to::<T>().to_f64().into()),
            }),
        );

        let plane = canvas.plane_bytes();
        let Some((states, marker)) = canvas.states.as_deref_mut().zip(opened.marker.as_ref())
        else {
            return Ok(());
        };
        let marks = match marker {
            Marker::Band(band) => {
                (&canvas.values[band * plane..][..plane], canvas.data_type, &canvas.window)
            }
            Marker::BandGroup(band_group) => (
                self.gather_spare(band_group, step, part)?,
                band_group.raster.header.data_type,
                part,
            ),
        };
        mark_where(states, &canvas.window, part, marks, |value| value == 0);
        Ok(())
    }

    fn gather_spare(&mut self, band_group: &BandGroup, step: u32, part: &Window) -> Result<&[u8]> {
        let mut spare = std::mem::take(&mut self.spare);
        let data_type = band_group.raster.header.data_type;
        let len = part.volume() * band_group.bands.len() * data_type.size();
        self.gather(
            band_group,
            step,
            part,
            &mut Canvas { window: *part, data_type, values: spare.bytes(len)?, states: None },
        )?;
        self.spare = spare;
        Ok(self.spare.bytes(len)?)
    }

    pub(super) fn gather(
        &mut self,
        band_group: &BandGroup,
        step: u32,
        window: &Window,
        canvas: &mut Canvas,
    ) -> Result<()> {
        let header = &band_group.raster.header;
        let window = &header.at_step(step, window);
        let canvas = &mut Canvas {
            window: header.at_step(step, &canvas.window),
            data_type: canvas.data_type,
            values: canvas.values,
            states: None,
        };
        let (Resources { cache, storage, .. }, size) = (&*self.resources, canvas.data_type.size());
        for (block, part) in steps(band_group, window) {
            check_cancel()?;
            let lookup = (!band_group.raster.header.is_direct)
                .then(|| cache.look_up(key(band_group, &block), &part));
            let claim = match lookup.transpose()? {
                Some(Lookup::Found(piece)) => {
                    let plane = piece.window.volume();
                    let pitch = piece.window.len(X) * size;
                    canvas.for_each_group(&part, |band, first, rows| {
                        let start = (band * plane + piece.window.offset(first)) * size;
                        for (number, row) in rows.enumerate() {
                            piece.pages.read(start + number * pitch, row);
                        }
                    });
                    continue;
                }
                Some(Lookup::Missing(claim)) => Some(claim),
                None => None,
            };
            let began = claim.as_ref().map_or(0, |_| system::thread_time());
            let pixels =
                band_group.raster.decode(storage, &block, &band_group.bands, &mut self.decoder)?;
            let decode = claim.map(|claim| (claim, system::thread_time() - began));
            canvas.copy(&pixels, &part);
            let Some((claim, nanoseconds)) = decode else { continue };
            let buffer = self.rows.bytes(group_bytes(block.len(X) * size))?;
            claim.keep(&block, band_group.bands.len() * size, nanoseconds, self.turn, |piece| {
                let window = piece.window;
                let row = piece.window.len(X) * size;
                for (first, rows) in row_groups(&window, size) {
                    let buffer = &mut buffer[..rows * row];
                    for band in 0..band_group.bands.len() {
                        pixels.copy_rows(band, first, buffer.chunks_exact_mut(row));
                        let start = band * window.volume() + window.offset(first);
                        piece.pages.write(start * size, buffer);
                    }
                }
            });
        }
        Ok(())
    }
}
