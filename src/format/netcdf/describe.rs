//! From the address of a netCDF variable, or of a file that holds just one, to its header.

use std::path::Path;

use super::classic::Classic;
use super::header::{is_classic, signature};
use crate::error::{Result, bail};
use crate::format::container::{self, Container, named};
use crate::format::description::ArrayPath;
use crate::format::{Description, Hints, fallback, single_file};
use crate::storage::{Address, File, FileVersion, Storage};

/// The file and the variable in GDAL's spelling, `NETCDF:"file.nc":rain`.
pub(crate) fn subdataset(path: &Path) -> Option<(Address, String)> {
    let found = fallback::subdataset(path)?;
    let (driver, rest) = found.name.to_str()?.split_once(':')?;
    let variable = rest.split_once(found.file.to_str()?)?.1.trim_matches(['"', ':', '/']);
    driver.eq_ignore_ascii_case("netcdf").then(|| (Address::local(&found.file), variable.into()))
}

pub(crate) fn version(path: &ArrayPath<'_>) -> Result<FileVersion> {
    path.outer
        .path()
        .map_or(Ok(FileVersion::default()), |file| single_file::version(&Storage::new(1, 0), file))
}

pub(crate) fn open<'a>(storage: &'a Storage, address: &Address) -> Result<Box<dyn Container + 'a>> {
    match container(storage, address, storage.open(address, None)?)? {
        Some(container) => Ok(container),
        None => bail!(Read, "{address}: is not a netCDF file; check that its download succeeded"),
    }
}

/// `None` if the file is of another format, whatever its name.
fn container<'a>(
    storage: &'a Storage,
    address: &Address,
    mut file: File<'a>,
) -> Result<Option<Box<dyn Container + 'a>>> {
    let start = signature(&mut file)?;
    match &start {
        _ if is_classic(&start) => Ok(Some(Box::new(Classic::open(file)?))),
        #[cfg(feature = "hdf5")]
        b"\x89HDF" => crate::format::hdf5::container(storage, address, file).map(Some),
        #[cfg(not(feature = "hdf5"))]
        b"\x89HDF" => {
            let _ = storage;
            bail!(Config, "{address}: is netCDF-4; build quadrat with the feature `hdf5`")
        }
        _ => Ok(None),
    }
}

pub(crate) fn describe(
    storage: &Storage,
    path: &ArrayPath<'_>,
    hints: &Hints,
) -> Result<Description> {
    let own = as_array(storage, path, hints).map_err(|error| named(error, path.address))?;
    own.map_or_else(|| single_file::describe(storage, path.address, hints), Ok)
}

/// `None` if it is GDAL's to read.
fn as_array(storage: &Storage, path: &ArrayPath<'_>, hints: &Hints) -> Result<Option<Description>> {
    let ArrayPath { address, outer, inner } = path;
    let file = storage.open(outer, None)?;
    let opened = file.version().clone();
    let is_gdals_name = *address == outer || address.path().and_then(subdataset).is_some();
    let Some(file) = container(storage, outer, file)? else {
        return if is_gdals_name { Ok(None) } else { open(storage, outer).map(|_| None) };
    };
    let found = container::find(&*file, inner)?;
    // GDAL stores an image from its last row up, and only GDAL turns it back.
    let is_image = is_band(&found) && file.attributes("")?.contains_key("GDAL");
    if is_image && is_gdals_name {
        return Ok(None);
    }
    let header = container::describe(&*file, path, found, hints)?;
    if is_image && header.grid.is_none() {
        bail!(
            Data,
            "is an image that GDAL may have stored upside down, and it has no coordinates to \
             tell; name it NETCDF:\"{outer}\":{inner}"
        );
    }
    let mut version = opened;
    if outer.path().is_some() {
        let now = self::version(path)?;
        version.expect(&FileVersion { tag: None, ..now }, outer)?;
        version = now;
    }
    Ok(Some(Description { version, header }))
}

/// Whether GDAL would give a band this name.
fn is_band(name: &str) -> bool {
    name.strip_prefix("Band").is_some_and(|number| number.parse::<u32>().is_ok())
}
