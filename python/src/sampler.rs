//! Samplers.

use pyo3::prelude::*;
use quadrat::{GridSampler, ListSampler, RandomSampler};

use crate::call::call;
use crate::dataset::Dataset;
use crate::json;

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Sampler(pub quadrat::Sampler);

#[pymethods]
impl Sampler {
    #[staticmethod]
    fn random(py: Python<'_>, dataset: &Dataset, settings: &str) -> PyResult<Self> {
        call(py, || json::parse::<RandomSampler>(settings)?.build(&dataset.0)).map(Self)
    }

    #[staticmethod]
    fn grid(py: Python<'_>, dataset: &Dataset, settings: &str) -> PyResult<Self> {
        call(py, || json::parse::<GridSampler>(settings)?.build(&dataset.0)).map(Self)
    }

    #[staticmethod]
    fn listed(py: Python<'_>, dataset: &Dataset, settings: &str) -> PyResult<Self> {
        call(py, || json::parse::<ListSampler>(settings)?.build(&dataset.0)).map(Self)
    }

    fn len(&self) -> u64 {
        self.0.len()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().to_vec()
    }

    fn is_fixed(&self) -> bool {
        self.0.is_fixed()
    }

    fn unreached(&self) -> Option<(u64, u64)> {
        self.0.unreached()
    }
}
