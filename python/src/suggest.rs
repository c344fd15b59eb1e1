//! The range of spatial dependence.

use pyo3::prelude::*;
use quadrat::Suggest;

use crate::call::call;
use crate::dataset::Dataset;
use crate::json::{self, Report};

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Suggestion(quadrat::Suggestion);

#[pymethods]
impl Suggestion {
    #[new]
    fn new(py: Python<'_>, dataset: &Dataset, settings: &str) -> PyResult<Self> {
        call(py, || json::parse::<Suggest>(settings)?.run(&dataset.0)).map(Self)
    }

    fn report(&self, py: Python<'_>) -> PyResult<Report> {
        call(py, || json::report(&self.0))
    }

    fn to_png(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        call(py, || self.0.to_png())
    }
}
