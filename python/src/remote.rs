//! Remote options with a Python callable as their sign hook.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use quadrat::{Error, ErrorKind, Remote, Result};
use serde::Deserialize;

use crate::json;

/// How long the exit waits for a hook that is stuck.
const PATIENCE: Duration = Duration::from_secs(10);

static RUNNING: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

#[derive(Deserialize)]
struct Settings {
    #[serde(default)]
    remote: Remote,
}

/// The `remote` of any settings that have one.
pub(crate) fn of(settings: &str, sign: Option<Py<PyAny>>) -> Result<Remote> {
    let Settings { remote } = json::parse(settings)?;
    let Some(sign) = sign else { return Ok(remote) };
    Ok(remote.sign(move |url| {
        let signed = unless_exiting(|py| {
            let signed = sign.bind(py).call1((url,)).and_then(|signed| signed.extract::<String>());
            signed.map_err(|raised| Error::new(ErrorKind::Read, raised.to_string()))
        });
        signed.unwrap_or_else(|| Err(Error::new(ErrorKind::Cancelled, "Python is shutting down")))
    }))
}

fn unless_exiting<T>(hook: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    RUNNING.fetch_add(1, SeqCst);
    let result = if IS_EXITING.load(SeqCst) { None } else { Python::try_attach(hook) };
    RUNNING.fetch_sub(1, SeqCst);
    result
}

/// A finalising interpreter kills the threads that still run Python code, which aborts the
/// process if they are Rust's. So hooks end before that.
#[pyfunction]
pub(crate) fn end_hooks(py: Python<'_>) {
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
