//! Starts the crate's working threads, catches their panics, and cancels them.
//!
//! [`parallel_with`] serves work that ends within one call, and [`Threads`] work that spans calls.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};

use crossbeam_channel::RecvTimeoutError::Timeout;

use super::{POLL, cores, lock, report};
use crate::error::{Error, ErrorKind, Result, error};

thread_local! {
    /// The flag of the group that this thread belongs to. The caller's own threads have none.
    static IS_CANCELLED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// A group of threads. Dropping it cancels them, and waits until they have ended.
#[derive(Default)]
pub(crate) struct Threads {
    is_cancelled: Arc<AtomicBool>,
    handles: Vec<JoinHandle<()>>,
}

impl Threads {
    pub(crate) fn spawn(&mut self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let (builder, work) = self.prepare(work);
        self.handles.push(builder.spawn(work).map_err(refused)?);
        Ok(())
    }

    pub(crate) fn count(&self) -> usize {
        self.handles.len()
    }

    /// Makes [`check_cancel`] fail on all of them.
    pub(crate) fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    fn prepare<F: FnOnce()>(&self, work: F) -> (Builder, impl FnOnce() + use<F>) {
        let flag = self.is_cancelled.clone();
        let run = move || {
            IS_CANCELLED.with(|own| own.set(flag).ok());
            work();
        };
        (Builder::new().name("quadrat".into()), run)
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.cancel();
        self.handles.drain(..).for_each(|handle| drop(handle.join()));
    }
}

fn refused(cause: std::io::Error) -> Error {
    error!(Config, "cannot start a thread ({cause}); use fewer")
}

/// Fails if this thread's group is cancelled.
pub(crate) fn check_cancel() -> Result<()> {
    let is_cancelled = IS_CANCELLED.with(|flag| flag.get().is_some_and(|flag| flag.load(Relaxed)));
    if is_cancelled { Err(Error::cancelled()) } else { Ok(()) }
}

/// Fails if this thread should stop waiting, whether it is one of a group or the caller's own.
pub(crate) fn go_on(task: &str, done: u64) -> Result<()> {
    check_cancel().and_then(|()| report(task, done, 0))
}

/// Turns a panic into an error, since a thread that died would leave its caller waiting.
pub(crate) fn catch_panic<T>(kind: ErrorKind, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::new(
            kind,
            "a thread panicked; unless in your own code, please report it as a bug",
        ))
    })
}

/// Jobs that hold no lease must fit the allowance beside the budget.
pub(crate) const MAX_UNLEASED_THREADS: usize = 64;

/// `work(0..count)` on the machine's cores, in order.
pub(crate) fn parallel_map<T: Send>(
    task: &str,
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    parallel_with(
        task,
        count,
        cores(None).min(MAX_UNLEASED_THREADS),
        || (),
        |(), index| work(index),
    )
}

/// `work(0..count)` on up to `threads` threads, each with a state of its own. The error is that of
/// the lowest index, whatever the timing.
pub(crate) fn parallel_with<S, T: Send>(
    task: &str,
    count: usize,
    threads: usize,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let run = || {
        let (mut state, mut own) = (start(), Vec::new());
        while let index = next.fetch_add(1, Relaxed)
            && index < count
            && check_cancel().is_ok()
        {
            let result = catch_panic(ErrorKind::Read, || work(&mut state, index));
            if result.is_err() {
                next.fetch_max(count, Relaxed);
            }
            own.push((index, result));
        }
        let all = &mut *lock(&results);
        if all.is_empty() { *all = own } else { all.append(&mut own) }
    };
    std::thread::scope(|scope| -> Result<()> {
        // An early return drops the group, which cancels the threads that the scope waits for.
        let group = Threads::default();
        let (alive, all_ended) = crossbeam_channel::bounded::<()>(0);
        for alive in std::iter::repeat_n(alive, threads.min(count)) {
            let (builder, work) = group.prepare(move || {
                run();
                drop(alive);
            });
            builder.spawn_scoped(scope, work).map_err(refused)?;
        }
        while all_ended.recv_timeout(POLL) == Err(Timeout) {
            let done = next.load(Relaxed).saturating_sub(threads).min(count);
            report(task, done as u64, count as u64)?;
        }
        Ok(())
    })?;
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
