//! Decodes a TIFF, by the block or by the window.

use super::layout::{Predictor, TiffEncoding, max_block_bytes};
use crate::error::Result;
use crate::format::codec::Codec;
use crate::format::{
    DataType, Decoder, Encoding, Extent, Header, Metadata, Pixels, Raster, Request, fallback,
    product,
};
use crate::geometry::{Window, X};
use crate::storage::Storage;

impl Encoding for TiffEncoding {
    fn name(&self) -> &'static str {
        "tiff"
    }

    fn codec(&self) -> &str {
        self.codec.name()
    }

    fn fits(&self, header: &Header, len: u64) -> bool {
        let Header { shape, block, bands, data_type, is_direct, .. } = *header;
        let can_predict = match self.predictor {
            Predictor::None => true,
            Predictor::Integer => !data_type.is_complex() && !self.is_bits,
            Predictor::Float => matches!(data_type, DataType::F32 | DataType::F64),
        };
        let bytes = product([header.block_pixels(), self.samples, self.numbers.size(data_type)]);
        let blocks = Window::of_shape(shape).tile_numbers(block).volume();
        can_predict
            && !header.is_volume
            && self.numbers.fit(data_type)
            && (!self.is_bits || (bands, data_type) == (1, DataType::U8))
            && is_direct == (self.codec == Codec::None && !self.is_bits)
            && bytes <= max_block_bytes(is_direct)
            && [1, bands].contains(&self.samples)
            && self.table.lists(product([blocks, bands / self.samples]), len)
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        let header = &request.raster.header;
        let mut file = request.open()?;
        let decoded = match header.is_direct {
            true => self.read_window(request, &mut file, decoder),
            false => self.decode_block(request, &mut file, decoder),
        };
        // A file that has changed explains any damage.
        file.verify()?;
        let bytes = decoded?;
        let width = if header.is_direct { request.window.len(X) } else { header.block[X] as usize };
        let size = header.data_type.size();
        let plane = bytes.len() / size / self.planes(request.bands).len().max(1);
        let first = |(index, &band)| if self.samples == 1 { index * plane } else { band };
        Ok(Pixels {
            bytes,
            window: *request.window,
            size,
            strides: [0, width * self.samples, self.samples],
            bands: request.bands.iter().enumerate().map(first).collect(),
        })
    }

    fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        let raster = request.raster;
        let mut file = request.open()?;
        let ranges = match raster.header.is_direct {
            true => self.window_ranges(request, &mut file)?,
            false => self.block_ranges(request, &mut file)?,
        };
        let extent = |range| Extent {
            address: raster.address.clone(),
            version: Some(raster.file_version()),
            range,
        };
        Ok(ranges.into_iter().map(extent).collect())
    }

    fn decode_bytes(&self, header: &Header, pixels: usize, bands: &[usize]) -> usize {
        match header.is_direct {
            true => self.window_bytes(header, pixels, bands),
            false => self.block_bytes(header, bands),
        }
    }

    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata> {
        fallback::metadata(storage, raster)
    }
}
