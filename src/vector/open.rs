//! Lets GDAL open a file of features, also in a ZIP archive, and read its bytes.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::CString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gdal::{Dataset, DatasetOptions, GdalOpenFlags};

use crate::error::{Result, error};
use crate::runtime::gdal_message;
use crate::storage::{Address, FileVersion, Storage};

/// The files that are taken for vectors without a look inside.
pub(crate) const VECTOR_EXTENSIONS: &str =
    "geojson geojsonl geojsons topojson shp shz fgb kml kmz gml gpx mif dxf parquet csv json";
/// Those that may hold vectors, rasters or both.
pub(crate) const SHARED_EXTENSIONS: &str = "gpkg sqlite gdb tab zip mbtiles";

/// Runs `work` with GDAL's name for the file, and names the file in its errors.
pub(super) fn with_path<T>(address: &Address, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    address.path().map(FileVersion::of_path).transpose()?;
    Storage::new(0, 0).with_gdal(address, None, |path| work(path).map_err(|it| it.at(address)))
}

pub(super) fn dataset(path: &Path, options: &[&str]) -> Result<Dataset> {
    let open_flags = GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR;
    let options = DatasetOptions { open_flags, open_options: Some(options), ..Default::default() };
    Dataset::open_ex(path, options).map_err(|cause| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let cause = gdal_message(cause).replace(&*path.to_string_lossy(), &name);
        error!(Read, "cannot be read as vectors ({cause}); check it with ogrinfo")
    })
}

/// GDAL's names for the vector files in an archive, at any depth.
pub(super) fn zipped(archive: &Path) -> Vec<PathBuf> {
    let root = PathBuf::from(format!("/vsizip/{{{}}}", archive.display()));
    let mut found = BTreeSet::new();
    for member in gdal::vsi::read_dir(&root, true).unwrap_or_default() {
        let has = |path: &Path, extensions| Address::local(path).has_extension(extensions);
        // macOS adds a hidden twin of each file.
        let is_hidden = member.iter().any(|part| part.as_bytes().starts_with(b"."));
        let is_data = (has(&member, VECTOR_EXTENSIONS) || has(&member, "gpkg sqlite tab"))
            && !has(&member, "csv json");
        let database = member.ancestors().find(|folder| has(folder, "gdb"));
        let data = database.or(is_data.then_some(&*member)).filter(|_| !is_hidden);
        found.extend(data.map(|data| root.join(data.components().collect::<PathBuf>())));
    }
    found.into_iter().collect()
}

/// A file's bytes, wherever it is. It must stay inside [`with_path`].
pub(super) struct Bytes(*mut gdal_sys::VSILFILE);

impl Bytes {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
        // SAFETY: both texts end in NUL.
        let file = unsafe { gdal_sys::VSIFOpenL(name.as_ptr(), c"rb".as_ptr()) };
        match file.is_null() {
            true => Err(error!(Read, "cannot be opened; check the path and its permissions")),
            false => Ok(Self(file)),
        }
    }
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the file is open, and the buffer has room for as many bytes.
        Ok(unsafe { gdal_sys::VSIFReadL(buffer.as_mut_ptr().cast(), 1, buffer.len(), self.0) })
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: the file is open, and is not used again.
        unsafe { gdal_sys::VSIFCloseL(self.0) };
    }
}
