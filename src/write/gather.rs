//! Blocks that are not yet whole.
//!
//! The first to come get the memory, and pieces of the others wait on disk. Nothing is evicted:
//! rows or slices that sweep over more blocks than fit would rewrite each block with every sweep.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::buffers::{Buffer, Pool};
use super::layout::Place;
use super::piece::Piece;
use super::spill::Spill;
use crate::error::Result;
use crate::geometry::Window;
use crate::runtime::{Scratch, lock};

/// How pieces come together in a block.
pub(super) trait Merge {
    /// Tells the outputs that share a [`Gather`] apart.
    fn id(&self) -> u64;
    /// Prepares `bytes` for the first piece.
    fn clear(&self, bytes: &mut [u8]);
    fn merge(&self, block: &Window, bytes: &mut [u8], piece: &Piece<'_>);
}

pub(super) struct Gather {
    pool: Arc<Pool>,
    spill: Spill,
    open: Mutex<Open>,
}

struct Open {
    blocks: HashMap<(u64, Place), Held>,
    /// How many more may be in memory.
    room: usize,
}

enum Held {
    InMemory(Buffer),
    /// Where its last piece is.
    OnDisk(u64),
}

impl Gather {
    /// Keeps at most `room` buffers of `pool`.
    pub(super) fn new(pool: Arc<Pool>, room: usize, spill: Spill) -> Self {
        Self { pool, spill, open: Mutex::new(Open { blocks: HashMap::new(), room }) }
    }

    pub(super) fn add(
        &self,
        how: &impl Merge,
        place: Place,
        piece: &Piece<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut guard = lock(&self.open);
        let open = &mut *guard;
        let key = (how.id(), place);
        if open.room > 0 && !open.blocks.contains_key(&key) {
            let mut buffer = self.pool.take()?;
            how.clear(&mut buffer);
            open.blocks.insert(key, Held::InMemory(buffer));
            open.room -= 1;
        }
        let previous = match open.blocks.get_mut(&key) {
            Some(Held::InMemory(buffer)) => {
                how.merge(&place.block, buffer, piece);
                return Ok(());
            }
            Some(Held::OnDisk(last)) => Some(*last),
            None => None,
        };
        let at = self.spill.reserve(piece);
        open.blocks.insert(key, Held::OnDisk(at));
        drop(guard);
        self.spill.write(at, previous, piece, scratch)
    }

    /// The block as it stands, once every `add` to it has returned.
    pub(super) fn take(
        &self,
        how: &impl Merge,
        place: Place,
        scratch: &mut Scratch,
    ) -> Result<Buffer> {
        let mut open = lock(&self.open);
        let last = match open.blocks.remove(&(how.id(), place)) {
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
                .replay(last, scratch, |piece| how.merge(&place.block, &mut buffer, piece))?;
        }
        Ok(buffer)
    }
}
