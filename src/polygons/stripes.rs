//! Reads the rows of maps as runs, on threads that keep ahead of the sweep.

use std::sync::Arc;

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};

use super::classes::{Classifier, NO_CLASS, RowBuffers, Run};
use super::maps::{Map, Maps};
use crate::error::{Error, ErrorKind, Result};
use crate::geometry::{Window, X, Y};
use crate::read::Reader;
use crate::runtime::{POLL, Threads, catch_panic, check_cancel};

/// The runs of one tile, row after row.
#[derive(Default)]
struct TileRuns {
    runs: Vec<Run>,
    /// Where each row's runs start, and then where the last row's end.
    starts: Vec<u32>,
}

impl TileRuns {
    fn bytes(&self) -> usize {
        size_of_val(&self.runs[..]) + size_of_val(&self.starts[..])
    }

    fn keep(&mut self, rows: usize) {
        self.starts.truncate(rows + 1);
        self.runs.truncate(self.starts.last().map_or(0, |&end| end as usize));
        self.runs.shrink_to_fit();
    }
}

/// Whole rows of a map.
pub(super) struct Stripe {
    pub rows: usize,
    tiles: Vec<TileRuns>,
}

impl Stripe {
    /// The runs of a row, in which neighbours may have the same class.
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = &[Run]> {
        self.tiles
            .iter()
            .map(move |it| &it.runs[it.starts[row] as usize..it.starts[row + 1] as usize])
    }
}

/// The rows of tiles of all maps, from the top of the first.
fn tile_rows(maps: &Maps) -> impl Iterator<Item = (&Map, Window)> {
    maps.all.iter().flat_map(|map| {
        let whole = Window::of_shape(map.window.shape());
        let rows = whole.tiles([1, maps.tile[Y], whole.end[X]]);
        rows.map(move |rows| (map, rows.intersection(&whole)))
    })
}

struct StripeReader {
    maps: Arc<Maps>,
    classifier: Arc<Classifier>,
    reader: Reader,
    buffers: RowBuffers,
    /// The most that a stripe of several rows may take.
    stripe_bytes: usize,
}

impl StripeReader {
    /// As many of the first rows of `window` as fit.
    fn read(&mut self, map: &Map, window: Window) -> Result<Stripe> {
        let mut stripe = Stripe { rows: window.len(Y), tiles: Vec::new() };
        let mut bytes = 0;
        for mut tile in self.maps.tiles(window) {
            check_cancel()?;
            tile.end[Y] = tile.start[Y] + stripe.rows as i64;
            let (left, width) = (tile.start[X] as u32, tile.len(X));
            let pixels = self.maps.read(&mut self.reader, map, &tile)?;
            let mut own = TileRuns { runs: Vec::new(), starts: vec![0] };
            while let row = own.starts.len() - 1
                && row < stripe.rows
            {
                let span = (row * width..(row + 1) * width, left);
                match pixels {
                    Some(pixels) => self
                        .classifier
                        .add_runs(pixels, span, &mut self.buffers, &mut own.runs)
                        .map_err(|error| error.at(&map.name))?,
                    None => {
                        let end = tile.end[X] as u32;
                        own.runs.push(Run { class: NO_CLASS, end, confidence: 0.0 });
                    }
                }
                own.starts.push(own.runs.len() as u32);
                while bytes + own.bytes() > self.stripe_bytes && stripe.rows > 1 {
                    stripe.rows /= 2;
                    stripe.tiles.iter_mut().chain([&mut own]).for_each(|it| it.keep(stripe.rows));
                    bytes = stripe.tiles.iter().map(TileRuns::bytes).sum();
                }
            }
            own.keep(stripe.rows);
            bytes += own.bytes();
            stripe.tiles.push(own);
        }
        Ok(stripe)
    }
}

/// The stripes of all maps, in order. Each thread holds one, and so does the caller.
pub(super) struct Stripes {
    /// From each thread: a stripe, and whether it ends its row of tiles. They are dropped first,
    /// which ends a thread that waits.
    receivers: Vec<Receiver<Result<(Stripe, bool)>>>,
    turn: usize,
    _threads: Threads,
}

impl Stripes {
    pub(super) fn start(
        (maps, classifier): (&Arc<Maps>, &Arc<Classifier>),
        count: usize,
        stripe_bytes: usize,
    ) -> Result<Self> {
        let mut stripes = Self { receivers: Vec::new(), turn: 0, _threads: Threads::default() };
        for first in 0..count {
            let (sender, receiver) = bounded(0);
            let (maps, classifier) = (maps.clone(), classifier.clone());
            stripes.receivers.push(receiver);
            stripes._threads.spawn(move || {
                let outcome = catch_panic(ErrorKind::Read, || {
                    let reader = Reader::new(maps.dataset.budget().resources().clone());
                    let buffers = RowBuffers::default();
                    let mut own = StripeReader {
                        maps: maps.clone(),
                        classifier,
                        reader,
                        buffers,
                        stripe_bytes,
                    };
                    for (map, mut window) in tile_rows(&maps).skip(first).step_by(count) {
                        while !window.is_empty() {
                            let stripe = own.read(map, window)?;
                            window.start[Y] += stripe.rows as i64;
                            let sent = sender.send(Ok((stripe, window.is_empty())));
                            sent.map_err(|_| Error::cancelled())?;
                        }
                    }
                    Ok(())
                });
                _ = outcome.map_err(|error| sender.send(Err(error)).ok());
            })?;
        }
        Ok(stripes)
    }

    /// The next stripe. `go_on` is called while it is waited for.
    pub(super) fn next(&mut self, mut go_on: impl FnMut() -> Result<()>) -> Result<Stripe> {
        loop {
            match self.receivers[self.turn].recv_timeout(POLL) {
                Ok(received) => {
                    let (stripe, is_last) = received?;
                    self.turn = (self.turn + usize::from(is_last)) % self.receivers.len();
                    return Ok(stripe);
                }
                Err(RecvTimeoutError::Timeout) => go_on()?,
                Err(RecvTimeoutError::Disconnected) => return Err(Error::cancelled()),
            }
        }
    }
}
