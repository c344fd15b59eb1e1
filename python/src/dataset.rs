//! Datasets and config files.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::prelude::*;
use quadrat::{Config, LayerArray, Size, WithSecrets};

use crate::array::{self, Bytes};
use crate::budget::{Budget, sharing};
use crate::call::call;
use crate::json::{self, Report};
use crate::remote;

/// A layer's name and bands, whether it has dates, and its type with its nodata value.
type ArrayFacts = (String, Vec<String>, bool, Option<(String, f64)>);

#[pyfunction]
pub(crate) fn wkt(py: Python<'_>, crs: &str) -> PyResult<String> {
    call(py, || quadrat::wkt(crs))
}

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
    fn keep_inputs_from(&self, py: Python<'_>, output: PathBuf) -> PyResult<()> {
        call(py, || self.0.keep_inputs_from([output]))
    }

    #[new]
    fn new(
        py: Python<'_>,
        config: &str,
        sign: Option<Py<PyAny>>,
        budget: Option<&Budget>,
        arrays: Vec<(String, String, Bound<'_, PyArray1<u8>>)>,
    ) -> PyResult<Self> {
        let arrays =
            arrays.into_iter().map(|(layer, json, bytes)| (layer, json, Bytes::of(&bytes)));
        let arrays = Vec::from_iter(arrays);
        call(py, || {
            let mut settings = sharing(budget, json::parse(config)?, Config::budget);
            for (layer, json, bytes) in arrays {
                let (name, array) = array::described(&json, bytes)?;
                settings = settings.array(&layer, &name, array);
            }
            settings.remote(remote::of(config, sign)?).open().map(Self)
        })
    }

    fn config(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || json::print(self.0.config()))
    }

    fn layer_names(&self) -> Vec<&str> {
        self.0.layer_names().collect()
    }

    fn arrays(&self, py: Python<'_>) -> PyResult<Vec<ArrayFacts>> {
        let facts = |own: LayerArray| {
            let nodata = own.nodata.map(|nodata| (own.data_type.to_string(), nodata));
            (own.name, own.bands, own.has_dates, nodata)
        };
        call(py, || Ok(self.0.arrays()?.into_iter().map(facts).collect()))
    }

    fn has_boxes_of(&self, py: Python<'_>, instances: &str) -> PyResult<bool> {
        call(py, || {
            Ok(self.0.arrays()?.iter().any(|it| it.name == instances && it.boxes.is_some()))
        })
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
