//! The scores of a map.

use pyo3::prelude::*;
use quadrat::Evaluate;

use crate::call::call;
use crate::dataset::Dataset;
use crate::json::{self, Report};

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Evaluation(quadrat::Evaluation);

#[pymethods]
impl Evaluation {
    #[new]
    fn new(py: Python<'_>, dataset: &Dataset, settings: &str) -> PyResult<Self> {
        call(py, || json::parse::<Evaluate>(settings)?.run(&dataset.0)).map(Self)
    }

    fn report(&self, py: Python<'_>) -> PyResult<Report> {
        call(py, || json::report(&self.0))
    }

    fn to_png(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        call(py, || self.0.to_png())
    }
}
