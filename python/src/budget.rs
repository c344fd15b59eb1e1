//! Budgets.

use pyo3::prelude::*;
use serde::Deserialize;

use crate::call::call;
use crate::json;

#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Budget(pub quadrat::Budget);

#[derive(Deserialize)]
struct BudgetSettings {
    memory: quadrat::Bytes,
    max_open_files: Option<std::num::NonZeroUsize>,
}

#[pymethods]
impl Budget {
    #[new]
    fn new(py: Python<'_>, settings: &str) -> PyResult<Self> {
        let BudgetSettings { memory, max_open_files } = call(py, || json::parse(settings))?;
        let budget = quadrat::Budget::new(memory);
        Ok(Self(match max_open_files {
            Some(count) => budget.max_open_files(count.get()),
            None => budget,
        }))
    }

    fn memory(&self) -> u64 {
        self.0.memory().0
    }

    fn bytes_read(&self) -> u64 {
        self.0.bytes_read()
    }

    fn blocks_decoded(&self) -> u64 {
        self.0.blocks_decoded()
    }
}

/// `options` after `set` has given them the budget, if there is one.
pub(crate) fn sharing<T>(
    budget: Option<&Budget>,
    options: T,
    set: fn(T, quadrat::Budget) -> T,
) -> T {
    budget.map(|budget| budget.0.clone()).into_iter().fold(options, set)
}
