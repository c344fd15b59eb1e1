//! An HDF5 file that is open to be described.

use std::cell::RefCell;
use std::ops::Range;

use hdf5_metno::File;

use super::library::{self, Handle, OpenArray, Outcome};
use super::types::NumberType;
use crate::error::Result;
use crate::format::array::Filter;
use crate::storage::{self, Address, Prefetch, Storage};

pub(super) struct Hdf5File<'a> {
    storage: &'a Storage,
    address: Address,
    bytes: RefCell<storage::File<'a>>,
    library: Handle<File>,
}

impl<'a> Hdf5File<'a> {
    /// `bytes` is the file at `address`.
    pub(super) fn open(
        storage: &'a Storage,
        address: &Address,
        mut bytes: storage::File<'a>,
    ) -> Result<Self> {
        let mut open = Handle(None);
        library::call(address.is_remote().then_some(&mut bytes), || {
            open.0 = Some(library::open(address)?);
            Ok(())
        })?;
        Ok(Self { storage, address: address.clone(), bytes: bytes.into(), library: open })
    }

    /// Runs `work` inside the library's lock.
    pub(super) fn call<T>(&self, work: impl FnOnce(&File) -> Outcome<T>) -> Result<T> {
        let bytes = &mut *self.bytes.borrow_mut();
        let file = self.library.0.as_ref().expect("it is open until it is dropped");
        library::call(self.address.is_remote().then_some(bytes), || work(file))
    }

    pub(super) fn array(&self, file: &File, path: &str) -> Outcome<OpenArray> {
        OpenArray::open(file, &self.address, path)
    }

    pub(super) fn prefetch(&self, ranges: &[Range<u64>]) -> Prefetch {
        self.storage.prefetch(&self.address, Some(self.bytes.borrow().version()), ranges)
    }

    pub(super) fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        match self.address.is_remote() {
            true => self.bytes.borrow_mut().read(offset, out),
            false => self.bytes.borrow_mut().read_table(offset, out),
        }
    }
}

/// The filters of an array in `file`, if we can read and decode its bytes without the library.
pub(super) fn own_filters(
    file: &File,
    array: &OpenArray,
    kind: &NumberType,
) -> Outcome<Option<Vec<Filter>>> {
    let filter = |(id, _): (i32, String)| match id {
        1 => Some(Filter::Zlib),
        2 => Filter::shuffle(kind.numbers.size(kind.data_type) as u64),
        3 => Some(Filter::Fletcher32),
        32000 => Some(Filter::Lzf),
        #[cfg(feature = "zarr")]
        32001 => Some(Filter::Blosc),
        32015 => Some(Filter::Zstd),
        _ => None,
    };
    let dataset = array.dataset();
    let filters: Option<Vec<Filter>> = array.filters()?.into_iter().map(filter).collect();
    // With this option, chunks at the edges skip their filters and do not say so.
    let edges_differ = dataset.dcpl()?.chunk_opts().is_some_and(|options| !options.is_empty());
    // A link may lead to another file.
    let is_ours = kind.is_plain && dataset.filename() == file.filename();
    Ok(filters.filter(|filters| is_ours && (filters.is_empty() || !edges_differ)))
}
