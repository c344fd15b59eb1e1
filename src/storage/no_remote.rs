//! Stands in for `remote` in a build without that feature. No remote address can be made there,
//! so none of this is reached.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::address::{FileVersion, ListEntry};
use super::object::Object;
use crate::error::{Result, bail};

pub(super) enum Fetcher {}

pub(crate) enum HeldRanges {}

pub(super) struct File {
    pub version: FileVersion,
    pub modified: Option<i64>,
}

#[derive(Default)]
pub(super) struct Lister(());

#[derive(Default)]
pub(super) struct Uploads(());

fn unavailable<T>() -> Result<T> {
    bail!(Config, "reading a URL needs the cargo feature `remote`")
}

pub(super) fn gdal_name(object: &Object) -> String {
    object.to_string()
}

impl Fetcher {
    pub(super) fn new(_: Arc<AtomicU64>, _: Arc<AtomicU64>, _: usize) -> Result<Arc<Self>> {
        unavailable()
    }

    pub(super) fn prefetch(
        &self,
        _: &Object,
        _: Option<&FileVersion>,
        _: &[Range<u64>],
    ) -> HeldRanges {
        match *self {}
    }

    pub(super) fn serve_gdal<T>(
        &self,
        _: &Object,
        _: Option<&FileVersion>,
        _: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match *self {}
    }
}

impl File {
    pub(super) fn open(_: Arc<Fetcher>, _: &Object, _: Option<&FileVersion>) -> Result<Self> {
        unavailable()
    }

    pub(super) fn read_rows(&self, _: &[u64], _: &mut [u8]) -> Result<()> {
        unavailable()
    }

    pub(super) fn read_table(&self, _: u64, _: &mut [u8]) -> Result<()> {
        unavailable()
    }
}

impl Lister {
    pub(super) fn read(&mut self, _: Vec<Arc<Object>>, _: &str) -> Result<Vec<Vec<ListEntry>>> {
        unavailable()
    }
}

impl Uploads {
    pub(super) fn put(&mut self, _: Arc<Object>, _: Vec<u8>, _: bool) -> Result<()> {
        unavailable()
    }

    pub(super) fn get(&mut self, _: Vec<Arc<Object>>) -> Result<Vec<Option<Vec<u8>>>> {
        unavailable()
    }
}
