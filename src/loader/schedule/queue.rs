//! The work of one epoch: samples are planned far ahead, fetched some way ahead, and read in order.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};

use super::limits::PrefetchLimits;
use crate::error::{ErrorKind, Result};
use crate::loader::Job;
use crate::loader::batch::{Buffer, Extent, Field};
use crate::loader::sample::{Excerpt, Excerpts, Extras, Plan, Worker};
use crate::loader::shard::{Shard, Slot};
use crate::read::{Fetches, PrefetchHint, Visit};
use crate::runtime::{catch_panic, check_cancel, lock, wait};

/// For each sample that is begun, this many more are planned, so that the first batch comes soon.
const RAMP: u64 = 16;
/// The most samples for which requests are under way.
const MAX_FETCHED: u64 = 1024;

/// Bytes that count towards a sum until this is dropped.
struct Charge(Arc<AtomicUsize>, usize);

impl Charge {
    fn new(sum: &Arc<AtomicUsize>, bytes: usize) -> Self {
        sum.fetch_add(bytes, Relaxed);
        Self(sum.clone(), bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

struct Planned {
    plan: Plan,
    hint: PrefetchHint,
    fetches: OnceLock<(Fetches, Charge)>,
    _charge: Charge,
}

/// A batch in the making.
pub(super) struct PendingBatch {
    /// One for each field.
    pub buffers: Arc<Vec<Buffer>>,
    /// The room of each sample, once that is known.
    pub extents: Option<Arc<[Extent]>>,
    pub results: Vec<Option<Result<Extras>>>,
    missing: usize,
}

impl PendingBatch {
    pub(super) fn new(buffers: Vec<Buffer>, samples: usize) -> Self {
        Self {
            buffers: Arc::new(buffers),
            extents: None,
            results: (0..samples).map(|_| None).collect(),
            missing: samples,
        }
    }
}

/// Samples are numbered by their place in this rank's share.
#[derive(Default)]
pub(super) struct QueueState {
    /// The plans from `next_read` on; `None` while one is being made.
    plans: VecDeque<Option<Result<Arc<Planned>>>>,
    next_read: u64,
    next_fetch: u64,
    is_fetching: bool,
    /// The batches from `next_batch` on.
    pub batches: VecDeque<PendingBatch>,
    pub next_batch: u64,
    /// The run that `next_read` is in, where samples are read together.
    excerpts: Option<Arc<Excerpts>>,
}

enum Task {
    Plan(u64),
    Fetch(Arc<Planned>),
    Read(u64, Result<Arc<Planned>>, Arc<Vec<Buffer>>, Arc<[Extent]>, Option<Arc<Excerpts>>),
}

pub(super) struct Queue {
    pub job: Arc<Job>,
    pub shard: Shard,
    epoch: u64,
    pub limits: PrefetchLimits,
    state: Mutex<QueueState>,
    pub has_work: Condvar,
    pub has_batch: Condvar,
    plan_bytes: Arc<AtomicUsize>,
    fetch_bytes: Arc<AtomicUsize>,
}

impl Queue {
    pub(super) fn new(job: Arc<Job>, shard: Shard, epoch: u64, limits: PrefetchLimits) -> Self {
        let (state, has_work, has_batch, plan_bytes, fetch_bytes) = Default::default();
        Self { job, shard, epoch, limits, state, has_work, has_batch, plan_bytes, fetch_bytes }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, QueueState> {
        lock(&self.state)
    }

    /// Does whatever is most urgent, until the epoch is read or the work is cancelled.
    pub(super) fn serve(&self, worker: &mut Worker) {
        let mut state = self.state();
        while check_cancel().is_ok() && state.next_read < self.shard.samples() {
            let Some(task) = self.next_task(&mut state) else {
                state = wait(&self.has_work, state);
                continue;
            };
            drop(state);
            self.has_work.notify_one();
            state = self.perform(worker, task);
        }
        self.has_work.notify_all();
    }

    fn next_task(&self, state: &mut QueueState) -> Option<Task> {
        let batch_size = self.shard.batch_size;
        let planned = state.plans.len() as u64;
        state.next_fetch = state.next_fetch.max(state.next_read);
        let fetched = state.next_fetch - state.next_read;
        // A quarter of the room stays free, so that the sample that is fetched next fits whole.
        let may_fetch = !state.is_fetching
            && self.limits.excerpts == 0
            && fetched < MAX_FETCHED
            && self.fetch_bytes.load(Relaxed) < self.limits.fetch_bytes / 4 * 3;
        if let Some(Some(Ok(next))) = state.plans.get(fetched as usize).filter(|_| may_fetch) {
            state.is_fetching = true;
            state.next_fetch += 1;
            return Some(Task::Fetch(next.clone()));
        }

        let has_room = self.plan_bytes.load(Relaxed) < self.limits.plan_bytes;
        let wanted = match has_room {
            true => batch_size + self.limits.samples.min(state.next_read * RAMP),
            false => self.job.planned_together().max(self.limits.threads) as u64,
        };
        if planned < wanted && state.next_read + planned < self.shard.samples() {
            state.plans.push_back(None);
            return Some(Task::Plan(state.next_read + planned));
        }

        let (batch, _) = self.shard.batch_of(state.next_read);
        let pending = state.batches.get_mut((batch - state.next_batch) as usize)?;
        state.plans.front()?.as_ref()?;
        if !self.job.is_ragged {
            pending.extents.get_or_insert_with(|| self.job.largest[..].into());
        } else if pending.extents.is_none() {
            let plans = state.plans.iter().take(pending.results.len()).map(Option::as_ref);
            let plans = plans.collect::<Option<Vec<_>>>()?;
            let extents = plans.into_iter().flatten().map(|planned| planned.plan.extents.clone());
            let hull =
                extents.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| a.hull(b)).collect());
            pending.extents = Some(hull.unwrap_or_default().into());
        }
        let buffers = pending.buffers.clone();
        let extents = pending.extents.clone()?;
        let planned = state.plans.pop_front()??;
        let number = state.next_read;
        state.next_read += 1;
        if self.limits.excerpts > 0
            && state.excerpts.as_ref().is_none_or(|it| it.numbers.end == number)
        {
            let end = self.shard.samples().min(number + self.limits.excerpts);
            state.excerpts = Some(Arc::new(Excerpts::new(number..end, self.shard, self.epoch)));
        }
        Some(Task::Read(number, planned, buffers, extents, state.excerpts.clone()))
    }

    fn perform(&self, worker: &mut Worker, task: Task) -> MutexGuard<'_, QueueState> {
        match task {
            Task::Plan(number) => {
                let planned = catch_panic(ErrorKind::Read, || self.plan(worker, number));
                let mut state = self.state();
                let place = (number - state.next_read) as usize;
                state.plans[place] = Some(planned);
                state
            }
            Task::Fetch(planned) => {
                let room = self.limits.fetch_bytes.saturating_sub(self.fetch_bytes.load(Relaxed));
                let reads = planned.plan.mosaics(&self.job);
                let start = || Ok(Fetches::start(worker.reader.resources(), reads, room));
                let fetches = catch_panic(ErrorKind::Read, start).unwrap_or_default();
                let charge = Charge::new(&self.fetch_bytes, fetches.bytes);
                planned.fetches.get_or_init(|| (fetches, charge));
                drop(planned);
                let mut state = self.state();
                state.is_fetching = false;
                state
            }
            Task::Read(number, planned, buffers, extents, excerpts) => {
                let (batch, place) = self.shard.batch_of(number);
                let result = planned.and_then(|planned| {
                    let room = self.limits.fetch_bytes / self.limits.threads;
                    let take = |all: Arc<Excerpts>| {
                        all.take((&self.job, &mut worker.reader), number, room)
                    };
                    let excerpt = catch_panic(ErrorKind::Read, || excerpts.map(take).transpose())?;
                    let plan = (&planned.plan, excerpt.as_ref());
                    worker.reader.serve(Some(&planned.hint));
                    // SAFETY: each sample is handed out once, and its batch only after all are
                    // done.
                    catch_panic(ErrorKind::Read, || unsafe {
                        fill(worker, &self.job, plan, &extents, &buffers, place)
                    })
                });
                drop(buffers);
                let mut state = self.state();
                let first = state.next_batch;
                let pending = &mut state.batches[(batch - first) as usize];
                pending.results[place] = Some(result);
                pending.missing -= 1;
                if pending.missing == 0 {
                    self.has_batch.notify_all();
                }
                state
            }
        }
    }

    fn plan(&self, worker: &mut Worker, number: u64) -> Result<Arc<Planned>> {
        let nothing: &mut Visit = &mut |_, _, _| Ok(());
        let (sample, visit) =
            ((self.epoch, self.shard.slot(number)), (self.limits.excerpts > 0).then_some(nothing));
        let plan = Plan::new(&self.job, &mut worker.reader, sample, visit)?;
        let reads = plan.mosaics(&self.job);
        let hint =
            PrefetchHint::new(worker.reader.resources(), reads, self.limits.keeps_whole_blocks);
        let _charge = Charge::new(
            &self.plan_bytes,
            hint.bytes() + plan.reads.step_bytes() + 2 * size_of::<Planned>(),
        );
        Ok(Arc::new(Planned { plan, hint, fetches: OnceLock::new(), _charge }))
    }
}

impl QueueState {
    /// Whether the next batch is complete.
    pub(super) fn is_ready(&self) -> bool {
        self.batches.front().is_some_and(|pending| pending.missing == 0)
    }

    pub(super) fn take_ready(&mut self) -> Option<PendingBatch> {
        let pending = self.is_ready().then(|| self.batches.pop_front())??;
        self.next_batch += 1;
        Some(pending)
    }
}

/// Reads a sample into the `place`th stretch of each buffer.
///
/// # Safety
/// Nothing else may touch those stretches meanwhile.
unsafe fn fill(
    worker: &mut Worker,
    job: &Job,
    plan: (&Plan, Option<&Excerpt>),
    extents: &[Extent],
    buffers: &[Buffer],
    place: usize,
) -> Result<Extras> {
    let arrays = job.fields.iter().zip(buffers).map(|(field, buffer)| {
        let len = field.sample_bytes(extents);
        // SAFETY: the caller's promise.
        unsafe { buffer.stretch(place * len..(place + 1) * len) }
    });
    worker.assemble(job, plan, extents, arrays.collect())
}

/// A batch of one sample, filled on the calling thread.
pub(super) fn read_alone(
    worker: &mut Worker,
    job: &Job,
    epoch: u64,
    index: u64,
) -> Result<PendingBatch> {
    let plan = Plan::new(job, &mut worker.reader, (epoch, Slot::of(index)), None)?;
    let resources = job.budget.resources();
    let extents = &plan.extents;
    // Remote blocks are then fetched together rather than one after the other.
    let announced =
        job.estimate.is_remote.then(|| PrefetchHint::new(resources, plan.mosaics(job), true));
    let lease = |_| resources.lease("requests", |plan| plan.require(job.worker_bytes())).ok();
    let room = announced.as_ref().and_then(lease);
    let _fetches =
        room.as_ref().map(|_| Fetches::start(resources, plan.mosaics(job), job.worker_bytes()));
    let buffer = |field: &Field| Buffer::new(field.data_type, field.sample_bytes(extents), false);
    let mut pending = PendingBatch::new(job.fields.iter().map(buffer).collect(), 1);
    // SAFETY: the buffers were just made.
    pending.results[0] =
        Some(unsafe { fill(worker, job, (&plan, None), extents, &pending.buffers, 0) });
    pending.extents = Some(extents[..].into());
    Ok(pending)
}
