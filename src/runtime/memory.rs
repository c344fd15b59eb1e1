//! The byte budget: leases for work, and whatever is left for the cache.
//!
//! Work leases all that it can need before it starts, and the cache gives way. Nothing ever waits
//! for memory, so nothing can deadlock on it.

use std::sync::{Arc, Mutex};

use super::pages::{Arena, Pages};
use super::{Bytes, lock};
use crate::error::{Result, bail};

/// Divides what a budget has free among the parts of one job. What it leaves is the cache's.
///
/// A job first requires what it cannot run without, and then takes what makes it faster.
#[derive(Clone, Copy)]
pub(crate) struct MemoryPlan {
    spare: usize,
    required: usize,
    optional: usize,
}

impl MemoryPlan {
    /// One that leases nothing, to see what `spare` bytes would allow.
    pub(crate) fn trial(spare: usize) -> Self {
        Self { spare, required: 0, optional: 0 }
    }

    /// The bytes that it may still take.
    pub(crate) fn spare(&self) -> usize {
        self.spare
    }

    /// Keeps some of the spare bytes for the cache and for other jobs.
    pub(crate) fn leave(&mut self, bytes: usize) {
        self.spare -= bytes;
    }

    /// The job is refused if these bytes do not fit.
    pub(crate) fn require(&mut self, bytes: usize) {
        self.required = self.required.saturating_add(bytes);
        self.spare = self.spare.saturating_sub(bytes);
    }

    /// Takes up to `most` items of `each` bytes, and returns how many fit.
    pub(crate) fn take(&mut self, each: usize, most: usize) -> usize {
        let count = (self.spare / each.max(1)).min(most);
        self.spare -= count * each;
        self.optional += count * each;
        count
    }

    /// For a job that reads each block once, so that a copy into the cache would be wasted.
    pub(crate) fn take_rest(&mut self) {
        self.take(1, usize::MAX);
    }

    /// Requires one thread of `each` bytes, and takes more while all fit in half of what is spare.
    pub(crate) fn threads(&mut self, each: usize, most: usize) -> usize {
        let count = (self.spare / 2 / each).min(most);
        self.require(each);
        1 + self.take(each, count.saturating_sub(1))
    }
}

pub(crate) struct Memory {
    limit: usize,
    /// The sum of all leases, with the cache's room as its spare bytes.
    leased: Mutex<MemoryPlan>,
    arena: Arc<Arena>,
}

/// A part of the budget, given back when dropped.
pub(crate) struct Lease {
    memory: Arc<Memory>,
    plan: MemoryPlan,
}

impl Memory {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        let leased = Mutex::new(MemoryPlan { spare: limit, required: 0, optional: 0 });
        Arc::new(Self { limit, leased, arena: Arena::new(limit) })
    }

    /// Leases what `divide` plans for `purpose`, while no other job can. The caller must then
    /// shrink the cache until it is no longer [`overdrawn`](Self::overdrawn).
    pub(crate) fn lease<T>(
        self: &Arc<Self>,
        purpose: &str,
        divide: impl FnOnce(&mut MemoryPlan) -> T,
    ) -> Result<(T, Lease)> {
        let mut leased = lock(&self.leased);
        let mut plan = MemoryPlan { required: 0, optional: 0, ..*leased };
        let outcome = divide(&mut plan);
        if plan.required > leased.spare {
            let others = match self.limit - leased.spare {
                0 => String::new(),
                held => format!(", {} of it held by other work,", Bytes::rounded(held)),
            };
            // Of a larger budget, a running loader would again take up to half of what is free.
            let extras = if leased.optional > 0 { leased.optional.max(plan.required) } else { 0 };
            bail!(
                Budget,
                "a memory budget of {}{others} is too small: set memory to at least {}MiB. It \
                 must hold {purpose}",
                Bytes(self.limit as u64),
                plan.required
                    .saturating_add(leased.required)
                    .saturating_add(extras)
                    .div_ceil(1 << 20),
            );
        }
        leased.required += plan.required;
        leased.optional += plan.optional;
        leased.spare -= plan.required + plan.optional;
        self.arena.set_capacity(leased.spare);
        Ok((outcome, Lease { memory: self.clone(), plan }))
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
        leased.required -= self.plan.required;
        leased.optional -= self.plan.optional;
        leased.spare += self.plan.required + self.plan.optional;
        self.memory.arena.set_capacity(leased.spare);
    }
}
