//! Has GDAL decode a block.

use serde::{Deserialize, Serialize};

use super::handle::{Part, with_handle};
use super::metadata::metadata;
use crate::error::{Result, error};
use crate::format::{
    Decoder, Encoding, Header, Metadata, Pixels, Raster, Request, product, split_buffers,
};
use crate::storage::Storage;

/// What an open dataset holds apart from its buffers: a rough figure for all drivers.
const HANDLE_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GdalEncoding {
    pub(super) part: Part,
    pub(super) codec: Box<str>,
    /// The bands that GDAL decodes together.
    pub(super) together: usize,
    /// One of GDAL's own blocks of those bands, and the tables that list them all.
    pub(super) buffer_bytes: usize,
}

impl Encoding for GdalEncoding {
    fn name(&self) -> &'static str {
        "gdal"
    }

    fn codec(&self) -> &str {
        &self.codec
    }

    fn fits(&self, header: &Header, _: u64) -> bool {
        !header.is_volume
            && !header.is_direct
            && self.together <= header.bands
            && self.buffer_bytes <= usize::MAX >> 5
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        let Request { raster, storage, window, bands } = request;
        let data_type = raster.header.data_type;
        let [out] = split_buffers(
            &mut decoder.scratch,
            [product([window.volume(), bands.len(), data_type.size()])],
        )?;
        with_handle(storage, &raster.address, &raster.version, self.handle_bytes(), |handle| {
            handle.read(self.part, window, bands, data_type, out).map_err(|cause| {
                let [_, y, x] = window.start;
                error!(
                    Read,
                    "{}: GDAL cannot read it at row {y}, column {x} ({cause}); check that it is whole",
                    raster.address
                )
            })
        })?;
        // GDAL does not tell how much it read.
        storage.count(out.len());
        Ok(Pixels::planar(out, window, data_type.size()))
    }

    fn decode_bytes(&self, header: &Header, _: usize, bands: &[usize]) -> usize {
        // Ours, and GDAL's cache until it is flushed.
        let planes = bands.len() + bands.len().max(self.together);
        product([header.block_pixels(), planes, header.data_type.size()])
            + self.buffer_bytes
            + self.handle_bytes()
    }

    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata> {
        metadata(storage, raster)
    }

    fn handle_bytes(&self) -> usize {
        HANDLE_BYTES + self.buffer_bytes
    }
}
