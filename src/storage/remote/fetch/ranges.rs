//! The ranges that are wanted: who holds them, and which are fetched together.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, OnceLock, Weak};

use super::transfer::{Fetched, Transfer};
use crate::error::{Result, error};
use crate::runtime::{go_on, lock, wait};
use crate::storage::FileVersion;
use crate::storage::object::Object;
use crate::storage::remote::cache::Buffer;
use crate::storage::remote::http::{Engine, Task};

/// Merging stops here, so that a long run of blocks arrives over several connections.
const MAX_MERGED: u64 = 4 << 20;
/// A COG keeps a few bytes between adjacent blocks.
const SMALL_GAP: u64 = 64;
/// This many equally long ranges are rows of a window. A request for each would cost more than
/// the bytes between them, up to `ROW_GAP`.
const MANY_ROWS: usize = 16;
const ROW_GAP: u64 = 32 << 10;

/// A range of an object, on its way or there.
pub(crate) struct ByteRange {
    pub range: Range<u64>,
    result: OnceLock<Result<Arrived>>,
    arrival: (Mutex<()>, Condvar),
    /// Shared with the pieces that are fetched with it. The last to go stops the request.
    _task: Arc<OnceLock<Task>>,
}

/// The bytes of a range up to the object's end, and what [`Fetched`] says of them.
pub(crate) struct Arrived {
    pub version: FileVersion,
    pub modified: Option<i64>,
    pub buffer: Buffer,
}

impl ByteRange {
    pub(crate) fn wait(&self) -> Result<&Arrived> {
        loop {
            let guard = lock(&self.arrival.0);
            if self.result.get().is_none() {
                drop(wait(&self.arrival.1, guard));
            }
            match self.result.get() {
                Some(result) => return result.as_ref().map_err(Clone::clone),
                None => go_on("fetching", 0)?,
            }
        }
    }

    fn finish(piece: &Weak<Self>, result: impl FnOnce() -> Result<Arrived>) {
        if let Some(piece) = piece.upgrade() {
            piece.result.get_or_init(result);
            let _guard = lock(&piece.arrival.0);
            piece.arrival.1.notify_all();
        }
    }
}

/// The pieces of each object by their start, with the number of holders. They never overlap.
#[derive(Default)]
pub(crate) struct RangeTable(Mutex<HashMap<Arc<Object>, BTreeMap<u64, Held>>>);

type Held = (Arc<ByteRange>, usize);

/// Whether a thread waits for a range now, or will later.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    Now,
    Later,
}

impl RangeTable {
    /// Pieces that cover `ranges`, in order. Those that nobody held yet are fetched. The caller
    /// must [`release`](Self::release) them.
    pub(crate) fn hold(
        &self,
        engine: &Engine,
        transfer: Transfer,
        mut ranges: Vec<Range<u64>>,
        urgency: Urgency,
    ) -> Vec<Arc<ByteRange>> {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        let len = |range: &Range<u64>| range.end - range.start;
        let are_rows =
            ranges.len() >= MANY_ROWS && ranges.iter().all(|r| len(r) == len(&ranges[0]));
        let gap = if are_rows { ROW_GAP } else { SMALL_GAP };

        let mut objects = lock(&self.0);
        let known = objects.entry(transfer.object.clone()).or_default();
        let mut held = Vec::new();
        let mut missing = Vec::new();
        let mut at = 0;
        for range in ranges {
            at = at.max(range.start);
            while at < range.end {
                let before = known.range_mut(..=at).next_back().map(|(_, held)| held);
                if let Some((piece, holders)) = before.filter(|(piece, _)| piece.range.end > at) {
                    *holders += 1;
                    held.push(piece.clone());
                    at = piece.range.end;
                } else {
                    let end = known.range(at..range.end).next().map_or(range.end, |(at, _)| *at);
                    missing.push(at..end);
                    at = end;
                }
            }
        }
        let mut jobs = Vec::new();
        let transfer = Arc::new(transfer);
        for run in runs(&missing, gap) {
            let task = Arc::<OnceLock<Task>>::default();
            let mut pieces = Vec::new();
            for range in &missing[run] {
                let (result, arrival) = Default::default();
                let piece = Arc::new(ByteRange {
                    range: range.clone(),
                    result,
                    arrival,
                    _task: task.clone(),
                });
                pieces.push((range.clone(), Arc::downgrade(&piece)));
                known.insert(range.start, (piece.clone(), 1));
                held.push(piece);
            }
            jobs.push((task, FetchJob { transfer: transfer.clone(), pieces, gap, urgency }));
        }
        if known.is_empty() {
            objects.remove(&transfer.object);
        }
        drop(objects);

        for (task, job) in jobs {
            task.get_or_init(|| engine.spawn(job.run()));
        }
        held.sort_unstable_by_key(|piece| piece.range.start);
        held
    }

    /// Holds the first piece of an object, if it has any.
    pub(crate) fn hold_first(&self, object: &Arc<Object>) -> Option<Arc<ByteRange>> {
        let mut objects = lock(&self.0);
        let (piece, holders) = objects.get_mut(object)?.values_mut().next()?;
        *holders += 1;
        Some(piece.clone())
    }

    pub(crate) fn release(&self, object: &Arc<Object>, pieces: &[Arc<ByteRange>]) {
        let mut objects = lock(&self.0);
        let Some(known) = objects.get_mut(object) else { return };
        for piece in pieces {
            match known.get_mut(&piece.range.start) {
                Some((_, holders @ 2..)) => *holders -= 1,
                _ => drop(known.remove(&piece.range.start)),
            }
        }
        if known.is_empty() {
            objects.remove(object);
        }
    }
}

/// Groups ascending ranges into those that one request fetches.
fn runs(ranges: &[Range<u64>], gap: u64) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (index, range) in ranges.iter().enumerate() {
        match runs.last_mut() {
            Some(run)
                if range.start - ranges[index - 1].end <= gap
                    && range.end - ranges[run.start].start <= MAX_MERGED =>
            {
                run.end += 1;
            }
            _ => runs.push(index..index + 1),
        }
    }
    runs
}

struct FetchJob {
    transfer: Arc<Transfer>,
    pieces: Vec<(Range<u64>, Weak<ByteRange>)>,
    gap: u64,
    urgency: Urgency,
}

impl FetchJob {
    async fn run(mut self) {
        if let Err(error) = self.fetch().await {
            self.pieces
                .iter()
                .for_each(|(_, piece)| ByteRange::finish(piece, || Err(error.clone())));
        }
        self.pieces.clear();
    }

    async fn fetch(&mut self) -> Result<()> {
        let transfer = self.transfer.clone();
        let client = transfer.network.client(&transfer.object.remote)?;
        let bytes = self.pieces.iter().map(|(range, _)| range.end - range.start).sum();
        let _turn =
            if self.urgency == Urgency::Later { client.queue.take(bytes).await } else { None };

        if let Some((version, buffers)) = transfer.cached(&client, &self.still_wanted()).await? {
            let mut buffers = buffers.into_iter();
            self.pieces.retain(|(_, piece)| {
                let Some(buffer) = buffers.next().flatten() else { return true };
                ByteRange::finish(piece, || {
                    Ok(Arrived { version: version.clone(), modified: None, buffer })
                });
                false
            });
        }
        let ranges = self.still_wanted();
        for run in runs(&ranges, self.gap) {
            let Fetched { version, modified, buffers } =
                transfer.fetch(&client, &ranges[run.clone()]).await?;
            for ((_, piece), buffer) in self.pieces[run].iter().zip(buffers) {
                ByteRange::finish(piece, || {
                    Ok(Arrived { version: version.clone(), modified, buffer })
                });
            }
        }
        Ok(())
    }

    fn still_wanted(&mut self) -> Vec<Range<u64>> {
        self.pieces.retain(|(_, piece)| piece.strong_count() > 0);
        self.pieces.iter().map(|(range, _)| range.clone()).collect()
    }
}

/// No reader is left waiting, even if a library panics.
impl Drop for FetchJob {
    fn drop(&mut self) {
        let lost =
            || Err(error!(Read, "{}: the request stopped unexpectedly", self.transfer.object));
        self.pieces.iter().for_each(|(_, piece)| ByteRange::finish(piece, lost));
    }
}
