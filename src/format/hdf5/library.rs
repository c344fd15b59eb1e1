//! The calls into the HDF5 library that deal with an array's storage.
//!
//! GDAL may use the same library, and a `fork` must not find its lock held. So every call goes
//! through the same guard as GDAL's.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};

use hdf5_metno::{Dataset, Dataspace, File, h5check};
use hdf5_metno_sys::h5d::{H5Dget_chunk_info_by_coord, H5Dread, H5Dread_chunk1};
use hdf5_metno_sys::h5p::{
    H5P_DEFAULT, H5Pget_fill_value, H5Pget_filter2, H5Pget_nfilters, H5Pget_virtual_count,
    H5Pget_virtual_filename,
};
use hdf5_metno_sys::h5s::{H5S_seloper_t, H5Sselect_hyperslab};
use serde::{Deserialize, Serialize};

use super::array::Hdf5Array;
use super::types::NumberType;
use crate::error::{Error, Result, error};
use crate::format::array::{Dims, Tiling};
use crate::format::{Raster, Request};
use crate::runtime::with_gdal;
use crate::storage::{Address, FileVersion};

/// What an open file holds: mostly its cache of metadata, which is kept at this size.
pub(super) const HANDLE_BYTES: usize = 2 << 20;
/// Entries take several times their stored size in memory.
const METADATA_CACHE_BYTES: usize = 128 << 10;

// The bindings lack it.
unsafe extern "C" {
    fn H5Dget_chunk_storage_size(
        dataset: hdf5_metno_sys::h5i::hid_t,
        start: *const u64,
        len: *mut u64,
    ) -> std::ffi::c_int;
}

type Outcome<T> = hdf5_metno::Result<T>;

/// A chunk's offset and length, and a bit for each filter that was left out. Without a length it
/// was never written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct ChunkRange(pub u64, pub u32, pub u32);

pub(super) fn locked<T>(work: impl FnOnce() -> T) -> T {
    with_gdal(|| hdf5_metno::sync::sync(work))
}

/// Keeps the library from printing the harmless errors that netCDF causes in it. GDAL does so only
/// for the first thread that calls it.
pub(crate) fn silence() {
    thread_local!(static SILENCED: () = locked(|| ()));
    SILENCED.with(|()| ());
}

#[cfg(feature = "cli")]
pub(crate) fn library_version() -> String {
    let (major, minor, release) = locked(hdf5_metno::library_version);
    format!("{major}.{minor}.{release}")
}

pub(super) fn failed(name: &Address, cause: impl std::fmt::Display) -> Error {
    error!(
        Read,
        "{name}: cannot be read as HDF5 ({cause}); check that it is whole, and not being written"
    )
}

/// Opens a file without a cache of chunks, and with a small one of metadata.
pub(super) fn open(address: &Address) -> Outcome<File> {
    let cache = hdf5_metno::file::MetadataCacheConfig {
        set_initial_size: true,
        initial_size: METADATA_CACHE_BYTES,
        min_size: METADATA_CACHE_BYTES,
        max_size: METADATA_CACHE_BYTES,
        ..Default::default()
    };
    let path = address.path().ok_or("it is not a local file")?;
    File::with_options()
        .with_fapl(|access| access.chunk_cache(1, 0, 1.0).mdc_config(&cache))
        .open(path)
}

/// An open array, which keeps its file open.
pub(super) struct OpenArray(ManuallyDrop<Dataset>);

impl Drop for OpenArray {
    fn drop(&mut self) {
        // SAFETY: the dataset is not used again.
        locked(|| unsafe { ManuallyDrop::drop(&mut self.0) });
    }
}

/// Runs `work` on the array of a raster, which stays open among the handles.
pub(super) fn with_array<T>(
    indexed: &Hdf5Array,
    request: Request<'_>,
    work: impl FnOnce(&OpenArray) -> Outcome<T>,
) -> Result<T> {
    let Request { raster, storage, .. } = request;
    let open = || verified(indexed, raster, || OpenArray::open(indexed, raster));
    let array = storage.checkout(&raster.address, Some(&raster.version), HANDLE_BYTES, open)?;
    verified(indexed, raster, || work(&array))
}

/// The same, but the array is closed again.
pub(super) fn once<T>(
    indexed: &Hdf5Array,
    raster: &Raster,
    work: impl FnOnce(&OpenArray) -> Outcome<T>,
) -> Result<T> {
    verified(indexed, raster, || work(&OpenArray::open(indexed, raster)?))
}

fn verified<T>(
    indexed: &Hdf5Array,
    raster: &Raster,
    work: impl FnOnce() -> Outcome<T>,
) -> Result<T> {
    let result = locked(|| work().map_err(|cause| failed(&raster.address, cause)));
    if let Some(path) = indexed.file(raster).path() {
        raster.version.expect(&FileVersion::of_path(path)?, &raster.address)?;
    }
    result
}

/// Its methods are called inside `locked`.
impl OpenArray {
    pub(super) fn new(dataset: Dataset) -> Self {
        Self(ManuallyDrop::new(dataset))
    }

    fn open(indexed: &Hdf5Array, raster: &Raster) -> Outcome<Self> {
        let array = Self::new(open(&indexed.file(raster))?.dataset(&indexed.path)?);
        // The calls below rely on this for the sizes of their buffers.
        let tiling = &indexed.tiling;
        let kind = NumberType::of(&array.0.dtype()?)?;
        let is_same = array.0.ndim() == tiling.shape.len()
            && kind.is_some_and(|kind| kind.memory.size() == tiling.numbers.size(tiling.data_type));
        if is_same { Ok(array) } else { Err("it has changed since it was indexed".into()) }
    }

    pub(super) fn dataset(&self) -> &Dataset {
        &self.0
    }

    /// Some versions leave a user block out of chunks' addresses, or mix up the axes of an array
    /// that grows along another than its first.
    pub(super) fn has_true_addresses(&self) -> Outcome<bool> {
        let grows = self.0.space()?.maxdims().iter().skip(1).any(Option::is_none);
        Ok(self.0.file()?.userblock() == 0 && !grows)
    }

    pub(super) fn place(&self, tiling: &Tiling, chunk: &[u64]) -> Outcome<ChunkRange> {
        let start = start(tiling, chunk);
        let mut skipped = 0;
        let mut offset = 0;
        let mut len = 0;
        // SAFETY: `start` has a number for each axis, and the rest is valid for writing.
        h5check(unsafe {
            H5Dget_chunk_info_by_coord(
                self.0.id(),
                start.as_ptr(),
                &raw mut skipped,
                &raw mut offset,
                &raw mut len,
            )
        })?;
        Ok(ChunkRange(offset, len.try_into().unwrap_or(u32::MAX), skipped))
    }

    /// Puts the stored bytes of a chunk at the start of `out`.
    pub(super) fn fetch(
        &self,
        tiling: &Tiling,
        chunk: &[u64],
        out: &mut [u8],
    ) -> Outcome<ChunkRange> {
        let id = self.0.id();
        let start = start(tiling, chunk);
        let mut len = 0;
        let mut skipped = 0;
        // SAFETY: `start` has a number for each axis, and `len` is valid for writing.
        let sized = h5check(unsafe { H5Dget_chunk_storage_size(id, start.as_ptr(), &raw mut len) });
        match sized {
            // Some versions take a chunk that was never written for an error.
            Err(cause) if !cause.to_string().contains("not allocated") => return Err(cause),
            _ if len == 0 => return Ok(ChunkRange(0, 0, 0)),
            _ if len > out.len().min(u32::MAX as usize) as u64 => {
                return Err(format!("a chunk claims {len} bytes").into());
            }
            _ => {}
        }
        // SAFETY: as above, and `out` has room for the chunk.
        h5check(unsafe {
            H5Dread_chunk1(
                id,
                H5P_DEFAULT,
                start.as_ptr(),
                &raw mut skipped,
                out.as_mut_ptr().cast(),
            )
        })?;
        Ok(ChunkRange(0, len as u32, skipped))
    }

    /// Has the library decode a chunk's numbers into `out`.
    pub(super) fn read(&self, tiling: &Tiling, chunk: &[u64], out: &mut [u8]) -> Outcome<()> {
        let kind = NumberType::of(&self.0.dtype()?)?.ok_or("it holds no numbers")?;
        assert_eq!(out.len(), tiling.chunk_bytes());
        let start = start(tiling, chunk);
        let origin = [0; 5];
        let count: Dims = (0..start.len())
            .map(|dim| tiling.chunk[dim].min(tiling.shape[dim] - start[dim]))
            .collect();
        let sides: Vec<usize> = tiling.chunk.iter().map(|&side| side as usize).collect();
        let (in_file, in_memory) = (self.0.space()?, Dataspace::try_new(sides)?);
        // Without a fill value, the library leaves what was never written as it is.
        out.fill(0);
        // SAFETY: the lists have a number for each axis, and `out` holds all of `in_memory`.
        unsafe {
            for (space, start) in [(&in_file, &start[..]), (&in_memory, &origin[..])] {
                let set = H5S_seloper_t::H5S_SELECT_SET;
                h5check(H5Sselect_hyperslab(
                    space.id(),
                    set,
                    start.as_ptr(),
                    null(),
                    count.as_ptr(),
                    null(),
                ))?;
            }
            let out = out.as_mut_ptr().cast();
            h5check(H5Dread(
                self.0.id(),
                kind.memory.id(),
                in_memory.id(),
                in_file.id(),
                H5P_DEFAULT,
                out,
            ))?;
        }
        Ok(())
    }

    /// The number that stands for what was never written, in native byte order.
    pub(super) fn fill(&self, kind: &NumberType) -> Outcome<[u64; 2]> {
        let settings = self.0.dcpl()?;
        let mut words = [0u64; 2];
        if settings.fill_value_defined() == hdf5_metno::dataset::FillValue::UserDefined {
            // SAFETY: no number has more than 16 bytes.
            h5check(unsafe {
                H5Pget_fill_value(settings.id(), kind.memory.id(), words.as_mut_ptr().cast())
            })?;
            kind.numbers.to_native(kind.data_type, bytemuck::bytes_of_mut(&mut words));
        }
        Ok(words)
    }

    /// The files on which a virtual array draws.
    pub(super) fn sources(&self) -> Outcome<Vec<String>> {
        let settings = self.0.dcpl()?;
        let mut count = 0;
        let mut name = [0u8; 4096];
        // SAFETY: `count` is valid for writing, and `name` has the room that is claimed.
        unsafe {
            h5check(H5Pget_virtual_count(settings.id(), &raw mut count))?;
            let source = |number| {
                let len = h5check(H5Pget_virtual_filename(
                    settings.id(),
                    number,
                    name.as_mut_ptr().cast(),
                    name.len(),
                ))?;
                Ok(String::from_utf8_lossy(&name[..name.len().min(len as usize)]).into_owned())
            };
            (0..count).map(source).collect()
        }
    }

    /// The number of each filter, in the order in which they were applied, and its name.
    pub(super) fn filters(&self) -> Outcome<Vec<(i32, String)>> {
        let settings = self.0.dcpl()?;
        // SAFETY: `name` has the room that is claimed, and the other outputs are optional.
        unsafe {
            let filter = |number| {
                let mut name = [0u8; 64];
                let mut values = 0;
                let room = name.len() - 1;
                let to = name.as_mut_ptr().cast();
                let id = h5check(H5Pget_filter2(
                    settings.id(),
                    number as u32,
                    null_mut(),
                    &raw mut values,
                    null_mut(),
                    room,
                    to,
                    null_mut(),
                ))?;
                let word =
                    name.split(|byte| !byte.is_ascii_alphanumeric()).next().unwrap_or_default();
                Ok((id, String::from_utf8_lossy(word).to_lowercase()))
            };
            (0..h5check(H5Pget_nfilters(settings.id()))?).map(filter).collect()
        }
    }
}

/// The first value of a chunk.
fn start(tiling: &Tiling, chunk: &[u64]) -> Dims {
    chunk.iter().zip(&tiling.chunk).map(|(number, side)| number * side).collect()
}
