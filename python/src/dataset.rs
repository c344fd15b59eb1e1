//! Datasets and config files.

use std::path::PathBuf;

use pyo3::prelude::*;
use quadrat::{Config, Size, WithSecrets};

use crate::budget::{Budget, sharing};
use crate::call::call;
use crate::json::{self, Report};
use crate::remote;

#[pyfunction]
pub(crate) fn load_config(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    call(py, || json::print(&WithSecrets(Config::load(path)?)))
}

#[pyfunction]
pub(crate) fn check_classes(
    py: Python<'_>,
    all: Vec<(String, PyRef<'_, Dataset>)>,
) -> PyResult<()> {
    let all = Vec::from_iter(all.iter().map(|(name, dataset)| (name.as_str(), &dataset.0)));
    call(py, || quadrat::Dataset::check_classes(all))
}

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Dataset(pub quadrat::Dataset);

#[pymethods]
impl Dataset {
    #[new]
    fn new(
        py: Python<'_>,
        config: &str,
        sign: Option<Py<PyAny>>,
        budget: Option<&Budget>,
    ) -> PyResult<Self> {
        call(py, || {
            let settings = sharing(budget, json::parse(config)?, Config::budget);
            settings.remote(remote::of(config, sign)?).open().map(Self)
        })
    }

    fn config(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || json::print(self.0.config()))
    }

    fn layer_names(&self) -> Vec<&str> {
        self.0.layer_names().collect()
    }

    fn part(&self) -> Option<&str> {
        self.0.part()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().to_vec()
    }

    fn summary(&self, py: Python<'_>, size: &str) -> PyResult<Report> {
        call(py, || json::report(&self.0.summary(json::parse::<Size>(size)?)?))
    }

    fn stats(&self, py: Python<'_>) -> PyResult<Report> {
        call(py, || json::report(&self.0.stats()?))
    }
}
