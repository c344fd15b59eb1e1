//! Blocks that are not yet whole.
//!
//! The first to come get the memory, and fragments of the others wait on disk. Nothing is evicted:
//! rows or slices that sweep over more blocks than fit would rewrite each block with every sweep.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::buffers::{Buffer, BufferPool};
use super::fragment::Fragment;
use super::layout::BlockId;
use super::spill::Spill;
use crate::error::Result;
use crate::geometry::Window;
use crate::runtime::{Scratch, lock};

/// How fragments come together in a block.
pub(crate) trait Merge {
    /// Tells the outputs that share a [`PartialBlocks`] apart.
    fn number(&self) -> u64;
    /// Prepares `bytes` for the first fragment.
    fn clear(&self, bytes: &mut [u8]);
    fn merge(&self, block: &Window, bytes: &mut [u8], fragment: &Fragment<'_>);
}

pub(crate) struct PartialBlocks {
    pool: Arc<BufferPool>,
    spill: Spill,
    open: Mutex<Open>,
}

struct Open {
    blocks: HashMap<(u64, BlockId), Held>,
    /// How many more may be in memory.
    room: usize,
}

enum Held {
    InMemory(Buffer),
    /// Where its last fragment is.
    OnDisk(u64),
}

impl PartialBlocks {
    /// Keeps at most `room` buffers of `pool`.
    pub(crate) fn new(pool: Arc<BufferPool>, room: usize, spill: Spill) -> Self {
        Self { pool, spill, open: Mutex::new(Open { blocks: HashMap::new(), room }) }
    }

    pub(crate) fn add(
        &self,
        how: &impl Merge,
        id: BlockId,
        fragment: &Fragment<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut guard = lock(&self.open);
        let open = &mut *guard;
        let key = (how.number(), id);
        if open.room > 0 && !open.blocks.contains_key(&key) {
            let mut buffer = self.pool.take()?;
            how.clear(&mut buffer);
            open.blocks.insert(key, Held::InMemory(buffer));
            open.room -= 1;
        }
        let previous = match open.blocks.get_mut(&key) {
            Some(Held::InMemory(buffer)) => {
                how.merge(&id.block, buffer, fragment);
                return Ok(());
            }
            Some(Held::OnDisk(last)) => Some(*last),
            None => None,
        };
        let at = self.spill.reserve(fragment);
        open.blocks.insert(key, Held::OnDisk(at));
        drop(guard);
        self.spill.write(at, previous, fragment, scratch)
    }

    /// The block as it stands, once every `add` to it has returned.
    pub(crate) fn take(
        &self,
        how: &impl Merge,
        id: BlockId,
        scratch: &mut Scratch,
    ) -> Result<Buffer> {
        let mut open = lock(&self.open);
        let last = match open.blocks.remove(&(how.number(), id)) {
            Some(Held::InMemory(buffer)) => {
                open.room += 1;
                return Ok(buffer);
            }
            Some(Held::OnDisk(last)) => Some(last),
            None => None,
        };
        drop(open);
        let mut buffer = self.pool.take()?;
        how.clear(&mut buffer);
        if let Some(last) = last {
            self.spill
                .replay(last, scratch, |fragment| how.merge(&id.block, &mut buffer, fragment))?;
        }
        Ok(buffer)
    }
}
