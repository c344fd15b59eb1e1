//! Lets GDAL read a file, local or remote.

use std::path::Path;

use super::endpoint::gdal_settings;
use super::object::Scheme;
use super::options::variable;
use super::remote::gdal_name;
use super::{Address, FileVersion, Storage};
use crate::error::Result;
use crate::runtime::{GdalSettings, with_gdal};

impl Storage {
    /// Runs `work` with a name under which GDAL can read `address` and the files beside it. Given
    /// a version, reads of a remote file fail if it has changed since.
    pub(crate) fn with_gdal<T>(
        &self,
        address: &Address,
        version: Option<&FileVersion>,
        work: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let mut settings = match address {
            Address::Remote(object) if object.remote.instance_credentials => Vec::new(),
            _ => unsigned_unless_keyed(),
        };
        settings.extend(gdal_settings(match address {
            Address::Remote(object) if object.scheme == Scheme::S3 => {
                object.remote.endpoint.as_deref()
            }
            _ => None,
        }));
        // Otherwise two handles on a VRT share its sources, across threads.
        settings.push(("VRT_SHARED_SOURCE".into(), "0".into()));
        with_gdal(|| {
            let _settings = GdalSettings::apply(settings);
            match address {
                Address::Local(path) => work(path),
                Address::Remote(object) => {
                    self.fetcher()?.serve_gdal(object, version, || work(gdal_name(object).as_ref()))
                }
                Address::Supplied(_) => Err(address.no_file()),
            }
        })
    }
}

/// A VRT may name buckets, which GDAL then reads by itself. Left without keys, it would ask the
/// machine's metadata service for some.
fn unsigned_unless_keyed() -> Vec<(String, String)> {
    const STORES: [&[&str]; 3] = [
        &["AWS_NO_SIGN_REQUEST", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"],
        &["GS_NO_SIGN_REQUEST", "GS_SECRET_ACCESS_KEY", "GOOGLE_APPLICATION_CREDENTIALS"],
        &[
            "AZURE_NO_SIGN_REQUEST",
            "AZURE_STORAGE_ACCESS_KEY",
            "AZURE_STORAGE_CONNECTION_STRING",
            "AZURE_STORAGE_SAS_TOKEN",
        ],
    ];
    let undecided = STORES.iter().filter(|variables| variable(variables).is_none());
    undecided.map(|variables| (variables[0].into(), "YES".into())).collect()
}
