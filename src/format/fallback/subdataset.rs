//! GDAL's names for the rasters inside a file, such as `NETCDF:"file.nc":variable`.

use std::path::{Path, PathBuf};

use crate::storage::archive;

pub(crate) struct Subdataset {
    pub name: PathBuf,
    pub file: PathBuf,
}

/// What `path` stands for if it is such a name, a folder joined to one, or a path into an archive.
pub(crate) fn subdataset(path: &Path) -> Option<Subdataset> {
    if let Some((file, name)) = archive::locate(path).filter(|(file, _)| *file != path) {
        return Some(Subdataset { name, file: file.into() });
    }
    let text = path.to_str()?;
    let start = text[..text.find(':')?].rfind('/').map_or(0, |slash| slash + 1);
    let (folder, (driver, rest)) = (&text[..start], text[start..].split_once(':')?);
    if !driver.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        || path.exists()
    {
        return None;
    }
    let mut parts =
        rest.split('"').chain(rest.split(':')).map(|part| (part, Path::new(folder).join(part)));
    let (part, file) = parts.find(|(_, file)| file.is_file())?;
    Some(Subdataset {
        name: format!("{driver}:{}", rest.replacen(part, file.to_str()?, 1)).into(),
        file,
    })
}
