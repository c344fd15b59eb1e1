//! Remote options with a Python callable as their sign hook, and text without secrets.

use pyo3::prelude::*;
use quadrat::{Error, ErrorKind, Remote, Result};
use serde::Deserialize;

use crate::exit::unless_exiting;
use crate::json;

#[derive(Deserialize)]
struct Settings {
    #[serde(default)]
    remote: Remote,
}

#[pyfunction]
pub(crate) fn redact(text: &str) -> String {
    quadrat::redact(text)
}

/// The `remote` of any settings that have one.
pub(crate) fn of(settings: &str, sign: Option<Py<PyAny>>) -> Result<Remote> {
    let Settings { remote } = json::parse(settings)?;
    let Some(sign) = sign else { return Ok(remote) };
    Ok(remote.sign(move |url| {
        let signed = unless_exiting(|py| {
            let signed = sign.bind(py).call1((url,)).and_then(|signed| signed.extract::<String>());
            signed.map_err(|raised| Error::new(ErrorKind::Read, raised.to_string()))
        });
        signed.unwrap_or_else(|| Err(Error::new(ErrorKind::Cancelled, "Python is shutting down")))
    }))
}
