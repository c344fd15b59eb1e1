//! Where an array is, inside its file.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::format::array::Tiling;
use crate::format::{Extent, Raster, Request, fallback};
use crate::storage::{Address, File};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InnerArray {
    /// Its path in its file.
    pub path: String,
    pub file: FileAt,
    pub tiling: Tiling,
}

/// How a raster's address names the file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FileAt {
    /// This many of its parts lie inside the file.
    Depth(usize),
    /// In GDAL's way, as in `NETCDF:"file.nc":rain`.
    Subdataset,
}

impl InnerArray {
    /// Whether a file could have given it.
    pub(crate) fn fits(&self) -> bool {
        self.tiling.order.is_sorted()
            && !matches!(self.file, FileAt::Depth(depth) if depth > self.path.split('/').count())
    }

    /// The file that holds the array.
    pub(crate) fn file(&self, raster: &Raster) -> Address {
        let address = raster.address.clone();
        match self.file {
            FileAt::Depth(depth) => {
                (0..depth).fold(address, |address, _| address.parent().unwrap_or(address))
            }
            FileAt::Subdataset => match address.path().and_then(fallback::subdataset) {
                Some(found) => Address::local(found.file),
                None => address,
            },
        }
    }

    /// Runs `read` on the file, and names the array in its errors.
    pub(crate) fn with_file<T>(
        &self,
        request: Request<'_>,
        read: impl FnOnce(&mut File<'_>) -> Result<T>,
    ) -> Result<T> {
        let Request { raster, storage, .. } = request;
        let file = storage.open(&self.file(raster), Some(&raster.file_version()));
        let result = file.and_then(|mut file| {
            let result = read(&mut file);
            file.verify().and(result)
        });
        let is_alone = self.file == FileAt::Depth(0);
        result.map_err(|error| if is_alone { error } else { error.at(&raster.address) })
    }

    /// Ranges of the file, as extents.
    pub(crate) fn extents(
        &self,
        raster: &Raster,
        ranges: impl IntoIterator<Item = std::ops::Range<u64>>,
    ) -> Vec<Extent> {
        let (address, version) = (self.file(raster), Some(raster.file_version()));
        let extent = |range| Extent { address: address.clone(), version: version.clone(), range };
        ranges.into_iter().map(extent).collect()
    }
}
