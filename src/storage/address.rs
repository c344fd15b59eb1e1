//! Where a file is, and which version of it was seen.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Remote;
use super::object::{Object, split_scheme};
use super::url_text::decode;
use crate::error::{Error, Result, bail, error};

/// A file, a folder or a source of pixels. It shows without any key or signature.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Address {
    Local(Arc<Path>),
    Remote(Arc<Object>),
    /// The name of a source of pixels that the user's code supplies.
    Supplied(Arc<str>),
}

/// A file or folder in a listing.
#[derive(Clone)]
pub(crate) struct ListEntry {
    pub address: Address,
    pub version: Option<FileVersion>,
    pub is_folder: bool,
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
            _ => None,
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self, Self::Remote(_))
    }

    pub(crate) fn is_supplied(&self) -> bool {
        matches!(self, Self::Supplied(_))
    }

    /// What lies at `relative` inside this folder.
    pub(crate) fn join(&self, relative: &str) -> Self {
        match self {
            Self::Local(path) => Self::local(path.join(relative)),
            Self::Remote(object) => object.join(relative).into(),
            Self::Supplied(name) => Self::Supplied(format!("{name}/{relative}").into()),
        }
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        match self {
            Self::Local(path) => path.parent().map(Self::local),
            Self::Remote(object) => object.parent().map(Self::from),
            Self::Supplied(_) => None,
        }
    }

    /// The last part of the path.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Local(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
            Self::Remote(object) => object.name(),
            Self::Supplied(name) => name.to_string(),
        }
    }

    /// Whether its name ends in one of `extensions`, which are in lower case and parted by spaces.
    pub(crate) fn has_extension(&self, extensions: &str) -> bool {
        let name = self.name();
        let has =
            |known: &str| match name.as_bytes().split_at(name.len().saturating_sub(known.len())) {
                ([.., b'.'], ending) => ending.eq_ignore_ascii_case(known.as_bytes()),
                _ => false,
            };
        !self.is_supplied() && extensions.split_ascii_whitespace().any(has)
    }

    pub(super) fn no_file(&self) -> Error {
        error!(Config, "{self}: is a source of pixels, not a file; give it to an image or a mask")
    }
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
            Self::Supplied(name) => name.fmt(f),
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
