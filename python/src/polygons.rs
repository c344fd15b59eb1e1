//! Polygons from maps.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use quadrat::Polygonize;

use crate::budget::{Budget, sharing};
use crate::call::{Detached, call};
use crate::json::{self, Report};
use crate::remote;
use crate::write::inside;

#[pyfunction]
pub(crate) fn polygonize(
    py: Python<'_>,
    settings: &str,
    sign: Option<Py<PyAny>>,
    budget: Option<&Budget>,
) -> PyResult<Report> {
    call(py, || {
        let job = sharing(budget, json::parse(settings)?, Polygonize::budget);
        json::report(&job.remote(remote::of(settings, sign)?).run()?)
    })
}

#[pyfunction]
pub(crate) fn check_polygonize(py: Python<'_>, settings: &str) -> PyResult<()> {
    call(py, || json::parse::<Polygonize>(settings)?.check())
}

/// The hidden folder of the maps that a model's polygons are traced on.
#[pyclass(module = "quadrat._core")]
pub(crate) struct Staging(Detached<Mutex<quadrat::Staging>>);

#[pymethods]
impl Staging {
    #[new]
    fn new(parent: PathBuf) -> PyResult<Self> {
        Ok(Self(Detached::new(Mutex::new(quadrat::Staging::new_in(&parent)?))))
    }

    fn path(&mut self, py: Python<'_>) -> PyResult<PathBuf> {
        call(py, || Ok(inside(&mut self.0)?.path().into()))
    }

    fn close(&mut self, py: Python<'_>) {
        self.0.close(py);
    }
}
