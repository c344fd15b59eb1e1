//! Writers, stitchers and conversions.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use numpy::{Complex32, Complex64, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use quadrat::{Convert, Error, ErrorKind, JobOptions, Meta, StitchOptions, WriteOptions};
use serde::Deserialize;

use crate::budget::{Budget, sharing};
use crate::call::{Detached, call, exception};
use crate::json::{self, Report};
use crate::remote;
use crate::sampler::Sampler;

/// Runs `$body` with `$view` as a view of the NumPy array `$array`, whatever its type.
macro_rules! with_view {
    ($array:ident, $view:ident => $body:expr) => {
        with_view!($array, $view => $body;
            f32, u8, i8, u16, i16, u32, i32, u64, i64, f64, Complex32, Complex64)
    };
    ($array:ident, $view:ident => $body:expr; $($type:ty),+) => {
        $(if let Ok(typed) = $array.extract::<PyReadonlyArrayDyn<'_, $type>>() {
            let $view = typed.as_array();
            $body
        } else)+ {
            let data_type = $array.getattr("dtype")?;
            let message = format!("values of type {data_type} cannot be written; cast them");
            Err(exception($array.py(), &Error::new(ErrorKind::Config, message)))
        }
    };
}

pub(crate) type Flags<'py> = Option<PyReadonlyArrayDyn<'py, u8>>;

/// The mutex only makes the value `Sync`, as PyO3 already lends it to one caller at a time.
pub(crate) fn inside<T: Send>(held: &mut Detached<Mutex<T>>) -> quadrat::Result<&mut T> {
    Ok(held.get_mut()?.get_mut().unwrap_or_else(PoisonError::into_inner))
}

pub(crate) fn out_of<T: Send>(held: &mut Detached<Mutex<T>>) -> quadrat::Result<T> {
    Ok(held.take()?.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// The `write` among some settings, with the budget that JSON cannot carry.
fn write_options(settings: &str, budget: Option<&Budget>) -> quadrat::Result<WriteOptions> {
    #[derive(Deserialize)]
    struct Settings {
        write: WriteOptions,
    }
    Ok(sharing(budget, json::parse::<Settings>(settings)?.write, WriteOptions::budget))
}

fn stitch_options(settings: &str, budget: Option<&Budget>) -> quadrat::Result<StitchOptions> {
    Ok(json::parse::<StitchOptions>(settings)?.write(write_options(settings, budget)?))
}

#[pyclass(module = "quadrat._core")]
pub(crate) struct Writer(Detached<Mutex<quadrat::Writer>>);

#[pymethods]
impl Writer {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        spec: &str,
        settings: &str,
        budget: Option<&Budget>,
    ) -> PyResult<Self> {
        let writer = call(py, || {
            let options = sharing(budget, json::parse(settings)?, WriteOptions::budget);
            quadrat::Writer::create(path, &json::parse(spec)?, &options)
        })?;
        Ok(Self(Detached::new(Mutex::new(writer))))
    }

    fn write(&mut self, origin: &str, values: &Bound<'_, PyAny>, mask: Flags<'_>) -> PyResult<()> {
        let py = values.py();
        let mask = mask.as_ref().map(|mask| mask.as_array());
        let origin: Vec<usize> = json::parse(origin).map_err(|error| exception(py, &error))?;
        with_view!(values, view => call(py, || match mask {
            Some(mask) => inside(&mut self.0)?.write_masked(&origin, view, mask),
            None => inside(&mut self.0)?.write(&origin, view),
        }))
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        call(py, || out_of(&mut self.0)?.finish())
    }

    fn close(&mut self, py: Python<'_>) {
        self.0.close(py);
    }
}

#[pyclass(module = "quadrat._core")]
pub(crate) struct Stitcher {
    stitcher: Detached<Mutex<quadrat::Stitcher>>,
    sampler: Option<quadrat::Sampler>,
    #[pyo3(get)]
    valid_name: String,
}

impl From<quadrat::Stitcher> for Stitcher {
    fn from(stitcher: quadrat::Stitcher) -> Self {
        Self {
            sampler: stitcher.sampler().cloned(),
            valid_name: stitcher.valid_name().into(),
            stitcher: Detached::new(Mutex::new(stitcher)),
        }
    }
}

#[pymethods]
impl Stitcher {
    #[new]
    fn new(
        py: Python<'_>,
        sampler: &Sampler,
        output: PathBuf,
        settings: &str,
        budget: Option<&Budget>,
    ) -> PyResult<Self> {
        let stitcher = call(py, || stitch_options(settings, budget)?.build(&sampler.0, output))?;
        Ok(stitcher.into())
    }

    fn sampler(&self) -> Option<Sampler> {
        self.sampler.clone().map(Sampler)
    }

    fn add(&mut self, meta: &str, outputs: &Bound<'_, PyAny>, valid: Flags<'_>) -> PyResult<()> {
        let py = outputs.py();
        let valid = valid.as_ref().map(|valid| valid.as_array());
        let meta: Vec<Meta> = json::parse(meta).map_err(|error| exception(py, &error))?;
        with_view!(outputs, view => call(py, || {
            inside(&mut self.stitcher)?.add_parts(&meta, view, valid)
        }))
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<Vec<PathBuf>> {
        call(py, || out_of(&mut self.stitcher)?.finish())
    }

    fn close(&mut self, py: Python<'_>) {
        self.stitcher.close(py);
    }
}

#[pyclass(module = "quadrat._core")]
pub(crate) struct Jobs(Detached<Mutex<quadrat::Jobs>>);

#[pymethods]
impl Jobs {
    #[new]
    fn new(
        py: Python<'_>,
        sampler: &Sampler,
        output: PathBuf,
        settings: (String, String),
        sign: Option<Py<PyAny>>,
        budget: Option<&Budget>,
    ) -> PyResult<Self> {
        let (own, stitch) = &settings;
        let jobs = call(py, || {
            let options = json::parse::<JobOptions>(own)?.remote(remote::of(own, sign)?);
            options.stitch(stitch_options(stitch, budget)?).build(&sampler.0, output)
        })?;
        Ok(Self(Detached::new(Mutex::new(jobs))))
    }

    fn count(&mut self, py: Python<'_>) -> PyResult<usize> {
        call(py, || Ok(inside(&mut self.0)?.len()))
    }

    fn remaining(&mut self, py: Python<'_>) -> PyResult<Vec<usize>> {
        call(py, || inside(&mut self.0)?.remaining())
    }

    fn stitcher(&mut self, py: Python<'_>, job: usize) -> PyResult<Stitcher> {
        call(py, || inside(&mut self.0)?.stitcher(job)).map(Stitcher::from)
    }

    fn export(&mut self, py: Python<'_>, name: &str) -> PyResult<Option<String>> {
        call(py, || inside(&mut self.0)?.export(name))
    }

    fn mark_export(&mut self, py: Python<'_>, name: &str, settings: &str) -> PyResult<()> {
        call(py, || inside(&mut self.0)?.mark_export(name, settings))
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<bool> {
        call(py, || inside(&mut self.0)?.finish())
    }
}

#[pyfunction]
pub(crate) fn convert(
    py: Python<'_>,
    settings: &str,
    sign: Option<Py<PyAny>>,
    budget: Option<&Budget>,
) -> PyResult<Report> {
    call(py, || {
        let convert = json::parse::<Convert>(settings)?.write(write_options(settings, budget)?);
        json::report(&convert.remote(remote::of(settings, sign)?).run()?)
    })
}

#[pyfunction]
pub(crate) fn stitch(
    py: Python<'_>,
    chips: &str,
    crs: Option<&str>,
    output: PathBuf,
    settings: &str,
    budget: Option<&Budget>,
) -> PyResult<Report> {
    call(py, || {
        let options = stitch_options(settings, budget)?;
        json::report(&options.stitch_chips(json::parse(chips)?, crs, output)?)
    })
}
