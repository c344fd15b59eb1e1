//! Progress and cancellation.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::with_local;
use crate::error::{Error, Result};

/// How far a long job has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done, such as `indexing`.
    pub task: &'a str,
    /// Steps finished.
    pub done: u64,
    /// Steps in all, or 0 if that is not known.
    pub total: u64,
}

type Observer = Box<dyn FnMut(Progress<'_>) -> bool>;

thread_local! {
    static OBSERVER: RefCell<Option<Observer>> = const { RefCell::new(None) };
    static CANCEL: RefCell<Option<Cancel>> = const { RefCell::new(None) };
}

/// Runs `work`, and calls `observer` on this thread about every 50 ms while quadrat keeps it
/// waiting. If the observer returns `false`, the waiting call fails with
/// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
///
/// ```
/// let data = quadrat::watch(
///     |progress| {
///         eprintln!("{}: {} of {}", progress.task, progress.done, progress.total);
///         true
///     },
///     || quadrat::Config::load("data/quadrat.toml")?.open(),
/// )?;
/// # Ok::<(), quadrat::Error>(())
/// ```
pub fn watch<T>(
    observer: impl FnMut(Progress<'_>) -> bool + 'static,
    work: impl FnOnce() -> T,
) -> T {
    with_local(&OBSERVER, Box::new(observer), work)
}

/// Tells this thread's observer, if it has one, and fails if that asks to stop.
pub(crate) fn report(task: &str, done: u64, total: u64) -> Result<()> {
    // Taken out for the call, as an observer may itself call the crate.
    let Some(mut observer) = OBSERVER.take() else { return Ok(()) };
    let go_on = observer(Progress { task, done, total });
    OBSERVER.set(Some(observer));
    if go_on { Ok(()) } else { Err(Error::cancelled()) }
}

/// A flag that stops the threads of one job.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub(crate) fn set(&self) {
        self.0.store(true, Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }
}

/// Runs `work`. While it waits for the network on this thread, it fails once `cancel` is set.
pub(crate) fn with_cancel<T>(cancel: &Cancel, work: impl FnOnce() -> T) -> T {
    with_local(&CANCEL, cancel.clone(), work)
}

/// Fails if this thread should stop waiting.
pub(crate) fn go_on(task: &str, done: u64) -> Result<()> {
    let cancelled = CANCEL.with_borrow(|cancel| cancel.as_ref().map(Cancel::check));
    cancelled.unwrap_or_else(|| report(task, done, 0))
}
