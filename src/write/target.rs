//! One output: takes whole blocks from any thread, and builds its overviews from them.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::blocks::{
    BlockId, BlockLayout, Buffer, Coverage, EncodeBuffers, FileFormat, Fragment, Merge, Workspace,
    reduce,
};
use super::cog::Cog;
use super::nifti::Nifti;
use super::zarr::{self, Zarr};
use crate::error::Result;
use crate::geometry::Window;
use crate::output::Output;
use crate::runtime::{Scratch, lock, report};

enum Store {
    Cog(Cog),
    Zarr(Zarr),
    Nifti(Nifti),
}

pub(super) struct Target {
    pub layout: BlockLayout,
    number: u64,
    pub workspace: Arc<Workspace>,
    coverage: Mutex<Coverage>,
    stored: AtomicU64,
    store: Store,
    output: Output,
}

impl Target {
    pub(super) fn begin(
        path: &Path,
        layout: BlockLayout,
        workspace: Arc<Workspace>,
        force: bool,
    ) -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (output, store) = match layout.format {
            FileFormat::Cog => (Output::file(path, force)?, Store::Cog(Cog::begin(&layout, path)?)),
            FileFormat::Nifti { .. } => {
                (Output::file(path, force)?, Store::Nifti(Nifti::begin(&layout, path)?))
            }
            FileFormat::Zarr => {
                (Output::folder(path, force, zarr::is_own)?, Store::Zarr(Zarr::default()))
            }
        };
        Ok(Self {
            number: NEXT.fetch_add(1, Relaxed),
            coverage: Mutex::new(Coverage::new(layout.block_count())),
            stored: AtomicU64::new(0),
            layout,
            workspace,
            store,
            output,
        })
    }

    /// Tells how many blocks are stored, and fails if the caller wants to stop.
    pub(super) fn report(&self) -> Result<()> {
        report("writing", self.stored.load(Relaxed), self.layout.block_count() as u64)
    }

    /// The blocks of the array itself that are not yet whole.
    pub(super) fn unfinished(&self) -> impl Iterator<Item = BlockId> {
        let blocks = self.layout.blocks_in(0, &self.layout.extent(0));
        blocks.filter(|id| !lock(&self.coverage).is_whole(self.layout.serial(id)))
    }

    /// A buffer for a block that the caller will make whole.
    pub(super) fn claim(&self, id: &BlockId) -> Result<Buffer> {
        let inside = self.layout.inside(id);
        lock(&self.coverage).add(self.layout.serial(id), &inside, &inside)?;
        self.workspace.pool.take()
    }

    /// Adds a fragment that lies inside one block, and returns the block if it is now whole.
    pub(super) fn add(
        &self,
        id: BlockId,
        fragment: &Fragment<'_>,
        scratch: &mut Scratch,
    ) -> Result<Option<Buffer>> {
        let serial = self.layout.serial(&id);
        let inside = self.layout.inside(&id);
        if fragment.part == inside {
            let mut buffer = self.claim(&id)?;
            if inside != id.block {
                self.clear(&mut buffer);
            }
            self.merge(&id.block, &mut buffer, fragment);
            return Ok(Some(buffer));
        }
        let Workspace { partial, overviews, .. } = &*self.workspace;
        let partial = if id.level == 0 { partial } else { overviews };
        partial.add(self, id, fragment, scratch)?;
        let is_whole = lock(&self.coverage).add(serial, &inside, &fragment.part)?;
        is_whole.then(|| partial.take(self, id, scratch)).transpose()
    }

    /// Compresses and stores a whole block, and each overview block that it completes.
    pub(super) fn store(
        &self,
        id: BlockId,
        block: Buffer,
        buffers: &mut EncodeBuffers,
    ) -> Result<()> {
        match &self.store {
            _ if id.level == 0 && self.layout.only_overviews => {}
            Store::Cog(cog) => cog.store(&self.layout, &self.output, &id, &block, buffers)?,
            Store::Nifti(nifti) => nifti.store(&self.layout, &self.output, &id, &block, buffers)?,
            Store::Zarr(zarr) => zarr.store(&self.layout, &self.output, &id, &block, buffers)?,
        }
        self.stored.fetch_add(1, Relaxed);
        if id.level + 1 == self.layout.shapes.len() {
            return Ok(());
        }
        let (parent, fragment) = reduce(&self.layout, &id, &block, &mut buffers.arranged)?;
        drop(block);
        match self.add(parent, &fragment, &mut buffers.packed)? {
            Some(block) => self.store(parent, block, buffers),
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
            Store::Nifti(nifti) => nifti.finish(&self.layout, self.output),
            Store::Zarr(zarr) => zarr.finish(&self.layout, self.output),
        }
    }
}

impl Merge for Target {
    fn number(&self) -> u64 {
        self.number
    }

    fn clear(&self, bytes: &mut [u8]) {
        self.layout.clear(bytes);
    }

    fn merge(&self, block: &Window, bytes: &mut [u8], fragment: &Fragment<'_>) {
        let (values, mask) = bytes.split_at_mut(self.layout.value_bytes());
        fragment.copy_to(block, values, mask);
    }
}
