//! Calls into the crate that leave other Python threads running, and that Ctrl-C can stop.

use std::cell::Cell;
use std::rc::Rc;

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use pyo3::types::PyType;
use quadrat::{Error, ErrorKind};

use crate::exit;

/// Runs `work` without the GIL. What a signal handler raises meanwhile stops it.
pub(crate) fn call<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> quadrat::Result<T> + Send,
) -> PyResult<T> {
    let (result, interruption) = py.detach(|| {
        let interruption = Rc::new(Cell::new(None));
        let noted = interruption.clone();
        let result = quadrat::watch(
            move |_| match Python::try_attach(|py| py.check_signals()) {
                Some(Err(raised)) => {
                    noted.set(Some(raised));
                    false
                }
                _ => true,
            },
            work,
        );
        (result, interruption.take())
    });
    interruption.map_or_else(|| result.map_err(|error| exception(py, &error)), Err)
}

/// The class of `quadrat.errors` for an error's kind, with its message.
pub(crate) fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let name = match error.kind() {
        // The only exception that ends a thread without a traceback.
        ErrorKind::Cancelled if exit::is_abandoned() => return PySystemExit::new_err(()),
        ErrorKind::Config => "ConfigError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Data => "DataError",
        ErrorKind::Read => "ReadError",
        ErrorKind::Write => "WriteError",
        ErrorKind::Budget => "BudgetError",
        ErrorKind::Cancelled => "CancelledError",
        ErrorKind::Transform => "TransformError",
        _ => "Error",
    };
    let class = || -> PyResult<_> {
        Ok(py.import("quadrat.errors")?.getattr(name)?.cast_into::<PyType>()?)
    };
    class().map_or_else(|failure| failure, |class| PyErr::from_type(class, error.to_string()))
}

/// A value that is dropped without the GIL, as that waits for threads that may be in a sign hook.
pub(crate) struct Detached<T: Send>(Option<T>);

impl<T: Send> Detached<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(crate) fn get(&self) -> quadrat::Result<&T> {
        self.0.as_ref().ok_or_else(closed)
    }

    pub(crate) fn get_mut(&mut self) -> quadrat::Result<&mut T> {
        self.0.as_mut().ok_or_else(closed)
    }

    pub(crate) fn take(&mut self) -> quadrat::Result<T> {
        self.0.take().ok_or_else(closed)
    }

    pub(crate) fn close(&mut self, py: Python<'_>) {
        if let Ok(value) = self.take() {
            py.detach(|| drop(value));
        }
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Config, "this is already finished or closed; make a new one")
}

impl<T: Send> Drop for Detached<T> {
    fn drop(&mut self) {
        Python::try_attach(|py| self.close(py));
    }
}
