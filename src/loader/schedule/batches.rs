//! The iterator over one epoch, and the threads behind it.

use std::sync::{Arc, Mutex, Weak};

use indexmap::IndexMap;

use super::limits::PrefetchLimits;
use super::pool::WorkerPool;
use super::queue::{self, PendingBatch, Queue};
use crate::dataset::Kind;
use crate::error::{Error, ErrorKind, Result};
use crate::loader::batch::{Buffer, Field, Role, Spare};
use crate::loader::sample::Worker;
use crate::loader::state::Cursor;
use crate::loader::{Batch, Job, Tensor};
use crate::runtime::{Lease, Running, Threads, lock, report, system, wait};

/// The batches of one epoch, in order. After an error it yields no more.
///
/// Dropping it stops its threads and frees their memory and files.
pub struct Batches {
    /// `None` once it has ended.
    epoch: Option<Running<Arc<Epoch>>>,
    cursor: Arc<Cursor>,
    left: u64,
    ahead: usize,
}

/// Stops an iterator from another thread, even one that waits for a batch.
#[derive(Clone)]
pub struct Stopper {
    epoch: Weak<Epoch>,
    process: u32,
}

impl Stopper {
    /// It does nothing in a forked child, or once the iterator is dropped.
    pub fn stop(&self) {
        if self.process == std::process::id() {
            self.epoch.upgrade().inspect(|epoch| epoch.stop());
        }
    }
}

/// An epoch that is under way. Its loader can stop it, and so does dropping it.
pub(super) struct Epoch {
    queue: Arc<Queue>,
    pool: Arc<WorkerPool>,
    /// `None` once it is stopped.
    active: Mutex<Option<Active>>,
}

struct Active {
    threads: Threads,
    /// For each field.
    spares: Vec<Arc<Spare>>,
    _lease: Lease,
}

impl Epoch {
    pub(super) fn start(
        job: &Arc<Job>,
        pool: &Arc<WorkerPool>,
        number: u64,
        consumed: u64,
    ) -> Result<Arc<Self>> {
        let shard = job.shard(consumed);
        let mut first = Some(pool.acquire(false)?);
        let (limits, _lease) = PrefetchLimits::lease(job, &pool.resources, shard.samples())?;
        let queue = Arc::new(Queue::new(job.clone(), shard, number, limits));
        let mut threads = Threads::default();
        for _ in 0..limits.threads {
            let first = first.take();
            let queue = queue.clone();
            threads.spawn(move || match first {
                Some(mut guard) => queue.serve(&mut guard.worker),
                None => queue.serve(&mut Worker::new(queue.job.budget.resources().clone())),
            })?;
        }
        let spares = job.fields.iter().map(|_| Arc::new(Spare::new(1 + limits.ahead))).collect();
        let active = Mutex::new(Some(Active { threads, spares, _lease }));
        let epoch = Self { queue, pool: pool.clone(), active };
        (0..limits.batches).for_each(|_| epoch.add_batch());
        Ok(Arc::new(epoch))
    }

    fn spares(&self) -> Option<Vec<Arc<Spare>>> {
        lock(&self.active).as_ref().map(|active| active.spares.clone())
    }

    /// Buffers are made on the caller's thread, so that one heap serves them all.
    fn add_batch(&self) {
        let Queue { job, shard, .. } = &*self.queue;
        let batch = {
            let state = self.queue.state();
            state.next_batch + state.batches.len() as u64
        };
        let active = lock(&self.active);
        let Some(active) = active.as_ref().filter(|_| batch < shard.batches()) else { return };
        let buffer = |(field, spare): (&Field, &Arc<Spare>)| {
            let len = field.sample_bytes(&job.largest) * job.options.batch_size;
            spare.take().unwrap_or_else(|| Buffer::new(field.data_type, len, job.is_narrow))
        };
        let buffers = job.fields.iter().zip(&active.spares).map(buffer).collect();
        self.queue.state().batches.push_back(PendingBatch::new(buffers, shard.batch_len(batch)));
        self.queue.has_work.notify_one();
    }

    /// The next batch. The outer error is an interruption, which leaves the epoch as it is.
    fn next(&self, cursor: &Cursor) -> Result<Result<Batch>> {
        let Queue { job, shard, has_batch, .. } = &*self.queue;
        while let Some(spares) = self.spares() {
            let mut state = self.queue.state();
            if !state.is_ready() {
                state = wait(has_batch, state);
            }
            let ready = state.take_ready();
            let taken = state.next_batch;
            drop(state);
            match ready {
                None => report("reading", taken, shard.batches())?,
                // Samples that were under way when it was stopped hold a cancellation.
                Some(_) if lock(&self.active).is_none() => break,
                Some(ready) => {
                    return Ok(into_batch(job, ready, &spares).inspect(|_| {
                        cursor.advance(shard.consumed_after(taken));
                        self.add_batch();
                    }));
                }
            }
        }
        let problem = "this iterator was stopped by a newer one of its loader; use one at a time";
        Ok(Err(Error::new(ErrorKind::Config, problem)))
    }

    pub(super) fn stop(&self) {
        let Some(Active { threads, spares, _lease }) = lock(&self.active).take() else { return };
        threads.cancel();
        // Once the lock was free, each thread either waits for the signal or will see the flag.
        drop(self.queue.state());
        self.queue.has_work.notify_all();
        drop(threads);
        let state = std::mem::take(&mut *self.queue.state());
        drop((state, spares));
        self.pool.resources.storage.close_idle();
        system::release_heap();
    }
}

impl Drop for Epoch {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Batches {
    pub(super) fn new(epoch: Arc<Epoch>, cursor: Arc<Cursor>) -> Self {
        let (left, ahead) = (epoch.queue.shard.batches(), epoch.queue.limits.ahead);
        Self { left, ahead, epoch: Some(Running::new(epoch)), cursor }
    }

    /// The further batches that the budget has room for, of those that
    /// [`LoaderOptions::ahead`](crate::LoaderOptions::ahead) asked for.
    pub fn ahead(&self) -> usize {
        self.ahead
    }

    /// A means to stop it from another thread.
    pub fn stopper(&mut self) -> Stopper {
        let epoch = self.epoch.as_mut().and_then(|epoch| epoch.get().ok());
        let epoch = epoch.map_or_else(Weak::new, |epoch| Arc::downgrade(epoch));
        Stopper { epoch, process: std::process::id() }
    }

    /// The batches that are still to come.
    pub fn remaining(&self) -> u64 {
        self.left
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        self.epoch.take_if(|_| self.left == 0);
        let batch = match self.epoch.as_mut()?.get().map(|epoch| epoch.next(&self.cursor)) {
            Ok(Ok(batch)) => batch,
            Ok(Err(interrupted)) => return Some(Err(interrupted)),
            Err(forked) => Err(forked),
        };
        self.left = if batch.is_ok() { self.left - 1 } else { 0 };
        self.epoch.take_if(|_| self.left == 0);
        Some(batch)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::from(self.left > 0), usize::try_from(self.left).ok())
    }
}

fn into_batch(job: &Job, pending: PendingBatch, spares: &[Arc<Spare>]) -> Result<Batch> {
    let samples = pending.results.len();
    // The extents of a batch whose plans failed may be unknown.
    if let Some(Err(error)) = pending.results.iter().flatten().find(|result| result.is_err()) {
        return Err(error.clone());
    }
    let buffers = Arc::into_inner(pending.buffers).unwrap_or_default();
    let extents = pending.extents.unwrap_or_default();
    let tensors = job.fields.iter().zip(buffers).enumerate().map(|(place, (field, buffer))| {
        let views = Vec::from_iter((field.views > 1).then_some(field.views));
        let shape = [vec![samples], views, field.shape(&extents)].concat();
        let is_boolean = matches!(field.role, Role::Valid | Role::Counted | Role::Present);
        let tensor = Tensor::new(field.data_type, shape, is_boolean, buffer, spares.get(place));
        (field.name.clone(), tensor)
    });
    let with_boxes = job.dataset().layers().iter().filter(|layer| layer.kind == Kind::Boxes);
    let boxes: IndexMap<_, _> = with_boxes.map(|layer| (layer.name.clone(), Vec::new())).collect();
    let mut batch = Batch { tensors: tensors.collect(), boxes, meta: Vec::with_capacity(samples) };
    for extras in pending.results.into_iter().flatten() {
        let (boxes, meta) = extras?;
        for (at, own) in boxes.into_iter().enumerate() {
            let layer = at % batch.boxes.len();
            batch.boxes[layer].push(own);
        }
        batch.meta.push(meta);
    }
    batch.tensors.extend(job.side_arrays.of_batch(&batch.meta));
    Ok(batch)
}

/// A batch of one sample, read on the calling thread.
pub(super) fn read_one(job: &Job, pool: &Arc<WorkerPool>, epoch: u64, index: u64) -> Result<Batch> {
    into_batch(job, queue::read_alone(&mut pool.acquire(true)?.worker, job, epoch, index)?, &[])
}
