//! Where an HDF5 array is.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::format::array::Tiling;
use crate::format::{Raster, Request};
use crate::storage::{Address, File};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hdf5Array {
    /// Its path in its file.
    pub path: String,
    /// How many parts of the raster's address lie inside the file.
    pub depth: usize,
    pub tiling: Tiling,
}

impl Hdf5Array {
    /// The file that holds the array.
    pub(super) fn file(&self, raster: &Raster) -> Address {
        (0..self.depth)
            .fold(raster.address.clone(), |address, _| address.parent().unwrap_or(address))
    }

    /// Runs `read` on the file, and names the array in its errors.
    pub(super) fn with_file<T>(
        &self,
        request: Request<'_>,
        read: impl FnOnce(&mut File<'_>) -> Result<T>,
    ) -> Result<T> {
        let Request { raster, storage, .. } = request;
        let result =
            storage.open(&self.file(raster), Some(&raster.version)).and_then(|mut file| {
                let result = read(&mut file);
                file.verify().and(result)
            });
        result.map_err(|error| if self.depth == 0 { error } else { error.at(&raster.address) })
    }
}
