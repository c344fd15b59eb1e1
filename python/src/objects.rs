//! Layers of objects from a detector's outputs.

use std::path::PathBuf;
use std::sync::Mutex;

use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;
use quadrat::{Detections, Meta, ObjectOptions};

use crate::call::{Detached, call};
use crate::json;
use crate::sampler::Sampler;
use crate::write::{Flags, inside, out_of};

#[derive(FromPyObject)]
enum Masks<'py> {
    Scores(PyReadonlyArrayDyn<'py, f32>),
    Bytes(PyReadonlyArrayDyn<'py, u8>),
}

/// The boxes, scores, labels and masks of one sample.
#[derive(FromPyObject)]
struct Found<'py>(
    PyReadonlyArrayDyn<'py, f64>,
    Option<PyReadonlyArrayDyn<'py, f64>>,
    Option<PyReadonlyArrayDyn<'py, i64>>,
    Option<Masks<'py>>,
);

impl Found<'_> {
    fn detections(&self) -> Detections<'_> {
        let Self(boxes, scores, labels, masks) = self;
        let found = Detections::new(boxes.as_array());
        let found = scores.iter().fold(found, |found, scores| found.scores(scores.as_array()));
        let found = labels.iter().fold(found, |found, labels| found.labels(labels.as_array()));
        match masks {
            Some(Masks::Scores(masks)) => found.masks(masks.as_array()),
            Some(Masks::Bytes(masks)) => found.byte_masks(masks.as_array()),
            None => found,
        }
    }
}

#[pyclass(module = "quadrat._core")]
pub(crate) struct ObjectStitcher(Detached<Mutex<quadrat::ObjectStitcher>>);

#[pymethods]
impl ObjectStitcher {
    #[new]
    fn new(py: Python<'_>, sampler: &Sampler, path: PathBuf, settings: &str) -> PyResult<Self> {
        let stitcher =
            call(py, || json::parse::<ObjectOptions>(settings)?.build(&sampler.0, path))?;
        Ok(Self(Detached::new(Mutex::new(stitcher))))
    }

    fn valid_name(&mut self, py: Python<'_>) -> PyResult<String> {
        call(py, || Ok(inside(&mut self.0)?.valid_name().into()))
    }

    fn add(
        &mut self,
        py: Python<'_>,
        meta: &str,
        outputs: Vec<Found<'_>>,
        valid: Flags<'_>,
    ) -> PyResult<()> {
        let valid = valid.as_ref().map(|valid| valid.as_array());
        let outputs = Vec::from_iter(outputs.iter().map(Found::detections));
        call(py, || {
            inside(&mut self.0)?.add_parts(&json::parse::<Vec<Meta>>(meta)?, &outputs, valid)
        })
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<PathBuf> {
        call(py, || out_of(&mut self.0)?.finish())
    }

    fn close(&mut self, py: Python<'_>) {
        self.0.close(py);
    }
}
