//! Fetches byte ranges, and keeps them for as long as a reader holds them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::ranges::{Arrived, ByteRange, RangeTable, Urgency};
use super::transfer::Transfer;
use crate::error::Result;
use crate::storage::object::Object;
use crate::storage::remote::cache::Tables;
use crate::storage::remote::http::Engine;
use crate::storage::{FileVersion, HEAD_BYTES};

/// The remote side of one `Storage`, in one process.
pub(crate) struct Fetcher {
    pieces: RangeTable,
    pub(super) tables: Tables,
    bytes_read: Arc<AtomicU64>,
    engine: Arc<Engine>,
}

/// Keeps pieces of an object until it is dropped.
pub(crate) struct HeldRanges {
    process: u32,
    /// Taken only when it is dropped.
    fetcher: Option<Arc<Fetcher>>,
    object: Arc<Object>,
    pieces: Vec<Arc<ByteRange>>,
}

impl Fetcher {
    /// Keeps up to `table_room` bytes of headers and tables, and counts them in `table_bytes`.
    pub(crate) fn new(
        bytes_read: Arc<AtomicU64>,
        table_bytes: Arc<AtomicU64>,
        table_room: usize,
    ) -> Result<Arc<Self>> {
        let pieces = RangeTable::default();
        let tables = Tables::new(table_bytes, table_room);
        Ok(Arc::new(Self { pieces, tables, bytes_read, engine: Engine::shared()? }))
    }

    pub(crate) fn prefetch(
        self: &Arc<Self>,
        object: &Arc<Object>,
        version: Option<&FileVersion>,
        ranges: &[Range<u64>],
    ) -> HeldRanges {
        self.hold(object, version, ranges.iter().cloned(), Urgency::Later)
    }

    pub(super) fn hold(
        self: &Arc<Self>,
        object: &Arc<Object>,
        version: Option<&FileVersion>,
        ranges: impl IntoIterator<Item = Range<u64>>,
        urgency: Urgency,
    ) -> HeldRanges {
        let len = version.map_or(u64::MAX, |version| version.len);
        let ranges = ranges.into_iter().map(|range| range.start..range.end.min(len)).collect();
        let transfer = Transfer {
            network: self.engine.network.clone(),
            object: object.clone(),
            expected: version.cloned(),
            bytes_read: self.bytes_read.clone(),
        };
        let pieces = self.pieces.hold(&self.engine, transfer, ranges, urgency);
        self.holding(object, pieces)
    }

    /// Holds bytes that tell the object's version and when it was modified: any that are held
    /// already, or else its start.
    pub(super) fn hold_any(
        self: &Arc<Self>,
        object: &Arc<Object>,
    ) -> Result<(FileVersion, Option<i64>, HeldRanges)> {
        let hold = match self.pieces.hold_first(object) {
            Some(piece) => self.holding(object, vec![piece]),
            None => self.hold(object, None, Some(0..HEAD_BYTES), Urgency::Now),
        };
        let first = hold.pieces[0].wait()?;
        Ok((first.version.clone(), first.modified, hold))
    }

    fn holding(self: &Arc<Self>, object: &Arc<Object>, pieces: Vec<Arc<ByteRange>>) -> HeldRanges {
        let process = std::process::id();
        let fetcher = Some(self.clone());
        HeldRanges { process, fetcher, object: object.clone(), pieces }
    }
}

impl HeldRanges {
    /// Copies bytes of the version `version`. They must be held, and lie inside the object.
    pub(super) fn read(
        &self,
        version: &FileVersion,
        mut offset: u64,
        mut out: &mut [u8],
    ) -> Result<()> {
        let first = self.pieces.partition_point(|piece| piece.range.end <= offset);
        for piece in &self.pieces[first..] {
            if out.is_empty() {
                break;
            }
            let Arrived { version: seen, buffer, .. } = piece.wait()?;
            version.expect(seen, &self.object)?;
            let part;
            (part, out) =
                out.split_at_mut((piece.range.end - offset).min(out.len() as u64) as usize);
            buffer.read((offset - piece.range.start) as usize, part);
            offset += part.len() as u64;
        }
        Ok(())
    }
}

impl Drop for HeldRanges {
    fn drop(&mut self) {
        let fetcher = self.fetcher.take();
        let pieces = std::mem::take(&mut self.pieces);
        if self.process != std::process::id() {
            // A forked child must not touch the parent's locks or its network thread.
            return std::mem::forget((fetcher, pieces));
        }
        if let Some(fetcher) = &fetcher {
            fetcher.pieces.release(&self.object, &pieces);
        }
    }
}
