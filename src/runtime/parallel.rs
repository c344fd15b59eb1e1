//! Long jobs on several threads.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use super::{Cancel, lock, report, system};
use crate::error::{Result, error};

/// `work(0..count)` on the machine's cores, in order.
pub(crate) fn parallel_map<T: Send>(
    task: &str,
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    // These jobs hold no lease, so their threads must fit the allowance beside the budget.
    parallel_with(task, count, system::cores().min(8), |_| (), |(), index| work(index))
}

/// `work(0..count)` on up to `threads` threads, each with a state of its own. The error is that of
/// the lowest index, whatever the timing.
pub(crate) fn parallel_with<S, T: Send>(
    task: &str,
    count: usize,
    threads: usize,
    start: impl Fn(Cancel) -> S + Sync,
    work: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let cancel = Cancel::default();
    let results = Mutex::new(Vec::new());
    let run = || {
        let mut state = start(cancel.clone());
        while let index = next.fetch_add(1, Relaxed)
            && index < count
            && cancel.check().is_ok()
        {
            let result = work(&mut state, index);
            if result.is_err() {
                next.fetch_max(count, Relaxed);
            }
            lock(&results).push((index, result));
        }
    };
    std::thread::scope(|scope| {
        let (alive, all_ended) = mpsc::channel::<()>();
        for _ in 0..threads.min(count) {
            let alive = alive.clone();
            let thread = std::thread::Builder::new().name("quadrat".into());
            thread
                .spawn_scoped(scope, move || (run(), drop(alive)))
                .map_err(|cause| error!(Config, "cannot start a thread ({cause}); use fewer"))
                .inspect_err(|_| cancel.set())?;
        }
        drop(alive);
        while all_ended.recv_timeout(Duration::from_millis(50))
            == Err(mpsc::RecvTimeoutError::Timeout)
        {
            let done = lock(&results).len();
            report(task, done as u64, count as u64).inspect_err(|_| cancel.set())?;
        }
        Ok(())
    })?;
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
