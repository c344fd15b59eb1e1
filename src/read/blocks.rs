//! Reads windows of one file on its own grid, through the cache.

use std::sync::Arc;

use super::canvas::{Canvas, Stored, group_bytes, mark_where, row_groups};
use super::missing::{mark_missing, mark_missing_colour};
use super::translate::Translator;
use crate::budget::{Key, Lookup, Resources};
use crate::dataset::{BandGroup, Marker, Opened};
use crate::error::Result;
use crate::format::Decoder;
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

pub(super) struct Blocks {
    pub resources: Arc<Resources>,
    /// The turn of the sample that is being read, if only pieces of blocks are to be kept.
    pub turn: Option<u64>,
    decoder: Decoder,
    rows: Scratch,
    /// A file's numbers on their way to another type, and those of its mask.
    stored: Scratch,
    marks: Scratch,
}

impl Blocks {
    pub(super) fn new(resources: Arc<Resources>) -> Self {
        Self {
            resources,
            turn: None,
            decoder: Decoder::default(),
            rows: Scratch::default(),
            stored: Scratch::default(),
            marks: Scratch::default(),
        }
    }

    /// Fills `part` of the canvas, which counts in the file's pixels, and marks what is invalid.
    pub(super) fn read(
        &mut self,
        (opened, step): (&Opened, u32),
        translator: Translator,
        part: &Window,
        canvas: &mut Canvas,
    ) -> Result<()> {
        let mut scratch = std::mem::take(&mut self.stored);
        let Canvas { window, data_type, .. } = *canvas;
        let aside = match translator.keeps(opened, data_type) {
            true => self.gather(&opened.values, step, part, canvas).map(|()| None)?,
            false => Some(self.gather_aside(&opened.values, step, part, &mut scratch)?),
        };
        if let Some(states) = canvas.states.as_deref_mut() {
            let stored = aside.unwrap_or(Stored { window, data_type, values: canvas.values });
            mark_missing((states, &window), part, opened, stored);
            self.apply_marker((opened, step), stored, part, (states, &window))?;
        }
        if let Some(stored) = aside {
            translator.run(opened, stored, canvas)?;
        }
        self.stored = scratch;
        Ok(())
    }

    fn apply_marker(
        &mut self,
        (opened, step): (&Opened, u32),
        stored: Stored,
        part: &Window,
        (states, window): (&mut [u8], &Window),
    ) -> Result<()> {
        match &opened.marker {
            None => {}
            Some(Marker::Band(band)) => {
                let plane = stored.window.volume() * stored.data_type.size();
                let marks = Stored { values: &stored.values[band * plane..][..plane], ..stored };
                mark_where(states, window, part, marks, |value| value == 0);
            }
            Some(Marker::BandGroup(band_group)) => {
                let mut scratch = std::mem::take(&mut self.marks);
                let marks = self.gather_aside(band_group, step, part, &mut scratch)?;
                match band_group.bands.len() {
                    1 => mark_where(states, window, part, marks, |value| value == 0),
                    _ => mark_missing_colour((states, window), part, band_group, marks),
                }
                self.marks = scratch;
            }
        }
        Ok(())
    }

    fn gather_aside<'a>(
        &mut self,
        band_group: &BandGroup,
        step: u32,
        part: &Window,
        scratch: &'a mut Scratch,
    ) -> Result<Stored<'a>> {
        let data_type = band_group.raster.header.data_type;
        let values = scratch.bytes(part.volume() * band_group.bands.len() * data_type.size())?;
        let mut canvas = Canvas { window: *part, data_type, values, states: None };
        self.gather(band_group, step, part, &mut canvas)?;
        Ok(Stored { window: *part, data_type, values: canvas.values })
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
        // Blocks that other threads are decoding come last, or a grid's windows would take turns.
        let (mut first, mut busy) = (steps(band_group, window).fuse(), Vec::new());
        while let Some(((block, part), waits)) =
            first.next().map(|step| (step, false)).or_else(|| Some((busy.pop()?, true)))
        {
            check_cancel()?;
            let lookup = (!band_group.raster.header.is_direct)
                .then(|| cache.look_up(key(band_group, &block), &part, waits));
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
                Some(Lookup::Busy) => {
                    busy.push((block, part));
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
