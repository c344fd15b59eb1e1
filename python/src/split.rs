//! Splits and audits.

use std::path::PathBuf;

use pyo3::prelude::*;
use quadrat::{Fractions, Splitter};

use crate::call::call;
use crate::dataset::Dataset;
use crate::json::{self, Report};

/// Named shares as the text of a setting, once it is known that no name would be misread there.
#[pyfunction]
pub(crate) fn fractions(py: Python<'_>, parts: Vec<(String, f64)>) -> PyResult<String> {
    call(py, || Ok(Fractions::new(parts)?.to_string()))
}

/// The names of `count` equal parts.
#[pyfunction]
pub(crate) fn folds(py: Python<'_>, count: usize) -> PyResult<Vec<String>> {
    call(py, || Ok(Fractions::folds(count)?.names().map(String::from).collect()))
}

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Split(quadrat::Split);

#[pymethods]
impl Split {
    #[new]
    fn new(py: Python<'_>, dataset: &Dataset, settings: &str) -> PyResult<Self> {
        call(py, || json::parse::<Splitter>(settings)?.split(&dataset.0)).map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, dataset: &Dataset) -> PyResult<Self> {
        call(py, || quadrat::Split::load(path, &dataset.0)).map(Self)
    }

    #[staticmethod]
    fn from_geojson(py: Python<'_>, text: &str, dataset: &Dataset) -> PyResult<Self> {
        call(py, || quadrat::Split::from_geojson(text, &dataset.0)).map(Self)
    }

    fn to_geojson(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || self.0.to_geojson())
    }

    fn to_png(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        call(py, || self.0.to_png())
    }

    fn save(&self, py: Python<'_>, path: PathBuf, force: bool) -> PyResult<()> {
        call(py, || self.0.save(path, force))
    }

    fn names(&self) -> Vec<&str> {
        self.0.names().collect()
    }

    fn part(&self, py: Python<'_>, name: &str) -> PyResult<Dataset> {
        call(py, || self.0.part(name)).map(Dataset)
    }

    fn summary(&self, py: Python<'_>) -> PyResult<Report> {
        call(py, || json::report(self.0.summary()))
    }

    fn extend(&self, py: Python<'_>) -> PyResult<Self> {
        call(py, || self.0.extend()).map(Self)
    }

    fn audit(&self, py: Python<'_>) -> PyResult<Audit> {
        call(py, || self.0.audit()).map(Audit)
    }
}

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Audit(quadrat::Audit);

#[pymethods]
impl Audit {
    #[new]
    fn new(py: Python<'_>, parts: Vec<(String, PyRef<'_, Dataset>)>) -> PyResult<Self> {
        let parts: Vec<_> = parts.into_iter().map(|(name, part)| (name, part.0.clone())).collect();
        call(py, || quadrat::Audit::of(parts)).map(Self)
    }

    fn report(&self, py: Python<'_>) -> PyResult<Report> {
        call(py, || json::report(&self.0))
    }

    fn to_png(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        call(py, || self.0.to_png())
    }
}
