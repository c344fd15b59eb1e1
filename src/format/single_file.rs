//! A file that no registered format claims: a TIFF that we decode, or else whatever GDAL opens.

use std::path::Path;

use super::fallback::{self, Described};
use super::sidecars::Sidecars;
use super::tiff::Tiff;
use super::{Description, Header, Hints, unknown, warp};
use crate::error::Result;
use crate::storage::{Address, FileVersion, Storage};

pub(super) fn describe(storage: &Storage, address: &Address, hints: &Hints) -> Result<Description> {
    let (version, Described { header, points }) = match address.path() {
        Some(path) if !path.is_file() => {
            let version = version(storage, path)?;
            let described = fallback::describe(storage, address, &version, hints)?;
            (version, described.ok_or_else(|| unknown::error(address, b"?"))?)
        }
        _ => describe_file(storage, address, hints)?,
    };
    let header = match points.filter(|_| header.grid.is_none()) {
        Some(points) => warp::place(header, points).map_err(|error| error.at(address))?,
        None => header,
    };
    Ok(Description { version, header: header.with_overviews_placed() })
}

fn describe_file(
    storage: &Storage,
    address: &Address,
    hints: &Hints,
) -> Result<(FileVersion, Described)> {
    let mut file = storage.open(address, None)?;
    let own_version = file.version().clone();
    let mut fetch = |at, out: &mut [u8]| file.read_table(at, out);
    let mut tiff = Tiff::open(address, own_version.len, &mut fetch)?;
    let own = tiff.as_mut().map(|tiff| tiff.first_image(hints)).transpose()?.flatten();
    let is_placed = own.as_ref().is_some_and(|own| own.header.grid.is_some());
    let sidecars =
        address.path().map(|path| Sidecars::beside(storage, path, is_placed)).unwrap_or_default();
    let version = sidecars.mark(own_version);

    let mut described = match own {
        Some(own) if own.is_whole && !sidecars.change(&own.header, hints) => {
            Described { header: own.header, points: None }
        }
        own => match (fallback::describe(storage, address, &version, hints)?, own) {
            (Some(it), Some(own)) => Described { header: own.completed_by(it.header), ..it },
            (Some(described), None) => described,
            (None, _) => {
                drop(tiff);
                let mut start = vec![0; version.len.min(unknown::START_BYTES) as usize];
                fetch(0, &mut start)?;
                return Err(unknown::error(address, &start));
            }
        },
    };
    if let Some(tiff) = &mut tiff {
        let by_gdal =
            |offset| -> Result<Header> { fallback::page(storage, address, &version, offset) };
        described.header = tiff.all_pages(described.header, hints, &by_gdal)?;
    }
    Ok((version, described))
}

/// It also changes with the sidecar files that `describe` heeds, and with the sources of a VRT.
pub(super) fn version(storage: &Storage, path: &Path) -> Result<FileVersion> {
    let file = fallback::subdataset(path).map_or(path.into(), |found| found.file);
    Ok(Sidecars::beside(storage, &file, false).mark(FileVersion::of_path(&file)?))
}
