//! Progress reports, through which the caller can also cancel.

use std::cell::RefCell;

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
