//! The memory of a job that writes: what its blocks need of a budget, and where they wait.

use std::path::Path;
use std::sync::Arc;

use super::buffers::BufferPool;
use super::compress::{Compression, FileFormat};
use super::layout::BlockLayout;
use super::partial::PartialBlocks;
use super::spill::Spill;
use crate::geometry::{X, Z};
use crate::output::anchored;
use crate::runtime::{Lease, MemoryPlan, THREAD_BYTES};

/// Open blocks are mappings, and the system limits their number.
const MAX_OPEN_BLOCKS: usize = 1 << 14;

/// What compressing a whole file takes, once its blocks are stored.
pub(crate) const FINISH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub(crate) struct WriteLimits {
    pub threads: usize,
    /// How many blocks of overviews may be open in memory.
    pub overview_blocks: usize,
    /// The same for the array itself, and the bytes of each.
    open_blocks: usize,
    open_bytes: usize,
}

impl WriteLimits {
    /// Plans up to `most` threads, which need `extra` bytes each beyond what storing takes.
    /// Overviews then get up to a third of what is spare.
    pub(crate) fn new(
        plan: &mut MemoryPlan,
        layout: &BlockLayout,
        extra: usize,
        most: usize,
    ) -> Self {
        let block = BufferPool::charge(layout.block_bytes());
        let (is_arranged, table_entry) = match layout.format {
            FileFormat::Cog => (true, 64),
            FileFormat::Nifti { .. } => {
                plan.require(FINISH_BYTES);
                (true, 1)
            }
            FileFormat::Zarr => {
                (layout.shapes.len() > 1, if layout.shard.is_some() { 17 } else { 1 })
            }
        };
        plan.require(layout.block_count() * table_entry);
        let each = block * (1 + usize::from(is_arranged))
            + BufferPool::charge(Compression::bound(block))
            + layout.compression.state_bytes(layout.value_bytes())
            + THREAD_BYTES;
        let threads = plan.threads(each.saturating_add(extra), most);

        // Blocks that come row by row keep one row of each overview open, or one layer.
        let front = |level| match layout.numbers(level) {
            numbers if layout.contents.is_volume => numbers.volume() / numbers.len(Z),
            numbers => numbers.len(X),
        };
        let wanted: usize = (1..layout.shapes.len()).map(|level| front(level) + 1).sum();
        let most = wanted.min(plan.spare() / 3 / block).min(MAX_OPEN_BLOCKS);
        let overview_blocks = plan.take(block, most);
        Self { threads, overview_blocks, open_blocks: 0, open_bytes: layout.block_bytes() }
    }

    /// Lets up to `most` blocks of `len` bytes be open in memory.
    pub(crate) fn with_open_blocks(self, plan: &mut MemoryPlan, len: usize, most: usize) -> Self {
        let open_blocks = plan.take(BufferPool::charge(len), most.min(MAX_OPEN_BLOCKS));
        Self { open_blocks, open_bytes: len, ..self }
    }
}

/// What the outputs of one job share. Their blocks must be alike.
pub(crate) struct Workspace {
    pub pool: Arc<BufferPool>,
    /// The open blocks of the arrays themselves, and of their overviews.
    pub partial: PartialBlocks,
    pub overviews: PartialBlocks,
    _lease: Lease,
}

impl Workspace {
    /// What the limits leave no room for is spilled beside `output`.
    pub(crate) fn new(
        layout: &BlockLayout,
        limits: WriteLimits,
        lease: Lease,
        output: &Path,
    ) -> Arc<Self> {
        let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let len = layout.block_bytes();
        let pool = BufferPool::new(len);
        let open = if limits.open_bytes == len {
            pool.clone()
        } else {
            BufferPool::new(limits.open_bytes)
        };
        let spill = |len| Spill::new(anchored(folder), len + layout.pixels());
        Arc::new(Self {
            partial: PartialBlocks::new(open, limits.open_blocks, spill(limits.open_bytes)),
            overviews: PartialBlocks::new(pool.clone(), limits.overview_blocks, spill(len)),
            pool,
            _lease: lease,
        })
    }
}
