//! The iterator over one epoch, and the threads behind it.

use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use indexmap::IndexMap;

use super::allotment::Allotment;
use super::fields::Role;
use super::queue::{self, Queue, Tray};
use super::staff::Staff;
use super::state::Cursor;
use super::tensor::{Buffer, Spare};
use super::{Batch, Job, Tensor};
use crate::dataset::Kind;
use crate::error::{Result, error};
use crate::runtime::{Lease, lock, report, system, wait, with_cancel};

/// The batches of one epoch, in order. After an error it yields no more.
///
/// Dropping it stops its threads and frees their memory and files.
pub struct Batches {
    run: Option<Arc<Run>>,
    cursor: Arc<Cursor>,
    left: u64,
}

pub(super) struct Run {
    queue: Arc<Queue>,
    staff: Arc<Staff>,
    /// `None` once it is stopped.
    crew: Mutex<Option<Crew>>,
    process: u32,
}

struct Crew {
    threads: Vec<JoinHandle<()>>,
    /// For each field.
    spares: Vec<Arc<Spare>>,
    _leases: Vec<Lease>,
}

impl Batches {
    pub(super) fn start(
        job: &Arc<Job>,
        staff: &Arc<Staff>,
        cursor: &Arc<Cursor>,
        epoch: u64,
        consumed: u64,
    ) -> Result<Self> {
        let shard = job.shard(consumed);
        let Allotment { workers, depth, reach, leases } =
            Allotment::new(job, staff, shard.samples())?;
        let queue = Arc::new(Queue::new(job.clone(), shard, epoch, reach));

        let crew = Crew {
            threads: Vec::new(),
            spares: job.fields.iter().map(|_| Arc::default()).collect(),
            _leases: leases,
        };
        let run = Arc::new(Run {
            queue: queue.clone(),
            staff: staff.clone(),
            crew: Mutex::new(Some(crew)),
            process: std::process::id(),
        });
        let batches =
            Self { run: Some(run.clone()), cursor: cursor.clone(), left: shard.batches() };
        (0..depth).for_each(|_| run.add_tray());
        for mut hired in workers {
            let queue = queue.clone();
            let work = move || {
                hired.worker().reader.listen_to(queue.cancel.clone());
                with_cancel(&queue.cancel, || queue.serve(hired.worker()));
            };
            let thread = std::thread::Builder::new().name("quadrat".into()).spawn(work);
            let thread = thread
                .map_err(|cause| error!(Config, "cannot start a thread ({cause}); use fewer"))?;
            lock(&run.crew)
                .iter_mut()
                .zip([thread])
                .for_each(|(crew, thread)| crew.threads.push(thread));
        }
        Ok(batches)
    }

    pub(super) fn run(&self) -> Weak<Run> {
        self.run.as_ref().map_or_else(Weak::new, Arc::downgrade)
    }

    fn end(&mut self) {
        self.left = 0;
        match self.run.take() {
            // A forked child has none of the threads, and may find any lock held.
            Some(run) if run.process != std::process::id() => std::mem::forget(run),
            Some(run) => run.stop(),
            None => {}
        }
    }
}

impl Run {
    /// Buffers are made on the caller's thread, so that one heap serves them all.
    fn add_tray(&self) {
        let job = &self.queue.job;
        let shard = &self.queue.shard;
        let batch = {
            let lists = self.queue.lists();
            lists.next_batch + lists.trays.len() as u64
        };
        let crew = lock(&self.crew);
        let Some(crew) = crew.as_ref().filter(|_| batch < shard.batches()) else { return };
        let buffers = job.fields.iter().zip(&crew.spares).map(|(field, spare)| {
            spare.take().unwrap_or_else(|| {
                Buffer::new(
                    field.data_type,
                    field.sample_bytes(&job.largest) * job.options.batch_size,
                )
            })
        });
        let tray = Tray::new(buffers.collect(), shard.batch_len(batch));
        self.queue.lists().trays.push_back(tray);
        self.queue.has_work.notify_one();
    }

    /// The next tray, with how many have then been taken. The outer error leaves the run as it is.
    fn wait_for_tray(&self) -> Result<Result<(Tray, u64)>> {
        if self.process != std::process::id() {
            return Ok(Err(error!(
                Config,
                "an iterator cannot be used after a fork; make a new one in the child"
            )));
        }
        let mut lists = self.queue.lists();
        loop {
            if self.queue.cancel.check().is_err() {
                return Ok(Err(error!(
                    Config,
                    "this iterator was stopped by a newer one of its loader; use one at a time"
                )));
            }
            if let Some(tray) = lists.take_tray() {
                return Ok(Ok((tray, lists.next_batch)));
            }
            lists = wait(&self.queue.has_batch, lists);
            if !lists.has_tray() {
                let done = lists.next_batch;
                drop(lists);
                report("reading", done, self.queue.shard.batches())?;
                lists = self.queue.lists();
            }
        }
    }

    pub(super) fn stop(&self) {
        self.queue.cancel.set();
        let Some(crew) = lock(&self.crew).take() else { return };
        drop(self.queue.lists());
        self.queue.has_work.notify_all();
        crew.threads.into_iter().for_each(|thread| drop(thread.join()));
        let lists = std::mem::take(&mut *self.queue.lists());
        drop((lists, crew.spares));
        self.staff.resources.storage.close_idle();
        system::release_heap();
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let Some(run) = self.run.clone().filter(|_| self.left > 0) else {
            self.end();
            return None;
        };
        let batch = match run.wait_for_tray() {
            Err(interrupted) => return Some(Err(interrupted)),
            Ok(tray) => tray.and_then(|(tray, taken)| {
                let spares =
                    lock(&run.crew).as_ref().map_or_else(Vec::new, |crew| crew.spares.clone());
                let batch = into_batch(&run.queue.job, tray, &spares)?;
                self.cursor.advance(run.queue.shard.consumed_after(taken));
                run.add_tray();
                Ok(batch)
            }),
        };
        self.left -= 1;
        if batch.is_err() || self.left == 0 {
            self.end();
        }
        Some(batch)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::from(self.left > 0), usize::try_from(self.left).ok())
    }
}

impl Batches {
    /// The batches that are still to come.
    pub fn remaining(&self) -> u64 {
        self.left
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.end();
    }
}

fn into_batch(job: &Job, tray: Tray, spares: &[Arc<Spare>]) -> Result<Batch> {
    let extras = tray.results.into_iter().flatten().collect::<Result<Vec<_>>>()?;
    let buffers = Arc::into_inner(tray.buffers).unwrap_or_default();
    let extents = tray.extents.unwrap_or_default();
    let tensors = job.fields.iter().zip(buffers).enumerate().map(|(place, (field, buffer))| {
        let shape = [vec![extras.len()], field.shape(&extents)].concat();
        let is_boolean = matches!(field.role, Role::Valid | Role::Counted);
        (
            field.name.clone(),
            Tensor::new(field.data_type, shape, is_boolean, buffer, spares.get(place)),
        )
    });
    let with_boxes = job.dataset().layers().iter().filter(|layer| layer.kind == Kind::Boxes);
    let boxes: IndexMap<_, _> = with_boxes.map(|layer| (layer.name.clone(), Vec::new())).collect();
    let mut batch = Batch { tensors: tensors.collect(), boxes, meta: Vec::new() };
    for (boxes, meta) in extras {
        batch.boxes.values_mut().zip(boxes).for_each(|(all, own)| all.push(own));
        batch.meta.push(meta);
    }
    Ok(batch)
}

/// A batch of one sample, read on the calling thread.
pub(super) fn read_one(job: &Job, staff: &Arc<Staff>, epoch: u64, index: u64) -> Result<Batch> {
    into_batch(job, queue::read_alone(staff.hire(true)?.worker(), job, epoch, index)?, &[])
}
