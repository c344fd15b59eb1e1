//! The version that each stored format carries.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Result, bail, error};
use crate::parse::setting::explain;

/// Fails unless a file of `version` can be read by code that knows versions up to `newest`.
pub(crate) fn check_version(version: u64, newest: u64, what: &str) -> Result<()> {
    if version > newest {
        bail!(
            Config,
            "is a {what} of version {version}, but this quadrat reads up to {newest}; upgrade \
             quadrat"
        );
    }
    if version == 0 {
        bail!(Config, "is a {what} of version 0, which does not exist; versions start at 1");
    }
    Ok(())
}

/// The `version` of a JSON object.
pub(crate) fn version(json: &[u8]) -> serde_json::Result<u64> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    serde_json::from_slice::<Versioned>(json).map(|stored| stored.version)
}

/// Parses a JSON object that has a `version`, which is checked before anything else.
pub(crate) fn from_json<T: DeserializeOwned>(json: &[u8], newest: u64, what: &str) -> Result<T> {
    let damaged = |cause: serde_json::Error| {
        error!(Config, "is not a whole {what} ({})", explain(&cause.to_string()))
    };
    check_version(version(json).map_err(damaged)?, newest, what)?;
    serde_json::from_slice(json).map_err(damaged)
}

/// The settings that are not the defaults, by their keys in a config.
pub(crate) fn changed<T: Default + serde::Serialize>(settings: &T) -> Map<String, Value> {
    let [own, usual] = [settings, &T::default()]
        .map(|settings| serde_json::to_value(settings).unwrap_or_default());
    let own = own.as_object().cloned().into_iter().flatten();
    own.filter(|(key, value)| usual.get(key) != Some(value)).collect()
}

/// The same as text, for a fingerprint that outlasts the adding of more.
pub(crate) fn changed_settings<T: Default + serde::Serialize>(settings: &T) -> String {
    changed(settings).iter().map(|(key, value)| format!("{key}={value};")).collect()
}
