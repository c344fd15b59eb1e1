//! The byte budget: leases for work, and whatever is left for the cache.
//!
//! Work leases all that it can need before it starts, and the cache gives way. Nothing ever waits
//! for memory, so nothing can deadlock on it.

use std::sync::{Arc, Mutex};

use super::pages::{Arena, Pages};
use super::{Bytes, lock};
use crate::error::{Result, bail};

pub(crate) struct Memory {
    limit: usize,
    leased: Mutex<usize>,
    arena: Arc<Arena>,
}

/// A part of the budget, given back when dropped.
pub(crate) struct Lease {
    memory: Arc<Memory>,
    bytes: usize,
}

impl Memory {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, leased: Mutex::new(0), arena: Arena::new(limit) })
    }

    /// Bytes that are not leased: the cache's room.
    pub(crate) fn unleased(&self) -> usize {
        self.limit - *lock(&self.leased)
    }

    /// Leases `bytes` for `purpose`. The caller must then shrink the cache until it is no longer
    /// [`overdrawn`](Self::overdrawn).
    pub(crate) fn lease(self: &Arc<Self>, bytes: usize, purpose: &str) -> Result<Lease> {
        let mut leased = lock(&self.leased);
        let total = leased.saturating_add(bytes);
        if total > self.limit {
            let others = match *leased {
                0 => String::new(),
                held => format!(", {} of it held by other work,", Bytes::rounded(held)),
            };
            bail!(
                Budget,
                "a memory budget of {}{others} is too small: set memory to at least {}MiB. It \
                 must hold {purpose}",
                Bytes(self.limit as u64),
                total.div_ceil(1 << 20),
            );
        }
        *leased = total;
        self.arena.set_capacity(self.limit - total);
        Ok(Lease { memory: self.clone(), bytes })
    }

    /// Room in the cache for `bytes`, if there is any.
    pub(crate) fn pages(&self, bytes: usize) -> Option<Pages> {
        self.arena.take(bytes)
    }

    /// The bytes that the cache could still take, and those that it may hold in all.
    pub(crate) fn cache_room(&self) -> (usize, usize) {
        self.arena.room()
    }

    /// Whether the cache holds more than the leases leave it.
    pub(crate) fn overdrawn(&self) -> bool {
        self.arena.overdrawn()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut leased = lock(&self.memory.leased);
        *leased -= self.bytes;
        self.memory.arena.set_capacity(self.memory.limit - *leased);
    }
}
