//! `quadrat._core`: the crate, with settings and results as JSON. The classes that users see are
//! in `python/quadrat`.

mod array;
mod batch;
mod budget;
mod call;
mod dataset;
mod evaluate;
mod exit;
mod json;
mod loader;
mod objects;
mod polygons;
mod remote;
mod sampler;
mod split;
mod suggest;
mod write;

#[pyo3::pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::batch::{Allocation, allocation_of, transform_of};
    #[pymodule_export]
    use crate::budget::Budget;
    #[pymodule_export]
    use crate::dataset::{Dataset, check_classes, load_config, wkt};
    #[pymodule_export]
    use crate::evaluate::Evaluation;
    #[pymodule_export]
    use crate::exit::{end_hooks, forget_hooks};
    #[pymodule_export]
    use crate::loader::{Batches, Loader, Stopper};
    #[pymodule_export]
    use crate::objects::ObjectStitcher;
    #[pymodule_export]
    use crate::polygons::{Staging, check_polygonize, polygonize};
    #[pymodule_export]
    use crate::remote::redact;
    #[pymodule_export]
    use crate::sampler::Sampler;
    #[pymodule_export]
    use crate::split::{Audit, Split, folds, fractions};
    #[pymodule_export]
    use crate::suggest::Suggestion;
    #[pymodule_export]
    use crate::write::{Jobs, Stitcher, Writer, convert, stitch};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn cores(ranks: Option<usize>) -> usize {
        quadrat::cores(ranks)
    }

    #[pyfunction]
    fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| quadrat::cli::run(arguments))
    }
}
