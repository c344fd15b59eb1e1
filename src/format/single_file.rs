//! A file that no registered format claims: a TIFF that we decode, or else whatever GDAL opens.

use std::path::Path;

use super::sidecars::Sidecars;
use super::{Description, Header, Hints, fallback, tiff};
use crate::error::Result;
use crate::storage::{Address, FileVersion, Storage};

pub(super) fn describe(storage: &Storage, address: &Address, hints: &Hints) -> Result<Description> {
    let (version, header) = header(storage, address, hints)?;
    Ok(Description {
        version,
        header: Header { shares_plane: true, ..header.with_overviews_placed() },
    })
}

fn header(storage: &Storage, address: &Address, hints: &Hints) -> Result<(FileVersion, Header)> {
    if let Some(path) = address.path().filter(|path| !path.is_file()) {
        let version = version(path)?;
        let header = fallback::describe(storage, address, &version, hints)?;
        return Ok((version, header));
    }
    let sidecars = address.path().map(Sidecars::beside).unwrap_or_default();
    let mut file = storage.open(address, None)?;
    let version = sidecars.mark(file.version().clone());
    let own = tiff::describe(address, version.len, &mut |at, out| file.read_table(at, out), hints)?;
    drop(file);
    let header = match own {
        Some(own) if own.is_whole && !sidecars.change(&own.header, hints) => own.header,
        Some(own) => own.completed_by(fallback::describe(storage, address, &version, hints)?),
        None => fallback::describe(storage, address, &version, hints)?,
    };
    Ok((version, header))
}

/// It also changes with the sidecar files that `describe` heeds.
pub(super) fn version(path: &Path) -> Result<FileVersion> {
    let file = fallback::subdataset(path).map_or(path.into(), |found| found.file);
    Ok(Sidecars::beside(&file).mark(FileVersion::of_path(&file)?))
}
