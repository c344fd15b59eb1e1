//! Batches as dictionaries of NumPy arrays, over the loader's own memory.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList};
use quadrat::{Batch, Meta, Tensor};

use crate::call::call;
use crate::json;

/// The base of an array. The memory goes back to the loader when the last view of it is gone.
#[pyclass(frozen, module = "quadrat._core")]
struct Buffer {
    tensor: Tensor,
    address: usize,
}

#[pymethods]
impl Buffer {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let data_type = self.tensor.data_type();
        // NumPy's letter for a kind of type is the first of the type's name.
        let name = if self.tensor.is_boolean() { "bool".into() } else { data_type.to_string() };
        let interface = PyDict::new(py);
        interface.set_item(intern!(py, "version"), 3)?;
        interface.set_item(intern!(py, "typestr"), format!("={name:.1}{}", data_type.size()))?;
        interface
            .set_item(intern!(py, "shape"), pyo3::types::PyTuple::new(py, self.tensor.shape())?)?;
        interface.set_item(intern!(py, "data"), (self.address, false))?;
        Ok(interface)
    }
}

/// Keeps a buffer's memory from being freed.
#[pyclass(frozen, module = "quadrat._core")]
pub(crate) struct Allocation(quadrat::Allocation);

#[pymethods]
impl Allocation {
    #[getter]
    fn address(&self) -> usize {
        self.0.address
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.len
    }

    #[getter]
    fn is_abandoned(&self) -> bool {
        self.0.is_abandoned()
    }
}

/// That of an array's `base`, if it can be pinned.
#[pyfunction]
pub(crate) fn allocation_of(base: &Bound<'_, PyAny>) -> Option<Allocation> {
    base.cast::<Buffer>().ok()?.get().tensor.allocation().map(Allocation)
}

fn array(py: Python<'_>, mut tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let address = tensor.as_bytes_mut().as_mut_ptr().expose_provenance();
    AS_ARRAY.import(py, "numpy", "asarray")?.call1((Buffer { tensor, address },))
}

/// A batch with all done to it that needs no GIL.
pub(crate) struct Delivery {
    batch: Batch,
    meta: String,
}

impl Delivery {
    pub(crate) fn new(batch: Batch) -> quadrat::Result<Self> {
        Ok(Self { meta: json::print(&batch.meta)?, batch })
    }

    pub(crate) fn into_dict(self, py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
        let dict = PyDict::new(py);
        // Lightning calls a batch's size ambiguous if anything but tensors follows a tensor.
        dict.set_item(intern!(py, "meta"), self.meta)?;
        for (name, tensor) in self.batch.tensors {
            dict.set_item(name, array(py, tensor)?)?;
        }
        let views = self.batch.meta.first().map_or(0, |meta| meta.views.len());
        for (name, samples) in self.batch.boxes {
            let bounds = samples.iter().map(|boxes| {
                PyArray1::from_slice(py, boxes.bounds.as_flattened())
                    .reshape([boxes.bounds.len(), 4])
            });
            dict.set_item(&name, by_sample(py, bounds.collect::<PyResult<_>>()?, views)?)?;
            let classes = samples.iter().map(|boxes| PyArray1::from_slice(py, &boxes.classes));
            dict.set_item(format!("{name}_classes"), by_sample(py, classes.collect(), views)?)?;
        }
        Ok(dict)
    }
}

/// A list with each sample's array, or with a list of those of its views.
fn by_sample<'py, T: pyo3::PyTypeInfo>(
    py: Python<'py>,
    arrays: Vec<Bound<'py, T>>,
    views: usize,
) -> PyResult<Bound<'py, PyList>> {
    match views {
        0 => PyList::new(py, arrays),
        _ => PyList::new(py, arrays.chunks(views)),
    }
}

#[pyfunction]
pub(crate) fn transform_of(
    py: Python<'_>,
    meta: &str,
    height: usize,
    width: usize,
) -> PyResult<[f64; 6]> {
    call(py, || Ok(json::parse::<Meta>(meta)?.transform_of(height, width)))
}
