//! Reads a variable of a classic netCDF file.

use serde::{Deserialize, Serialize};

use super::header::ClassicHeader;
use crate::error::Result;
use crate::format::container::{Contiguous, InnerArray, named};
use crate::format::{Decoder, Encoding, Extent, Header, Metadata, Pixels, Raster, Request};
use crate::storage::Storage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NetcdfEncoding {
    pub(super) array: InnerArray,
    pub(super) place: Contiguous,
}

impl Encoding for NetcdfEncoding {
    fn name(&self) -> &'static str {
        "netcdf"
    }

    fn codec(&self) -> &str {
        "none"
    }

    fn fits(&self, header: &Header, len: u64) -> bool {
        let tiling = &self.array.tiling;
        tiling.fits(header, true) && self.array.fits() && self.place.fits(tiling, len)
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        self.place.decode(&self.array, request, decoder)
    }

    fn decode_bytes(&self, _: &Header, pixels: usize, bands: &[usize]) -> usize {
        Contiguous::decode_bytes(&self.array.tiling, pixels, bands)
    }

    fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        self.place.extents(&self.array, request)
    }

    /// The attributes of the variable, over those of its file.
    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata> {
        let mut file = storage.open(&self.array.file(raster), Some(&raster.file_version()))?;
        let header = ClassicHeader::read(&mut file).map_err(|it| named(it, &raster.address))?;
        let mut attributes = header.json(&header.attributes);
        if let Some(entry) = header.variables.get(&self.array.path) {
            attributes.extend(header.json(&entry.attributes));
        }
        Ok(Metadata::of_attributes(attributes))
    }
}
