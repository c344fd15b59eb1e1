//! Divides a budget between an epoch's threads, its batches, its look-ahead and the cache.

use std::sync::Arc;

use super::Job;
use super::queue::Reach;
use super::staff::{Hired, Staff};
use crate::error::Result;
use crate::runtime::{Lease, system};

/// The batches that wait for the caller, beyond those that keep the threads busy.
const PREFETCH: usize = 2;
/// The look-ahead wants this many times what the cache holds, so that the cache can be choosy.
const OVERSUPPLY: u64 = 8;
const MAX_LOOK_AHEAD: u64 = 1 << 14;
/// Requests need this many samples planned, even if the cache does not.
const REMOTE_LOOK_AHEAD: u64 = 512;
const MAX_FETCH_BYTES: usize = 96 << 20;

pub(super) struct Allotment {
    pub workers: Vec<Hired>,
    /// The batches that may be in the making or waiting.
    pub depth: usize,
    pub reach: Reach,
    pub leases: Vec<Lease>,
}

impl Allotment {
    /// Threads, batches and look-ahead take at most half of what the budget has free; the rest is
    /// the cache's.
    pub(super) fn new(job: &Job, staff: &Arc<Staff>, samples: u64) -> Result<Self> {
        let resources = &staff.resources;
        let batch_size = job.options.batch_size;
        let free = resources.memory.unleased();
        let batch_bytes = job.sample_bytes() * batch_size;
        let mut leases = Vec::new();
        let mut lease = |bytes: usize| {
            let fits = resources.memory.unleased() >= bytes.saturating_add(free / 2);
            fits.then(|| resources.lease(bytes, "look-ahead").ok())
                .flatten()
                .map(|lease| leases.push(lease))
                .is_some()
        };
        let is_cached = job.cached_bytes() > 0;
        let plan_bytes = Some(free / 24).filter(|&bytes| lease(bytes)).unwrap_or(0);
        let fetch_bytes = Some((free / 10).min(MAX_FETCH_BYTES))
            .filter(|&bytes| job.estimate.is_remote && lease(bytes))
            .unwrap_or(0);

        // A thread is of use only if there is a sample for it to fill.
        let wanted = job
            .options
            .threads
            .unwrap_or_else(system::cores)
            .min(resources.max_open_files)
            .min(samples.max(1) as usize);
        let mut workers = vec![staff.hire(false)?];
        let mut depth = 1;
        while workers.len() < wanted {
            if workers.len() == depth * batch_size {
                if !lease(batch_bytes) {
                    break;
                }
                depth += 1;
            }
            let Some(worker) = staff.try_hire(free / 2, false) else { break };
            workers.push(worker);
        }
        depth += (0..PREFETCH).take_while(|_| lease(batch_bytes)).count();

        let room = resources.memory.cache_room().1 as u64;
        let keeps_whole_blocks = job.estimate.decoded <= room;
        let for_cache = if is_cached && !keeps_whole_blocks {
            (OVERSUPPLY * room / job.cached_bytes() as u64).min(MAX_LOOK_AHEAD)
        } else {
            0
        };
        let samples = for_cache.max(if job.estimate.is_remote {
            REMOTE_LOOK_AHEAD
        } else {
            workers.len() as u64
        });
        let reach = Reach { samples, plan_bytes, fetch_bytes, keeps_whole_blocks };
        Ok(Self { workers, depth, reach, leases })
    }
}
