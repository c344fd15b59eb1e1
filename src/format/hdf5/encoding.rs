//! Decodes an HDF5 array, in the way that it is stored.

use serde::{Deserialize, Serialize};

use super::chunks::ChunkIndex;
use super::sources::Sources;
use super::{attributes, library};
use crate::error::Result;
use crate::format::array::Filter;
use crate::format::container::{Contiguous, InnerArray};
use crate::format::{Decoder, Encoding, Extent, Header, Metadata, Pixels, Raster, Request};
use crate::storage::Storage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hdf5Encoding {
    #[serde(flatten)]
    pub(super) array: InnerArray,
    pub(super) stored: Stored,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stored {
    Contiguous(Contiguous),
    Chunked {
        filters: Vec<Filter>,
        index: ChunkIndex,
    },
    /// In a way that only the library decodes, under this name.
    Library(String, Sources),
}

impl Encoding for Hdf5Encoding {
    fn name(&self) -> &'static str {
        "hdf5"
    }

    fn fits(&self, header: &Header, len: u64) -> bool {
        let tiling = &self.array.tiling;
        tiling.fits(header, matches!(self.stored, Stored::Contiguous(_)))
            && self.array.fits()
            && match &self.stored {
                Stored::Contiguous(place) => place.fits(tiling, len),
                Stored::Chunked { filters, index } => {
                    Filter::are_possible(filters) && index.fits(tiling)
                }
                Stored::Library(_, sources) => sources.verify().is_ok(),
            }
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        match &self.stored {
            Stored::Contiguous(place) => place.decode(&self.array, request, decoder),
            Stored::Chunked { filters, index } => {
                self.array.tiling.decode(request, decoder, filters.len(), |chunk, work, out| {
                    index.load(&self.array, filters, request, chunk, work, out)
                })
            }
            Stored::Library(_, sources) => {
                self.array.tiling.decode(request, decoder, 0, |chunk, _, out| {
                    let read = library::with_array(&self.array, request, |array| {
                        array.read(&self.array.tiling, chunk, out)
                    });
                    sources.verify().and(read).map(|()| true)
                })
            }
        }
    }

    fn decode_bytes(&self, _: &Header, pixels: usize, bands: &[usize]) -> usize {
        let chunk = self.array.tiling.chunk_bytes();
        self.handle_bytes()
            + match &self.stored {
                Stored::Contiguous(_) => {
                    Contiguous::decode_bytes(&self.array.tiling, pixels, bands)
                }
                Stored::Chunked { filters, .. } => {
                    self.array.tiling.decode_bytes(bands, filters.len())
                        + Filter::heap_bytes(filters, chunk)
                }
                // The library holds a chunk before and after each filter.
                Stored::Library(..) => self.array.tiling.decode_bytes(bands, 0) + 3 * chunk,
            }
    }

    fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        match &self.stored {
            Stored::Contiguous(place) => place.extents(&self.array, request),
            Stored::Chunked { index, .. } => index.extents(&self.array, request),
            Stored::Library(..) => Ok(Vec::new()),
        }
    }

    fn handle_bytes(&self) -> usize {
        match &self.stored {
            Stored::Contiguous(_) => 0,
            Stored::Chunked { index, .. } => index.handle_bytes(&self.array.tiling),
            Stored::Library(..) => library::HANDLE_BYTES,
        }
    }

    fn codec(&self) -> &str {
        match &self.stored {
            Stored::Contiguous(_) => "none",
            Stored::Chunked { filters, .. } => Filter::codec(filters),
            Stored::Library(name, _) => name,
        }
    }

    /// The attributes of the array, over those of its file.
    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata> {
        let attributes = library::once(&self.array, storage, raster, |array| {
            let root = array.dataset().file()?.group("/")?;
            let is_netcdf = attributes::is_netcdf(&root, array.dataset())?;
            let mut all = attributes::read(&root, is_netcdf)?;
            all.extend(attributes::read(array.dataset(), is_netcdf)?);
            Ok(all)
        })?;
        Ok(Metadata::of_attributes(attributes))
    }
}
