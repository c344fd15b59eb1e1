//! The calls into the HDF5 library that deal with an array's storage.
//!
//! GDAL may use the same library, and a `fork` must not find its lock held. So every call goes
//! through the same guard as GDAL's.
#![allow(unsafe_code)]

use std::ptr::{null, null_mut};

use hdf5_metno::dataset::Layout;
use hdf5_metno::plist::FileAccess;
use hdf5_metno::{Dataset, Dataspace, File, from_id, h5check};
use hdf5_metno_sys::h5d::{H5Dread, H5Dread_chunk1};
use hdf5_metno_sys::h5f::{H5F_ACC_RDONLY, H5Fopen};
use hdf5_metno_sys::h5p::{
    H5P_DEFAULT, H5Pget_fill_value, H5Pget_filter2, H5Pget_nfilters, H5Pget_virtual_count,
    H5Pget_virtual_dsetname, H5Pget_virtual_filename, H5Pget_virtual_srcspace,
    H5Pget_virtual_vspace,
};
use hdf5_metno_sys::h5s::{
    H5S_seloper_t, H5Sget_select_bounds, H5Sget_select_npoints, H5Sselect_hyperslab,
};
use serde::{Deserialize, Serialize};

use super::driver;
use super::types::NumberType;
use crate::error::{Error, Result, error};
use crate::format::array::{Dims, Tiling};
use crate::format::codec::max_stored;
use crate::format::container::{InnerArray, named};
use crate::format::{Raster, Request};
use crate::runtime::with_gdal;
use crate::storage::{self, Address, FileVersion, Storage};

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

/// An error of the library's or of ours.
pub(super) type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// A chunk's offset and length, and a bit for each filter that was left out. Without a length it
/// was never written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct ChunkRange(pub u64, pub u32, pub u32);

fn locked<T>(work: impl FnOnce() -> T) -> T {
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

/// Runs `work`, which calls the library on a file. If that is remote, `remote` serves it.
pub(super) fn call<T>(
    remote: Option<&mut storage::File<'_>>,
    work: impl FnOnce() -> Outcome<T>,
) -> Result<T> {
    let explained = |failure: Box<dyn std::error::Error>| match failure.downcast::<Error>() {
        Ok(ours) => *ours,
        Err(cause) => error!(
            Read,
            "cannot be read as HDF5 ({cause}); check that it is whole, and not being written"
        ),
    };
    let work = || locked(|| work().map_err(explained));
    match remote {
        Some(file) => driver::serve(file, work)?,
        None => work(),
    }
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
    let access = FileAccess::build().chunk_cache(1, 0, 1.0).mdc_config(&cache).finish()?;
    driver::select(&access)?;
    let name = match address.path() {
        Some(path) => std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?,
        None => driver::REMOTE_NAME.into(),
    };
    // SAFETY: the name is a C string, and the new identifier gets one owner.
    Ok(unsafe { from_id(h5check(H5Fopen(name.as_ptr(), H5F_ACC_RDONLY, access.id()))?) }?)
}

/// Something of the library's, which is closed inside the lock.
pub(super) struct Handle<T>(pub Option<T>);

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        if let Some(open) = self.0.take() {
            locked(|| drop(open));
        }
    }
}

/// Runs `work` on the array of a raster, which stays open among the handles.
pub(super) fn with_array<T>(
    indexed: &InnerArray,
    request: Request<'_>,
    work: impl FnOnce(&OpenArray) -> Outcome<T>,
) -> Result<T> {
    let Request { raster, storage, .. } = request;
    let closed = || Ok(Handle::<OpenArray>(None));
    let mut kept =
        storage.checkout(&raster.address, Some(&raster.version), HANDLE_BYTES, closed)?;
    let result = verified(indexed, storage, raster, || {
        let array = kept.0.take().map_or_else(|| OpenArray::reopen(indexed, raster), Ok)?;
        work(kept.0.insert(array))
    });
    if result.is_err() {
        // After a failed read, the library may hold a part of a header and take it for the whole.
        *kept = Handle(None);
    }
    result
}

/// The same, but the array is closed again.
pub(super) fn once<T>(
    indexed: &InnerArray,
    storage: &Storage,
    raster: &Raster,
    work: impl FnOnce(&OpenArray) -> Outcome<T>,
) -> Result<T> {
    verified(indexed, storage, raster, || work(&OpenArray::reopen(indexed, raster)?))
}

fn verified<T>(
    indexed: &InnerArray,
    storage: &Storage,
    raster: &Raster,
    work: impl FnOnce() -> Outcome<T>,
) -> Result<T> {
    let (address, version) = (indexed.file(raster), raster.file_version());
    let result = match address.path() {
        Some(path) => {
            let result = call(None, work);
            version.expect(&FileVersion::of_path(path)?, &raster.address).and(result)
        }
        None => call(Some(&mut storage.open(&address, Some(&version))?), work),
    };
    result.map_err(|error| named(error, &raster.address))
}

/// What a virtual array takes from another.
pub(super) struct VirtualSource {
    /// A dot for its own.
    pub file: String,
    pub array: String,
    /// How far it reaches along each axis, if that is known, and how many values it takes.
    pub end: Vec<u64>,
    pub count: u64,
}

/// An open array, which keeps its file open. It is used inside `call`.
pub(super) struct OpenArray(Dataset);

impl OpenArray {
    /// The array at `path` in `file`, which is at `address`.
    pub(super) fn open(file: &File, address: &Address, path: &str) -> Outcome<Self> {
        let array = Self(file.dataset(path)?);
        // The library would take these from local files, or fill in for them.
        if address.is_remote() {
            let settings = array.0.dcpl()?;
            let is_virtual = settings.layout() == Layout::Virtual;
            if !settings.get_external()?.is_empty()
                || (is_virtual && array.sources()?.iter().any(|source| source.file != "."))
            {
                let advice = "which is followed only in a local file; download them";
                return Err(error!(Data, "`{path}` draws on other files, {advice}").into());
            }
        }
        Ok(array)
    }

    fn reopen(indexed: &InnerArray, raster: &Raster) -> Outcome<Self> {
        let address = indexed.file(raster);
        let array = Self::open(&open(&address)?, &address, &indexed.path)?;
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

    /// Where the chunk is that starts at `start`, which has a number for each axis. Decoded, it
    /// takes `bytes`.
    pub(super) fn place(&self, start: &[u64], bytes: usize) -> Outcome<ChunkRange> {
        let id = self.0.id();
        let mut len = 0;
        let mut skipped = 0;
        // SAFETY: `start` has a number for each axis, and `len` is valid for writing.
        let sized = h5check(unsafe { H5Dget_chunk_storage_size(id, start.as_ptr(), &raw mut len) });
        match sized {
            // Some versions take a chunk that was never written for an error.
            Err(cause) if !cause.to_string().contains("not allocated") => return Err(cause.into()),
            _ if len == 0 => return Ok(ChunkRange(0, 0, 0)),
            _ if len > max_stored(bytes).min(u32::MAX as usize) as u64 => {
                return Err(format!("a chunk claims {len} bytes").into());
            }
            _ => {}
        }
        // The driver leaves it untouched, so it takes no memory.
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(len as usize)?;
        let buffer = room.as_mut_ptr();
        // SAFETY: as above, and the buffer has room for the chunk.
        let (status, offset) = driver::probe(buffer, || unsafe {
            H5Dread_chunk1(id, H5P_DEFAULT, start.as_ptr(), &raw mut skipped, buffer.cast())
        });
        h5check(status)?;
        Ok(ChunkRange(offset.ok_or("a chunk has no address")?, len as u32, skipped))
    }

    /// Has the library decode a chunk's numbers into `out`.
    pub(super) fn read(&self, tiling: &Tiling, chunk: &[u64], out: &mut [u8]) -> Outcome<()> {
        let kind = NumberType::of(&self.0.dtype()?)?.ok_or("it holds no numbers")?;
        assert_eq!(out.len(), tiling.chunk_bytes());
        let start = start(&tiling.chunk, chunk);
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

    /// The arrays on which a virtual one draws.
    pub(super) fn sources(&self) -> Outcome<Vec<VirtualSource>> {
        let settings = self.0.dcpl()?;
        let (id, mut count) = (settings.id(), 0);
        // SAFETY: `count` is valid for writing.
        h5check(unsafe { H5Pget_virtual_count(id, &raw mut count) })?;
        let source = |number| {
            let [file, array] = [H5Pget_virtual_filename, H5Pget_virtual_dsetname].map(|get| {
                let mut name = [0u8; 4096];
                // SAFETY: `name` has the room that is claimed.
                let len = h5check(unsafe { get(id, number, name.as_mut_ptr().cast(), name.len()) });
                len.map(|len| String::from_utf8_lossy(&name[..name.len().min(len as usize)]).into())
            });
            // SAFETY: each new identifier gets one owner, and no space has over 32 axes.
            let (end, count) = unsafe {
                let from: Dataspace = from_id(h5check(H5Pget_virtual_srcspace(id, number))?)?;
                let to: Dataspace = from_id(h5check(H5Pget_virtual_vspace(id, number))?)?;
                let (mut first, mut last) = ([0; 32], [0; 32]);
                // A selection without an end takes as much as there is.
                let count = u64::try_from(H5Sget_select_npoints(to.id())).unwrap_or(0);
                let has_bounds = count > 0
                    && H5Sget_select_bounds(from.id(), first.as_mut_ptr(), last.as_mut_ptr()) >= 0;
                let rank = if has_bounds { from.ndim() } else { 0 };
                (last[..rank].iter().map(|last| last.wrapping_add(1)).collect(), count)
            };
            Ok(VirtualSource { file: file?, array: array?, end, count })
        };
        (0..count).map(source).collect()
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
pub(super) fn start(sides: &[u64], chunk: &[u64]) -> Dims {
    chunk.iter().zip(sides).map(|(number, side)| number * side).collect()
}
