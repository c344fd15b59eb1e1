//! Loaders and their iterators.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use quadrat::{Chips, LoaderOptions};

use crate::batch::Delivery;
use crate::budget::{Budget, sharing};
use crate::call::{Detached, call, exception};
use crate::json;
use crate::sampler::Sampler;

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Loader(Detached<quadrat::Loader>);

impl Loader {
    /// For what never waits.
    fn peek<T>(&self, py: Python<'_>, look: impl FnOnce(&quadrat::Loader) -> T) -> PyResult<T> {
        self.0.get().map(look).map_err(|error| exception(py, &error))
    }
}

#[pymethods]
impl Loader {
    #[new]
    fn new(
        py: Python<'_>,
        sampler: &Sampler,
        settings: &str,
        budget: Option<&Budget>,
        stats: Option<&str>,
    ) -> PyResult<Self> {
        let loader = call(py, || {
            let mut options = sharing(budget, json::parse(settings)?, LoaderOptions::budget);
            if let Some(stats) = stats {
                options = options.normalize_with(&json::parse(stats)?);
            }
            options.build(&sampler.0)
        })?;
        Ok(Self(Detached::new(loader)))
    }

    #[staticmethod]
    fn needs_ignore(py: Python<'_>, sampler: &Sampler, settings: &str) -> PyResult<bool> {
        call(py, || Ok(json::parse::<LoaderOptions>(settings)?.needs_ignore(&sampler.0)))
    }

    #[staticmethod]
    fn default_memory(py: Python<'_>, loaders: Vec<(Py<Sampler>, String)>) -> PyResult<u64> {
        call(py, || {
            let options = loaders.iter().map(|(_, settings)| json::parse(settings));
            let options: Vec<LoaderOptions> = options.collect::<quadrat::Result<_>>()?;
            let samplers = loaders.iter().map(|(sampler, _)| &sampler.get().0);
            Ok(LoaderOptions::default_memory(options.iter().zip(samplers))?.0)
        })
    }

    fn iter(&self, py: Python<'_>, is_narrow: bool) -> PyResult<Batches> {
        let start = if is_narrow { quadrat::Loader::iter_narrow } else { quadrat::Loader::iter };
        call(py, || start(self.0.get()?)).map(|batches| Batches(Detached::new(batches)))
    }

    fn casts_left(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || json::print(&self.0.get()?.casts_left()))
    }

    fn len(&self, py: Python<'_>) -> PyResult<u64> {
        self.peek(py, quadrat::Loader::len)
    }

    fn get<'py>(&self, py: Python<'py>, epoch: u64, index: u64) -> PyResult<Bound<'py, PyDict>> {
        call(py, || Delivery::new(self.0.get()?.get(epoch, index)?))?.into_dict(py)
    }

    fn warnings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.peek(py, |loader| loader.warnings().to_vec())
    }

    fn epoch(&self, py: Python<'_>) -> PyResult<u64> {
        self.peek(py, quadrat::Loader::epoch)
    }

    fn set_epoch(&self, py: Python<'_>, epoch: u64) -> PyResult<()> {
        self.peek(py, |loader| loader.set_epoch(epoch))
    }

    fn state(&self, py: Python<'_>) -> PyResult<String> {
        self.peek(py, |loader| loader.state().to_string())
    }

    fn load_state(&self, py: Python<'_>, state: &str) -> PyResult<()> {
        call(py, || self.0.get()?.load_state(&state.parse()?))
    }

    fn budget(&self, py: Python<'_>) -> PyResult<Budget> {
        self.peek(py, |loader| Budget(loader.budget().clone()))
    }

    fn preview(&self, py: Python<'_>, count: usize) -> PyResult<Vec<u8>> {
        call(py, || self.0.get()?.preview(count))
    }

    fn write_chips(&self, py: Python<'_>, folder: PathBuf, settings: &str) -> PyResult<u64> {
        call(py, || json::parse::<Chips>(settings)?.write(self.0.get()?, folder))
    }
}

#[pyclass(module = "quadrat._core")]
pub(crate) struct Batches(Detached<quadrat::Batches>);

#[pymethods]
impl Batches {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Ok(batches) = self.0.get_mut() else { return Ok(None) };
        let delivery = call(py, || batches.next().map(|batch| Delivery::new(batch?)).transpose())?;
        delivery.map(|delivery| delivery.into_dict(py)).transpose()
    }

    fn remaining(&self) -> u64 {
        self.0.get().map_or(0, quadrat::Batches::remaining)
    }

    fn ahead(&self) -> usize {
        self.0.get().map_or(0, quadrat::Batches::ahead)
    }

    fn stopper(&mut self) -> Stopper {
        Stopper(self.0.get_mut().ok().map(quadrat::Batches::stopper))
    }

    fn close(&mut self, py: Python<'_>) {
        self.0.close(py);
    }
}

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Stopper(Option<quadrat::Stopper>);

#[pymethods]
impl Stopper {
    fn stop(&self, py: Python<'_>) {
        py.detach(|| self.0.iter().for_each(quadrat::Stopper::stop));
    }
}
