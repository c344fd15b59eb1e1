//! Decodes an HDF5 array, in the way that it is stored.

use serde::{Deserialize, Serialize};

use super::array::Hdf5Array;
use super::chunks::ChunkIndex;
use super::{attributes, contiguous, library};
use crate::error::Result;
use crate::format::array::Filter;
use crate::format::{Decoder, Encoding, Header, Metadata, Pixels, Raster, Request};
use crate::storage::Storage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hdf5Encoding {
    #[serde(flatten)]
    pub(super) array: Hdf5Array,
    pub(super) stored: Stored,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stored {
    /// In one piece, from this offset.
    Contiguous(u64),
    Chunked {
        filters: Vec<Filter>,
        index: ChunkIndex,
    },
    /// In a way that only the library decodes, under this name.
    Library(String),
}

impl Encoding for Hdf5Encoding {
    fn name(&self) -> &'static str {
        "hdf5"
    }

    fn fits(&self, header: &Header, len: u64) -> bool {
        let tiling = &self.array.tiling;
        tiling.fits(header, matches!(self.stored, Stored::Contiguous(_)))
            && tiling.order.is_sorted()
            && self.array.depth <= self.array.path.split('/').count()
            && match &self.stored {
                Stored::Contiguous(_) => tiling.stored_bytes() as u64 <= len,
                Stored::Chunked { filters, index } => {
                    Filter::are_possible(filters) && index.fits(tiling)
                }
                Stored::Library(_) => true,
            }
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        match &self.stored {
            Stored::Contiguous(offset) => contiguous::read(&self.array, *offset, request, decoder),
            Stored::Chunked { filters, index } => {
                self.array.tiling.decode(request, decoder, filters.len(), |chunk, work, out| {
                    index.load(&self.array, filters, request, chunk, work, out)
                })
            }
            Stored::Library(_) => self.array.tiling.decode(request, decoder, 0, |chunk, _, out| {
                library::with_array(&self.array, request, |array| {
                    array.read(&self.array.tiling, chunk, out)
                })
                .map(|()| true)
            }),
        }
    }

    fn decode_bytes(&self, _: &Header, pixels: usize, bands: &[usize]) -> usize {
        let chunk = self.array.tiling.chunk_bytes();
        self.handle_bytes()
            + match &self.stored {
                Stored::Contiguous(_) => contiguous::bytes(&self.array.tiling, pixels, bands),
                Stored::Chunked { filters, .. } => {
                    self.array.tiling.decode_bytes(bands, filters.len())
                        + Filter::heap_bytes(filters, chunk)
                }
                // The library holds a chunk before and after each filter.
                Stored::Library(_) => self.array.tiling.decode_bytes(bands, 0) + 3 * chunk,
            }
    }

    fn handle_bytes(&self) -> usize {
        match &self.stored {
            Stored::Contiguous(_) => 0,
            Stored::Chunked { index, .. } => index.handle_bytes(&self.array.tiling),
            Stored::Library(_) => library::HANDLE_BYTES,
        }
    }

    fn codec(&self) -> &str {
        match &self.stored {
            Stored::Contiguous(_) => "none",
            Stored::Chunked { filters, .. } => Filter::codec(filters),
            Stored::Library(name) => name,
        }
    }

    /// The attributes of the array, over those of its file.
    fn metadata(&self, _: &Storage, raster: &Raster) -> Result<Metadata> {
        let attributes = library::once(&self.array, raster, |array| {
            let mut all = attributes::read(&*array.dataset().file()?.group("/")?)?;
            all.extend(attributes::read(array.dataset())?);
            Ok(all)
        })?;
        Ok(self.array.tiling.describe(attributes).metadata)
    }
}
