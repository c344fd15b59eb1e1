//! Polygons from maps.

use pyo3::prelude::*;
use quadrat::Polygonize;

use crate::budget::{Budget, sharing};
use crate::call::call;
use crate::json::{self, Report};
use crate::remote;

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
