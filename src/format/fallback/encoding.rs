//! Has GDAL decode a block.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::handle::{Part, with_handle};
use super::metadata::metadata;
use super::source_files::{self, SourceFile};
use crate::error::{Result, error};
use crate::format::{
    Decoder, Encoding, Header, Metadata, Pixels, Raster, Request, product, split_buffers,
};
use crate::geometry::{Affine, Bounds, X, Y};
use crate::runtime::Digest;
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
    /// What the driver holds if it decodes the whole image.
    pub(super) whole_bytes: usize,
    /// The offset of its directory, if it is a page of a TIFF stack.
    pub(super) page: Option<u64>,
    pub(super) sources: Arc<[SourceFile]>,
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
            && self.buffer_bytes.max(self.whole_bytes) <= usize::MAX >> 5
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        let Request { raster, storage, window, bands } = request;
        let data_type = raster.header.data_type;
        let [out] = split_buffers(
            &mut decoder.scratch,
            [product([window.volume(), bands.len(), data_type.size()])],
        )?;
        let weight = self.handle_bytes() + self.whole_bytes;
        let read = with_handle(
            storage,
            &raster.address,
            &raster.version,
            self.page,
            weight,
            |handle| {
                handle.read(self.part, window, bands, data_type, out).map_err(|cause| {
                let [_, y, x] = window.start;
                error!(
                    Read,
                    "{}: GDAL cannot read it at row {y}, column {x} ({cause}); check that it is whole",
                    raster.address
                )
            })
            },
        );
        // A source that has changed explains any damage.
        if let Some(path) = raster.address.path() {
            let fractions =
                Affine::scaling([X, Y].map(|axis| 1.0 / raster.header.shape[axis] as f64));
            source_files::verify(
                &self.sources,
                path,
                &Bounds::of_window(window).mapped(&fractions),
            )?;
        }
        read?;
        // GDAL does not tell how much it read.
        storage.count(out.len());
        Ok(Pixels::planar(out, window, data_type.size()))
    }

    fn decode_bytes(&self, header: &Header, _: usize, bands: &[usize]) -> usize {
        // Ours, and GDAL's cache until it is flushed.
        let planes = bands.len() + bands.len().max(self.together);
        product([header.block_pixels(), planes, header.data_type.size()])
            + self.buffer_bytes
            + self.whole_bytes
            + self.handle_bytes()
    }

    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata> {
        metadata(storage, raster)
    }

    fn contents_version(&self, _: &Storage, _: &Raster) -> Result<Option<String>> {
        let mut digest = Digest::new();
        for version in self.sources.iter().filter_map(|source| source.version.as_ref()) {
            digest.add(version.len).add(version.modified);
        }
        Ok(Some(if self.sources.is_empty() { String::new() } else { digest.finish() }))
    }

    fn handle_bytes(&self) -> usize {
        HANDLE_BYTES + self.buffer_bytes
    }
}
