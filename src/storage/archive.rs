//! The files inside a local zip or tar archive, which GDAL reads in place. Their paths go on from
//! the archive's, as in `a.zip/b.jp2`.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Address;
use crate::error::{Result, bail, error};
use crate::runtime::with_gdal;

pub(crate) const EXTENSIONS: &str = "zip tar";
const TAR_NAME_BYTES: usize = 100;

/// The archive that `path` is or leads into, and GDAL's name for `path`.
pub(crate) fn locate(path: &Path) -> Option<(&Path, PathBuf)> {
    path.ancestors().find_map(|outer| {
        let extension = outer.extension()?;
        let kind = EXTENSIONS.split(' ').find(|kind| extension.eq_ignore_ascii_case(kind))?;
        let mut name = std::ffi::OsString::from(format!("/vsi{kind}/"));
        name.push(std::path::absolute(path).ok()?);
        outer.is_file().then(|| (outer, name.into()))
    })
}

/// Every file in an archive.
pub(crate) fn members(archive: &Address) -> Result<Vec<Address>> {
    if archive.is_remote() {
        bail!(Config, "{archive}: an archive is read only from a local disk; download it");
    }
    let name = archive.path().and_then(locate).map(|(_, name)| name);
    let inside = name.and_then(|name| with_gdal(|| gdal::vsi::read_dir(name, true)).ok());
    let inside = inside.ok_or_else(|| {
        error!(Read, "{archive}: is empty, or is not a whole archive; copy or download it again")
    })?;
    let names = inside.iter().filter_map(|path| path.to_str()).filter(|it| !it.ends_with('/'));
    // GDAL cuts the long names of a tar in the POSIX format short.
    if archive.has_extension("tar") && names.clone().any(|name| name.len() == TAR_NAME_BYTES) {
        bail!(Read, "{archive}: has names that are too long to be read in place; unpack it");
    }
    Ok(names.map(|name| archive.join(name.trim_start_matches('/'))).collect())
}

/// The bytes of the file that GDAL calls `name`, if it exists. It must have at most `most`.
pub(crate) fn read(name: &Path, most: usize) -> Result<Option<Vec<u8>>> {
    let Ok(name) = CString::new(name.as_os_str().as_bytes()) else { return Ok(None) };
    // SAFETY: the name ends in a zero, and the buffer is copied at its length before it is freed.
    with_gdal(|| unsafe {
        let file = gdal_sys::VSIFOpenL(name.as_ptr(), c"rb".as_ptr());
        if file.is_null() {
            return Ok(None);
        }
        let (mut data, mut len) = (std::ptr::null_mut(), 0);
        let status = gdal_sys::VSIIngestFile(file, name.as_ptr(), &mut data, &mut len, most as _);
        gdal_sys::VSIFCloseL(file);
        if status == 0 {
            bail!(Read, "is damaged or too large; copy or download the archive again");
        }
        let bytes = std::slice::from_raw_parts(data, len as usize).to_vec();
        gdal_sys::VSIFree(data.cast());
        Ok(Some(bytes))
    })
}
