//! The end of the interpreter, which our threads must not be in when it comes.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// How long the exit waits for a hook that is stuck.
const PATIENCE: Duration = Duration::from_secs(10);

static RUNNING: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static RUNS_THE_EXIT: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn unless_exiting<T>(hook: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    RUNNING.fetch_add(1, SeqCst);
    let result = if IS_EXITING.load(SeqCst) { None } else { Python::try_attach(hook) };
    RUNNING.fetch_sub(1, SeqCst);
    result
}

/// Whether this is a daemon thread of an interpreter that is exiting.
pub(crate) fn is_abandoned() -> bool {
    IS_EXITING.load(SeqCst) && !RUNS_THE_EXIT.get()
}

/// A finalising interpreter kills the threads that still run Python code, which aborts the
/// process if they are Rust's. So hooks end before that.
#[pyfunction]
pub(crate) fn end_hooks(py: Python<'_>) {
    RUNS_THE_EXIT.set(true);
    IS_EXITING.store(true, SeqCst);
    py.detach(|| {
        let start = Instant::now();
        while RUNNING.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(5));
        }
    });
}

/// A forked child has none of the threads that ran them.
#[pyfunction]
pub(crate) fn forget_hooks() {
    RUNNING.store(0, SeqCst);
}
