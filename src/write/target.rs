//! One output: takes whole blocks from any thread, and builds its overviews from them.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::buffers::{Buffer, Pool};
use super::cog::Cog;
use super::compress::Compressor;
use super::coverage::Coverage;
use super::gather::{Gather, Merge};
use super::layout::{Format, Layout, Place};
use super::overview;
use super::piece::Piece;
use super::spill::Spill;
use super::zarr::Zarr;
use crate::error::Result;
use crate::geometry::Window;
use crate::output::Output;
use crate::runtime::{Scratch, lock, report};

/// What a thread needs to store blocks.
#[derive(Default)]
pub(super) struct Tools {
    pub compressor: Compressor,
    /// A block in the file's order, and then its piece of the next overview.
    pub arranged: Scratch,
    /// A compressed block, or a piece on its way to or from the disk.
    pub packed: Scratch,
}

/// The memory that outputs with equal blocks share.
pub(super) struct Shared {
    pub pool: Arc<Pool>,
    overviews: Gather,
    folder: PathBuf,
}

impl Shared {
    /// Keeps `room` blocks of overviews in memory, and spills the others beside `output`.
    pub(super) fn new(layout: &Layout, room: usize, output: &Path) -> Arc<Self> {
        let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new(".")).to_path_buf();
        let pool = Pool::new(layout.block_bytes());
        let spill = Spill::new(folder.clone(), layout.block_bytes());
        Arc::new(Self { overviews: Gather::new(pool.clone(), room, spill), pool, folder })
    }

    /// For pieces of up to `most` bytes.
    pub(super) fn spill(&self, most: usize) -> Spill {
        Spill::new(self.folder.clone(), most)
    }
}

enum Store {
    Cog(Cog),
    Zarr(Zarr),
}

pub(super) struct Target {
    pub layout: Layout,
    id: u64,
    shared: Arc<Shared>,
    coverage: Mutex<Coverage>,
    stored: AtomicU64,
    store: Store,
    output: Output,
}

impl Target {
    pub(super) fn begin(
        path: &Path,
        layout: Layout,
        shared: Arc<Shared>,
        force: bool,
    ) -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let output = match layout.format {
            Format::Cog => Output::begin_file(path, force)?,
            Format::Zarr => Output::begin(path, force)?,
        };
        let store = match layout.format {
            Format::Cog => Store::Cog(Cog::begin(&layout, path)?),
            Format::Zarr => Store::Zarr(Zarr::default()),
        };
        Ok(Self {
            id: NEXT.fetch_add(1, Relaxed),
            coverage: Mutex::new(Coverage::new(layout.block_count())),
            stored: AtomicU64::new(0),
            layout,
            shared,
            store,
            output,
        })
    }

    /// Tells how many blocks are stored, and fails if the caller wants to stop.
    pub(super) fn report(&self) -> Result<()> {
        report("writing", self.stored.load(Relaxed), self.layout.block_count() as u64)
    }

    pub(super) fn is_whole(&self, place: &Place) -> bool {
        lock(&self.coverage).is_whole(self.layout.serial(place))
    }

    /// A buffer for a block that the caller will make whole.
    pub(super) fn claim(&self, place: &Place) -> Result<Buffer> {
        let inside = self.layout.inside(place);
        lock(&self.coverage).add(self.layout.serial(place), &inside, &inside)?;
        self.shared.pool.take()
    }

    /// Adds a piece that lies inside one block, and returns the block if it is now whole.
    pub(super) fn add(
        &self,
        gather: &Gather,
        place: Place,
        piece: &Piece<'_>,
        scratch: &mut Scratch,
    ) -> Result<Option<Buffer>> {
        let serial = self.layout.serial(&place);
        let inside = self.layout.inside(&place);
        if piece.part == inside {
            let mut buffer = self.claim(&place)?;
            if inside != place.block {
                self.clear(&mut buffer);
            }
            self.merge(&place.block, &mut buffer, piece);
            return Ok(Some(buffer));
        }
        gather.add(self, place, piece, scratch)?;
        let is_whole = lock(&self.coverage).add(serial, &inside, &piece.part)?;
        is_whole.then(|| gather.take(self, place, scratch)).transpose()
    }

    /// Compresses and stores a whole block, and each overview block that it completes.
    pub(super) fn store(&self, place: Place, block: Buffer, tools: &mut Tools) -> Result<()> {
        match &self.store {
            Store::Cog(cog) => cog.store(&self.layout, &self.output, &place, &block, tools)?,
            Store::Zarr(zarr) => zarr.store(&self.layout, &self.output, &place, &block, tools)?,
        }
        self.stored.fetch_add(1, Relaxed);
        if place.level + 1 == self.layout.shapes.len() {
            return Ok(());
        }
        let (parent, piece) = overview::reduce(&self.layout, &place, &block, &mut tools.arranged)?;
        drop(block);
        match self.add(&self.shared.overviews, parent, &piece, &mut tools.packed)? {
            Some(block) => self.store(parent, block, tools),
            None => Ok(()),
        }
    }

    /// Puts the output in its place, once every block is stored.
    pub(super) fn finish(self) -> Result<()> {
        self.report()?;
        let stored = self.stored.load(Relaxed);
        let all = self.layout.block_count() as u64;
        if stored != all {
            return Err(self.output.failed(format_args!("only {stored} of {all} blocks came")));
        }
        match self.store {
            Store::Cog(cog) => cog.finish(&self.layout, self.output),
            Store::Zarr(zarr) => zarr.finish(&self.layout, self.output),
        }
    }
}

impl Merge for Target {
    fn id(&self) -> u64 {
        self.id
    }

    fn clear(&self, bytes: &mut [u8]) {
        self.layout.clear(bytes);
    }

    fn merge(&self, block: &Window, bytes: &mut [u8], piece: &Piece<'_>) {
        let (values, mask) = bytes.split_at_mut(self.layout.value_bytes());
        piece.copy_to(block, values, mask);
    }
}
