//! GDAL's names for the rasters inside a file, such as `NETCDF:"file.nc":variable`.

use std::path::{Path, PathBuf};

pub(crate) struct Subdataset {
    pub name: PathBuf,
    pub file: PathBuf,
}

/// What `path` stands for if it is such a name, or a folder joined to one.
pub(crate) fn subdataset(path: &Path) -> Option<Subdataset> {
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
