//! The budget that loaders get where the user sets none, and what a smaller one costs them.

use super::limits::{PrefetchLimits, WAITING_BATCHES};
use crate::error::Result;
use crate::loader::{Job, LoaderOptions};
use crate::runtime::{Bytes, MemoryPlan, Share, container};
use crate::sampler::Sampler;

/// A core decodes about as much as this holds while the windows that want it are planned.
const CACHE_PER_CORE: usize = 192 << 20;

impl LoaderOptions {
    /// The size of a budget in which loaders that take turns each have all their threads. It is
    /// that of a loader that is given none, and at most a quarter of this rank's share of memory.
    pub fn default_memory<'a>(
        loaders: impl IntoIterator<Item = (&'a Self, &'a Sampler)>,
    ) -> Result<Bytes> {
        let job =
            |(options, sampler): (&Self, &Sampler)| Job::new(options.clone(), sampler.clone());
        let jobs: Vec<Job> = loaders.into_iter().map(job).collect::<Result<_>>()?;
        Ok(for_jobs(&jobs))
    }
}

pub(super) fn for_jobs(jobs: &[Job]) -> Bytes {
    let share = Share::of(jobs.iter().find_map(|job| job.options.local_ranks));
    let running = |job: &Job| {
        let own = epoch_bytes(job, WAITING_BATCHES + job.options.ahead);
        own.saturating_add(CACHE_PER_CORE * share.cores()).max(PrefetchLimits::free_for(job, own))
    };
    let free = jobs.iter().map(running).max().unwrap_or(0);
    let all = jobs.iter().map(Job::base_bytes).fold(free, usize::saturating_add);
    container::budget_for(all, share.ranks)
}

/// What an epoch takes beyond the base, with all its threads and `waiting` further batches.
fn epoch_bytes(job: &Job, waiting: usize) -> usize {
    let threads = job.threads();
    let batches = (threads.div_ceil(job.options.batch_size) - 1).saturating_add(waiting);
    let workers = job.worker_bytes().saturating_mul(threads - 1);
    workers.saturating_add(job.batch_bytes().saturating_mul(batches))
}

/// Says so if the budget has no room for all threads. The job's base is leased already.
pub(super) fn too_few_threads(job: &Job) -> Option<String> {
    let resources = job.budget.resources();
    let free = resources.memory.cache_room().1;
    let wanted = job.threads().min(resources.max_open_files);
    let started = PrefetchLimits::divide(job, &mut MemoryPlan::trial(free), wanted).threads;
    let memory = job.budget.memory();
    (started < wanted).then(|| {
        // The cache's own records grow with the budget.
        let lacking =
            PrefetchLimits::free_for(job, epoch_bytes(job, 0)).saturating_sub(free) as u64;
        let enough = memory.0.saturating_add(lacking).saturating_add(lacking / 8);
        format!(
            "a memory budget of {memory} has room for {started} of {wanted} threads; set memory to \
             {}MiB for all, or lower `threads`",
            enough.div_ceil(1 << 20)
        )
    })
}
