//! Where a file is, and which version of it was seen.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Remote;
use super::object::{Object, split_scheme};
use super::options::variable;
use super::remote::gdal_name;
use super::spelling::decode;
use crate::error::{Error, Result, bail};

/// A file or folder. It shows without any key or signature.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Address {
    Local(Arc<Path>),
    Remote(Arc<Object>),
}

/// Tells one version of a file from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileVersion {
    pub len: u64,
    /// The time of the last change in nanoseconds, for a local file.
    pub modified: i64,
    /// The ETag, for a remote one.
    pub tag: Option<Arc<str>>,
}

impl Address {
    pub(crate) fn local(path: impl AsRef<Path>) -> Self {
        Self::Local(path.as_ref().into())
    }

    /// A URL, or a path, which starts from `base` if it is relative.
    pub(crate) fn parse(text: &str, base: &Path, remote: &Arc<Remote>) -> Result<Self> {
        match split_scheme(text) {
            None if text.is_empty() => bail!(Config, "a path is empty; name a file or folder"),
            None => Ok(Self::local(base.join(text))),
            Some((scheme, path)) if scheme.eq_ignore_ascii_case("file") => {
                let path = path.strip_prefix("localhost").unwrap_or(path);
                if !path.starts_with('/') {
                    bail!(Config, "{text}: is not absolute; write it like file:///data/a.tif");
                }
                Ok(Self::local(decode(path)))
            }
            Some(_) => Object::parse(text, remote).map(Self::from),
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(path),
            Self::Remote(_) => None,
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.path().is_none()
    }

    /// What lies at `relative` inside this folder.
    pub(crate) fn join(&self, relative: &str) -> Self {
        match self {
            Self::Local(path) => Self::local(path.join(relative)),
            Self::Remote(object) => object.join(relative).into(),
        }
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        match self {
            Self::Local(path) => path.parent().map(Self::local),
            Self::Remote(object) => object.parent().map(Self::from),
        }
    }

    /// The last part of the path.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Local(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
            Self::Remote(object) => object.name(),
        }
    }

    /// The name under which GDAL opens it, and the settings that it needs to. The name of a remote
    /// file works only inside [`Storage::serve_gdal`](super::Storage::serve_gdal).
    pub(crate) fn for_gdal(&self) -> Result<(PathBuf, Vec<(String, String)>)> {
        Ok(match self {
            Self::Local(path) => (path.to_path_buf(), unsigned_unless_keyed()),
            Self::Remote(object) if object.remote.instance_credentials => {
                (gdal_name(object).into(), Vec::new())
            }
            Self::Remote(object) => (gdal_name(object).into(), unsigned_unless_keyed()),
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

impl From<Object> for Address {
    fn from(object: Object) -> Self {
        Self::Remote(Arc::new(object))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Remote(object) => object.fmt(f),
        }
    }
}

impl FileVersion {
    pub(crate) fn of_path(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(|cause| Error::reading(path.display(), &cause))?;
        Ok(Self::of(&metadata))
    }

    pub(crate) fn of(metadata: &std::fs::Metadata) -> Self {
        let modified =
            metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        Self { len: metadata.len(), modified, tag: None }
    }

    /// Fails unless the file reaches to the end of `count` bytes from `offset`.
    pub(super) fn expect_bytes(
        &self,
        offset: u64,
        count: usize,
        file: impl fmt::Display,
    ) -> Result<()> {
        let len = self.len;
        let end = offset.saturating_add(count as u64);
        if end > len {
            bail!(
                Read,
                "{file}: is truncated: it has {len} bytes, but its data runs to byte {end}; copy \
                 it again"
            );
        }
        Ok(())
    }

    /// Fails unless `now` is the same version.
    pub(crate) fn expect(&self, now: &Self, file: impl fmt::Display) -> Result<()> {
        if self != now {
            // A saved index checks local files itself, but takes a URL on trust.
            let first = if self.tag.is_some() { "delete any saved index, and " } else { "" };
            bail!(Read, "{file}: has changed since it was indexed; {first}open the dataset again");
        }
        Ok(())
    }
}
