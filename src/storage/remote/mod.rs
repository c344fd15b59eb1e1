//! Files behind URLs. Requests run on one thread, and readers wait for the pieces that they hold.

mod aws;
mod bucket;
mod buffer;
mod client;
mod disk;
mod document;
mod engine;
mod exchange;
mod fault;
mod file;
mod listing;
mod pieces;
mod segment;
mod tables;
mod transfer;
mod vsi;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use document::Documents;
use engine::Engine;
pub(super) use file::File;
pub(super) use listing::Lister;
use pieces::{Need, Piece, Pieces};
use tables::Tables;
use transfer::Transfer;
pub(super) use vsi::gdal_name;

use super::FileVersion;
use super::object::Object;
use crate::error::Result;

/// The remote side of one `Storage`, in one process.
pub(super) struct Fetcher {
    pieces: Pieces,
    tables: Tables,
    bytes_read: Arc<AtomicU64>,
    engine: Arc<Engine>,
}

/// Keeps pieces of an object until it is dropped.
pub(super) struct Hold {
    process: u32,
    /// Taken only when it is dropped.
    fetcher: Option<Arc<Fetcher>>,
    object: Arc<Object>,
    pieces: Vec<Arc<Piece>>,
}

impl Fetcher {
    /// Keeps up to `table_room` bytes of headers and tables, and counts them in `table_bytes`.
    pub(super) fn new(
        bytes_read: Arc<AtomicU64>,
        table_bytes: Arc<AtomicU64>,
        table_room: usize,
    ) -> Result<Arc<Self>> {
        let pieces = Pieces::default();
        let tables = Tables::new(table_bytes, table_room);
        Ok(Arc::new(Self { pieces, tables, bytes_read, engine: Engine::shared()? }))
    }

    pub(super) fn prefetch(
        self: &Arc<Self>,
        object: &Arc<Object>,
        version: Option<&FileVersion>,
        ranges: &[Range<u64>],
    ) -> Hold {
        self.hold(object, version, ranges.iter().cloned(), Need::Later)
    }

    fn hold(
        self: &Arc<Self>,
        object: &Arc<Object>,
        version: Option<&FileVersion>,
        ranges: impl IntoIterator<Item = Range<u64>>,
        need: Need,
    ) -> Hold {
        let len = version.map_or(u64::MAX, |version| version.len);
        let ranges = ranges.into_iter().map(|range| range.start..range.end.min(len)).collect();
        let pieces = self.pieces.hold(&self.engine, self.transfer(object, version), ranges, need);
        self.holding(object, pieces)
    }

    fn holding(self: &Arc<Self>, object: &Arc<Object>, pieces: Vec<Arc<Piece>>) -> Hold {
        let process = std::process::id();
        let fetcher = Some(self.clone());
        Hold { process, fetcher, object: object.clone(), pieces }
    }

    fn transfer(&self, object: &Arc<Object>, version: Option<&FileVersion>) -> Transfer {
        Transfer {
            network: self.engine.network.clone(),
            object: object.clone(),
            expected: version.cloned(),
            bytes_read: self.bytes_read.clone(),
        }
    }
}

impl Hold {
    /// Copies bytes of the version `version`. They must be held, and lie inside the object.
    fn read(&self, version: &FileVersion, mut offset: u64, mut out: &mut [u8]) -> Result<()> {
        let first = self.pieces.partition_point(|piece| piece.range.end <= offset);
        for piece in &self.pieces[first..] {
            if out.is_empty() {
                break;
            }
            let (seen, buffer) = piece.wait()?;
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

impl Drop for Hold {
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
