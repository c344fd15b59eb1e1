//! How many threads and batches an epoch gets, and how far it looks ahead.

use crate::budget::Resources;
use crate::error::Result;
use crate::loader::Job;
use crate::runtime::{Lease, MemoryPlan};

/// The batches that wait for the caller, beyond those that keep the threads busy.
pub(super) const WAITING_BATCHES: usize = 2;
/// The look-ahead wants this many times what the cache holds, so that the cache can choose.
const OVERSUPPLY: u64 = 8;
const MAX_LOOK_AHEAD: u64 = 1 << 14;
/// Requests need this many samples planned, even if the cache does not.
const REMOTE_LOOK_AHEAD: u64 = 512;
const MAX_FETCH_BYTES: usize = 96 << 20;
/// Of the free bytes, the cache keeps half, and plans and requests get one part in so many.
const PLAN_DIVISOR: usize = 24;
const FETCH_DIVISOR: usize = 10;

#[derive(Clone, Copy, Default)]
pub(super) struct PrefetchLimits {
    pub threads: usize,
    /// The batches that may be in the making or waiting.
    pub batches: usize,
    /// The further batches that the caller may hold.
    pub ahead: usize,
    /// The samples that are planned ahead, and the bytes of their plans and of their requests.
    pub samples: u64,
    pub plan_bytes: usize,
    pub fetch_bytes: usize,
    pub keeps_whole_blocks: bool,
    /// The samples that are read together as excerpts, or 0.
    pub excerpts: u64,
}

impl PrefetchLimits {
    /// For an epoch of `samples`. The pool has leased the first thread and the first batch.
    pub(super) fn lease(job: &Job, resources: &Resources, samples: u64) -> Result<(Self, Lease)> {
        let is_remote = job.estimate.is_remote;
        let wanted = job.threads().min(resources.max_open_files).min(samples as usize);
        let (mut limits, lease) =
            resources.lease("look-ahead", |it| Self::divide(job, it, wanted))?;

        let room = resources.memory.cache_room().1 as u64;
        limits.keeps_whole_blocks = job.estimate.decoded <= room;
        limits.samples = if is_remote { REMOTE_LOOK_AHEAD } else { limits.threads as u64 };
        if limits.excerpts > 0 {
            limits.samples = limits.threads as u64;
        } else if !limits.keeps_whole_blocks
            && let Some(for_cache) = (OVERSUPPLY * room).checked_div(job.cached_bytes() as u64)
        {
            limits.samples = limits.samples.max(for_cache.min(MAX_LOOK_AHEAD));
        }
        Ok((limits, lease))
    }

    pub(super) fn divide(job: &Job, plan: &mut MemoryPlan, threads: usize) -> Self {
        let (batch_bytes, worker_bytes) = (job.batch_bytes(), job.worker_bytes());
        let mut limits = Self { threads: 1, batches: 1, ..Self::default() };
        let free = plan.spare();
        // Excerpts do most of the cache's work, so they may take half of its share.
        plan.leave(free.div_ceil(if job.excerpt_tile.is_some() { 4 } else { 2 }));
        limits.plan_bytes = plan.take(1, free / PLAN_DIVISOR);
        if job.estimate.is_remote {
            limits.fetch_bytes = plan.take(1, (free / FETCH_DIVISOR).min(MAX_FETCH_BYTES));
        }
        while limits.threads < threads {
            // A thread is of use only if there is a sample for it to fill.
            let is_short = limits.threads == limits.batches * job.options.batch_size;
            let bytes = worker_bytes + if is_short { batch_bytes } else { 0 };
            if plan.take(bytes, 1) == 0 {
                break;
            }
            limits.threads += 1;
            limits.batches += usize::from(is_short);
        }
        limits.batches += plan.take(batch_bytes, WAITING_BATCHES);
        limits.ahead = plan.take(batch_bytes, job.options.ahead);
        if job.excerpt_tile.is_some() {
            let all = job.shard(0).samples() as usize;
            let room = plan.take(job.excerpt_bytes(), all);
            // The last samples of a run are still held when the next begins.
            limits.excerpts =
                if room == all { room } else { room.saturating_sub(limits.threads) } as u64;
        }
        limits
    }

    /// The free bytes of which `divide` gives `bytes` to threads and batches.
    pub(super) fn free_for(job: &Job, bytes: usize) -> usize {
        let fetches = if job.estimate.is_remote { 1.0 / FETCH_DIVISOR as f64 } else { 0.0 };
        ((bytes as f64 + 4096.0) / (0.5 - 1.0 / PLAN_DIVISOR as f64 - fetches)) as usize
    }
}
