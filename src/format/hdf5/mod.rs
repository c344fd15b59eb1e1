//! HDF5 arrays. The library finds the bytes; we read and decode them outside its global lock.

mod attributes;
mod chunks;
mod contiguous;
mod describe;
mod library;
mod types;

use chunks::Index;
pub(super) use describe::{describe, metadata};
#[cfg(feature = "cli")]
pub(super) use library::library_version;
pub(super) use library::silence;
use serde::{Deserialize, Serialize};

use super::array::{Filter, Tiling};
use super::{Decoder, Header, Pixels, Raster, Request};
use crate::error::Result;
use crate::storage::{Address, File};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// The array's path in its file.
    path: String,
    /// How many parts of the raster's address lie inside the file.
    depth: usize,
    tiling: Tiling,
    stored: Stored,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stored {
    /// In one piece, from this offset.
    Contiguous(u64),
    Chunked {
        filters: Vec<Filter>,
        index: Index,
    },
    /// In a way that only the library decodes, under this name.
    Library(String),
}

impl Layout {
    pub(super) fn fits(&self, header: &Header, len: u64) -> bool {
        let tiling = &self.tiling;
        tiling.fits(header, matches!(self.stored, Stored::Contiguous(_)))
            && tiling.order.is_sorted()
            && self.depth <= self.path.split('/').count()
            && match &self.stored {
                Stored::Contiguous(_) => tiling.stored_bytes() as u64 <= len,
                Stored::Chunked { filters, index } => {
                    Filter::are_possible(filters) && index.fits(tiling)
                }
                Stored::Library(_) => true,
            }
    }

    pub(super) fn decode<'a>(
        &self,
        request: Request<'_>,
        decoder: &'a mut Decoder,
    ) -> Result<Pixels<'a>> {
        match &self.stored {
            Stored::Contiguous(offset) => contiguous::read(self, *offset, request, decoder),
            Stored::Chunked { filters, index } => {
                self.tiling.decode(request, decoder, filters.len(), |chunk, work, out| {
                    index.load(self, filters, request, chunk, work, out)
                })
            }
            Stored::Library(_) => self.tiling.decode(request, decoder, 0, |chunk, _, out| {
                library::with_array(self, request, |array| array.read(&self.tiling, chunk, out))
                    .map(|()| true)
            }),
        }
    }

    pub(super) fn decode_bytes(&self, pixels: usize, bands: &[usize]) -> usize {
        let chunk = self.tiling.chunk_bytes();
        self.handle_bytes()
            + match &self.stored {
                Stored::Contiguous(_) => contiguous::bytes(&self.tiling, pixels, bands),
                Stored::Chunked { filters, .. } => {
                    self.tiling.decode_bytes(bands, filters.len())
                        + Filter::heap_bytes(filters, chunk)
                }
                // The library holds a chunk before and after each filter.
                Stored::Library(_) => self.tiling.decode_bytes(bands, 0) + 3 * chunk,
            }
    }

    pub(super) fn handle_bytes(&self) -> usize {
        match &self.stored {
            Stored::Contiguous(_) => 0,
            Stored::Chunked { index, .. } => index.handle_bytes(&self.tiling),
            Stored::Library(_) => library::HANDLE_BYTES,
        }
    }

    pub(super) fn codec(&self) -> &str {
        match &self.stored {
            Stored::Contiguous(_) => "none",
            Stored::Chunked { filters, .. } => Filter::codec(filters),
            Stored::Library(name) => name,
        }
    }

    /// The file that holds the array.
    fn file(&self, raster: &Raster) -> Address {
        (0..self.depth)
            .fold(raster.address.clone(), |address, _| address.parent().unwrap_or(address))
    }

    /// Runs `read` on the file, and names the array in its errors.
    fn with_file<T>(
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
