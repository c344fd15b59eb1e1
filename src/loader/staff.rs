//! A loader's workers, each with the lease that pays for it.

use std::sync::{Arc, Condvar, Mutex};

use super::Job;
use super::assemble::Worker;
use crate::error::{Result, bail};
use crate::read::Resources;
use crate::runtime::{Bytes, Lease, lock, report, system, wait};

/// The batch in the making, and the spare that a dropped one leaves.
pub(super) const BASE_BATCHES: usize = 2;

pub(super) struct Staff {
    pub resources: Arc<Resources>,
    worker_bytes: usize,
    roster: Mutex<Roster>,
    returned: Condvar,
    /// Pays for the first worker, so that a loader that was built can always run.
    _base: Lease,
}

#[derive(Default)]
struct Roster {
    /// Those with no lease are the first.
    idle: Vec<(Worker, Option<Lease>)>,
    is_first_hired: bool,
    /// Workers that are out for a single sample, and so will be back soon.
    on_errands: usize,
}

/// A worker that is out. One of an iterator is dismissed when dropped, and the others are kept.
pub(super) struct Hired {
    staff: Arc<Staff>,
    worker: Option<Worker>,
    lease: Option<Lease>,
    is_on_errand: bool,
}

impl Staff {
    pub(super) fn new(job: &Job) -> Result<Arc<Self>> {
        let resources = job.budget.resources().clone();
        let worker_bytes = job.worker_bytes();
        let batch = job.sample_bytes().saturating_mul(job.options.batch_size);
        let bytes = batch
            .saturating_mul(BASE_BATCHES)
            .saturating_add(worker_bytes)
            .saturating_add(job.estimate.shared);
        let purpose = format!(
            "{BASE_BATCHES} batches of {} and one thread's {}{}",
            Bytes::rounded(batch),
            Bytes::rounded(worker_bytes),
            job.estimate.explanation()
        );
        let _base = resources.lease(bytes, &purpose)?;
        Ok(Arc::new(Self {
            resources,
            worker_bytes,
            roster: Mutex::default(),
            returned: Condvar::new(),
            _base,
        }))
    }

    /// A worker, if there is an idle one, or room for one without the cache falling below `keep`.
    pub(super) fn try_hire(self: &Arc<Self>, keep: usize, is_on_errand: bool) -> Option<Hired> {
        let mut roster = lock(&self.roster);
        let (worker, lease) = match roster.idle.pop() {
            Some(idle) => idle,
            None if !std::mem::replace(&mut roster.is_first_hired, true) => {
                (Worker::new(self.resources.clone()), None)
            }
            None if self.resources.memory.unleased() < self.worker_bytes.saturating_add(keep) => {
                return None;
            }
            None => (
                Worker::new(self.resources.clone()),
                Some(self.resources.lease(self.worker_bytes, "a thread").ok()?),
            ),
        };
        roster.on_errands += usize::from(is_on_errand);
        Some(Hired { staff: self.clone(), worker: Some(worker), lease, is_on_errand })
    }

    /// A worker, even if that means waiting for one that is reading a single sample.
    pub(super) fn hire(self: &Arc<Self>, is_on_errand: bool) -> Result<Hired> {
        loop {
            let is_crowded = lock(&self.roster).on_errands >= self.resources.max_open_files;
            if let Some(hired) = (!is_crowded).then(|| self.try_hire(0, is_on_errand)).flatten() {
                return Ok(hired);
            }
            let roster = lock(&self.roster);
            if roster.on_errands == 0 && roster.idle.is_empty() && !is_crowded {
                bail!(
                    Budget,
                    "the budget has no room to read single samples beside a running iterator; \
                     drop that, or raise memory"
                );
            }
            drop(wait(&self.returned, roster));
            report("reading", 0, 0)?;
        }
    }
}

impl Drop for Staff {
    fn drop(&mut self) {
        self.resources.storage.close_idle();
        system::release_heap();
    }
}

impl Hired {
    pub(super) fn worker(&mut self) -> &mut Worker {
        self.worker.as_mut().expect("a worker leaves only when this is dropped")
    }
}

impl Drop for Hired {
    fn drop(&mut self) {
        let worker = self.worker.take().filter(|_| self.is_on_errand);
        let lease = self.lease.take();
        let mut roster = lock(&self.staff.roster);
        match worker {
            Some(worker) => {
                roster.on_errands -= 1;
                roster.idle.push((worker, lease));
            }
            None => roster.is_first_hired &= lease.is_some(),
        }
        self.staff.returned.notify_all();
    }
}
