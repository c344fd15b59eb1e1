//! The workers that a loader keeps between calls: the first of each epoch, and those of `get`.

use std::sync::{Arc, Condvar, Mutex};

use crate::budget::Resources;
use crate::error::{Result, bail};
use crate::loader::Job;
use crate::loader::job::BASE_BATCHES;
use crate::loader::sample::Worker;
use crate::runtime::{Bytes, Lease, lock, report, system, wait};

pub(super) struct WorkerPool {
    pub resources: Arc<Resources>,
    worker_bytes: usize,
    workers: Mutex<Workers>,
    returned: Condvar,
    /// Pays for the first worker, so that a loader that was built can always run.
    _base: Lease,
}

struct Workers {
    /// All but the first have a lease of their own.
    idle: Vec<(Worker, Option<Lease>)>,
    /// Those that are reading a single sample, and so will be back soon.
    singles: usize,
}

/// A worker that returns to its pool when dropped.
pub(super) struct WorkerGuard {
    pub worker: Worker,
    lease: Option<Lease>,
    is_single: bool,
    pool: Arc<WorkerPool>,
}

impl WorkerPool {
    pub(super) fn new(job: &Job) -> Result<Arc<Self>> {
        let resources = job.budget.resources().clone();
        let worker_bytes = job.worker_bytes();
        let purpose = format!(
            "{BASE_BATCHES} batches of {}{} and one thread's {}{}",
            Bytes::rounded(job.batch_bytes()),
            bookkeeping(job),
            Bytes::rounded(worker_bytes),
            job.estimate.explanation()
        );
        let own = job.base_bytes().saturating_sub(job.borrowed);
        let ((), _base) = resources.lease(&purpose, |plan| plan.require(own))?;
        let idle = vec![(Worker::new(resources.clone()), None)];
        let workers = Mutex::new(Workers { idle, singles: 0 });
        Ok(Arc::new(Self { resources, worker_bytes, workers, returned: Condvar::new(), _base }))
    }

    /// A worker for a single sample or an epoch. It may wait for one that reads a single sample.
    pub(super) fn acquire(self: &Arc<Self>, is_single: bool) -> Result<WorkerGuard> {
        let another = || {
            let lease = self.resources.lease("a thread", |plan| plan.require(self.worker_bytes));
            Some((Worker::new(self.resources.clone()), Some(lease.ok()?.1)))
        };
        loop {
            let mut workers = lock(&self.workers);
            if !is_single {
                // An epoch leases its further threads itself.
                workers.idle.retain(|(_, lease)| lease.is_none());
            }
            if workers.singles < self.resources.max_open_files
                && let Some((worker, lease)) = workers.idle.pop().or_else(another)
            {
                workers.singles += usize::from(is_single);
                return Ok(WorkerGuard { worker, lease, is_single, pool: self.clone() });
            }
            if workers.singles == 0 {
                bail!(
                    Budget,
                    "the budget has no room to read single samples beside a running iterator; \
                     drop that, or raise memory"
                );
            }
            drop(wait(&self.returned, workers));
            report("reading", 0, 0)?;
        }
    }
}

/// Says so if most of a batch is not its arrays.
fn bookkeeping(job: &Job) -> &'static str {
    match job.bookkeeping.meta * job.options.batch_size > job.batch_bytes() / 2 {
        true => " (mostly each sample's `meta`, so a smaller `batch_size` helps)",
        false => "",
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.resources.storage.close_idle();
        system::release_heap();
    }
}

impl Drop for WorkerGuard {
    fn drop(&mut self) {
        let fresh = || Worker::new(self.pool.resources.clone());
        let used = std::mem::replace(&mut self.worker, fresh());
        // Single samples use their buffers again, but the end of an epoch frees them.
        let worker = if self.is_single { used } else { fresh() };
        let mut workers = lock(&self.pool.workers);
        workers.singles -= usize::from(self.is_single);
        workers.idle.push((worker, self.lease.take()));
        self.pool.returned.notify_all();
    }
}
