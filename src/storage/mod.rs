//! Bytes at an offset, from a file or an object store, through the capped handle cache.

mod address;
pub(crate) mod archive;
mod endpoint;
mod extensions;
mod folder;
mod gdal;
mod handles;
#[cfg_attr(not(feature = "remote"), allow(dead_code))]
mod hosts;
#[cfg(feature = "remote")]
mod link;
mod list;
mod local;
#[cfg_attr(not(feature = "remote"), allow(dead_code))]
mod object;
mod options;
mod query;
#[cfg_attr(not(feature = "remote"), path = "no_remote.rs")]
mod remote;
mod ring;
mod secret;
#[cfg(test)]
pub(crate) mod tests;
mod url_text;

use std::any::Any;
use std::ffi::OsStr;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

pub(crate) use address::{Address, FileVersion};
use extensions::Extensions;
pub(crate) use folder::Folder;
use handles::{Checkout, Handles};
#[cfg(feature = "zarr")]
pub(crate) use list::files_below;
pub(crate) use list::{Containers, Found, NamePattern, find};
pub(crate) use options::HEAD_BYTES;
#[cfg(any(feature = "remote", feature = "zarr"))]
pub(crate) use options::TRUST;
pub use options::{Remote, Service};
pub(crate) use query::DistinctUrls;
use remote::Fetcher;
#[cfg(feature = "remote")]
pub(crate) use remote::{Document, DocumentRequest, Documents};
use ring::Rings;
pub use secret::WithSecrets;
pub(crate) use secret::{Secret, debug_redacted, hide_queries, shown};

use crate::error::{ErrorKind, Result};
use crate::runtime::{PerProcess, lock};

/// The open files of one budget.
pub(crate) struct Storage {
    handles: Handles,
    rings: Rings,
    extensions: Extensions,
    fetcher: PerProcess<Mutex<Option<Arc<Fetcher>>>>,
    bytes_read: Arc<AtomicU64>,
}

/// Bytes that are on their way. Reads find them for as long as it lives.
pub(crate) type Prefetch = Option<remote::HeldRanges>;

impl Storage {
    /// Keeps at most `max_open` handles, and idle ones only while they weigh `max_weight` bytes.
    pub(crate) fn new(max_open: usize, max_weight: usize) -> Self {
        let rings = Rings::new(max_open);
        Self {
            handles: Handles::new(max_open - rings.most, max_weight),
            rings,
            extensions: Extensions::default(),
            fetcher: PerProcess::new(),
            bytes_read: Arc::default(),
        }
    }

    /// Opens a file for this thread. Given a version, it fails if the file has changed since.
    pub(crate) fn open(
        &self,
        address: &Address,
        version: Option<&FileVersion>,
    ) -> Result<File<'_>> {
        let backend = match address {
            Address::Local(path) => Backend::Local(
                self.checkout(address, version, 0, || local::File::open(path, version))?,
            ),
            Address::Remote(object) => {
                Backend::Remote(remote::File::open(self.fetcher()?, object, version)?)
            }
            Address::Supplied(_) => return Err(address.no_file()),
        };
        Ok(File { storage: self, backend })
    }

    /// Tells which other files may lie beside a local one. Once many files of a folder have been
    /// asked about, its extensions are listed, and are taken not to change.
    pub(crate) fn may_exist_beside(&self, file: &Path) -> impl Fn(&str) -> bool + use<> {
        let listed = self.extensions.beside(file);
        move |ending| {
            let extension = ending.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
            listed.as_ref().is_none_or(|listed| listed.contains(OsStr::new(&extension)))
        }
    }

    fn fetcher(&self) -> Result<Arc<Fetcher>> {
        let mut slot = lock(self.fetcher.get(Mutex::default));
        let Handles { table_bytes, max_weight, .. } = &self.handles;
        let start = || Fetcher::new(self.bytes_read.clone(), table_bytes.clone(), max_weight / 2);
        let fetcher = slot.take().map_or_else(start, Ok)?;
        Ok(slot.insert(fetcher).clone())
    }

    /// A handle of any kind on a file, such as GDAL's, that holds about `weight` bytes. Without a
    /// version it is not kept for reuse.
    pub(crate) fn checkout<T: Any + Send>(
        &self,
        address: &Address,
        version: Option<&FileVersion>,
        weight: usize,
        open: impl FnOnce() -> Result<T>,
    ) -> Result<Checkout<'_, T>> {
        let key = version.map(|version| (address.clone(), version.clone()));
        self.handles.checkout(key, weight, open)
    }

    /// Starts fetching ranges of a remote file, without waiting. The caller must have leased room
    /// for them. Failures surface when they are read.
    pub(crate) fn prefetch(
        &self,
        address: &Address,
        version: Option<&FileVersion>,
        ranges: &[Range<u64>],
    ) -> Prefetch {
        let Address::Remote(object) = address else { return None };
        self.fetcher().ok().map(|fetcher| fetcher.prefetch(object, version, ranges))
    }

    /// Closes every idle handle, and the connections if nothing uses them.
    pub(crate) fn close_idle(&self) {
        self.handles.close_idle();
        self.rings.close_idle();
        let slot = self.fetcher.get(Mutex::default);
        let unused = lock(slot).take_if(|fetcher| Arc::strong_count(fetcher) == 1);
        drop(unused);
    }

    /// Counts bytes that a library read on our behalf.
    pub(crate) fn count(&self, bytes: usize) {
        self.bytes_read.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }
}

pub(crate) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// An open file. Every read is whole, or an error that names the file.
pub(crate) struct File<'a> {
    storage: &'a Storage,
    backend: Backend<'a>,
}

enum Backend<'a> {
    Local(Checkout<'a, local::File>),
    Remote(remote::File),
}

impl File<'_> {
    pub(crate) fn version(&self) -> &FileVersion {
        match &self.backend {
            Backend::Local(file) => &file.version,
            Backend::Remote(file) => &file.version,
        }
    }

    /// When a remote file was last changed, in nanoseconds since 1970. This is known only if it
    /// was opened without a version, and the server said so then.
    pub(crate) fn modified(&self) -> Option<i64> {
        match &self.backend {
            Backend::Local(_) => None,
            Backend::Remote(file) => file.modified,
        }
    }

    /// Reads pixel data.
    pub(crate) fn read(&mut self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.read_rows(&[offset], out)
    }

    /// Reads equally long rows of pixel data from `offsets`, one after the other into `out`.
    pub(crate) fn read_rows(&mut self, offsets: &[u64], out: &mut [u8]) -> Result<()> {
        match &self.backend {
            Backend::Local(file) => {
                self.storage.count(out.len());
                file.read_rows(&self.storage.rings, offsets, out)
            }
            Backend::Remote(file) => file.read_rows(offsets, out),
        }
    }

    /// Reads a header or a table: a few bytes that will be wanted again.
    pub(crate) fn read_table(&mut self, offset: u64, out: &mut [u8]) -> Result<()> {
        match &self.backend {
            Backend::Local(file) => file.read(offset, out),
            Backend::Remote(file) => file.read_table(offset, out),
        }
    }

    /// Fails if what was read may not be of the file that was opened. Call it after reading.
    pub(crate) fn verify(&self) -> Result<()> {
        match &self.backend {
            Backend::Local(file) => file.verify(),
            // Every response names its version, so every read has checked it.
            Backend::Remote(_) => Ok(()),
        }
    }
}
