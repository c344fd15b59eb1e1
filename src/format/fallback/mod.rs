//! Every raster that GDAL opens and we do not decode ourselves.

mod describe;
mod handle;
mod subdataset;

pub(super) use describe::{crs_of_tiff, describe, metadata};
use handle::{Part, with_handle};
use serde::{Deserialize, Serialize};
pub(super) use subdataset::subdataset;

use super::{Decoder, Header, Pixels, Request, carve, product};
use crate::error::{Result, error};
use crate::geometry::{X, Y};

/// What an open dataset holds apart from its buffers: a rough figure for all drivers.
const HANDLE_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    part: Part,
    pub(super) codec: Box<str>,
    /// The bands that GDAL decodes together.
    together: usize,
    /// One of GDAL's own blocks of those bands, and the tables that list them all.
    buffer_bytes: usize,
}

impl Layout {
    pub(super) fn fits(&self, header: &Header) -> bool {
        !header.is_volume
            && !header.is_direct
            && self.together <= header.bands
            && self.buffer_bytes <= usize::MAX >> 5
    }

    pub(super) fn decode<'a>(
        &self,
        request: Request<'_>,
        decoder: &'a mut Decoder,
    ) -> Result<Pixels<'a>> {
        let Request { raster, storage, window, bands } = request;
        let data_type = raster.header.data_type;
        let [out] = carve(
            &mut decoder.scratch,
            [product([window.volume(), bands.len(), data_type.size()])],
        )?;
        with_handle(storage, &raster.address, &raster.version, self.handle_bytes(), |handle| {
            handle.read(self.part, window, bands, data_type, out).map_err(|cause| {
                let name = &raster.address;
                let y = window.start[Y];
                let x = window.start[X];
                error!(
                    Read,
                    "{name}: GDAL cannot read it at row {y}, column {x} ({cause}); check that it \
                     is whole"
                )
            })
        })?;
        // GDAL does not tell how much it read.
        storage.count(out.len());
        Ok(Pixels {
            bytes: out,
            window: *window,
            size: data_type.size(),
            strides: [0, window.len(X), 1],
            bands: (0..bands.len()).map(|band| band * window.volume()).collect(),
        })
    }

    pub(super) fn decode_bytes(&self, header: &Header, bands: &[usize]) -> usize {
        // Ours, and GDAL's cache until it is flushed.
        let planes = bands.len() + bands.len().max(self.together);
        product([header.block_pixels(), planes, header.data_type.size()])
            + self.buffer_bytes
            + self.handle_bytes()
    }

    pub(super) fn handle_bytes(&self) -> usize {
        HANDLE_BYTES + self.buffer_bytes
    }
}
