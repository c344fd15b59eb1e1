//! Describes a raster and decodes its blocks. What a decode will read can be asked for
//! beforehand, and so fetched ahead.

#[cfg(any(feature = "hdf5", feature = "zarr"))]
mod array;
mod codec;
mod container;
mod data_type;
mod fallback;
#[cfg(all(any(fuzzing, test), feature = "hdf5", feature = "zarr"))]
pub mod fuzzing;
#[cfg(feature = "hdf5")]
mod hdf5;
mod header;
mod items;
mod kernels;
mod lzw;
mod metadata;
mod pixels;
mod rows;
mod sidecars;
mod spec;
#[cfg(feature = "cli")]
pub(crate) mod support;
#[cfg(test)]
mod tests;
mod tiff;
mod values;
#[cfg(feature = "zarr")]
mod zarr;

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use container::Container;
pub(crate) use container::is_container_path;
pub use data_type::{DataType, Element};
pub(crate) use data_type::{Value, for_type};
pub(crate) use header::{Header, Hints, MAX_BANDS, MAX_SIDE};
pub(crate) use metadata::Metadata;
pub(crate) use pixels::Pixels;
use serde::{Deserialize, Serialize};
use sidecars::Sidecars;
pub use spec::ArraySpec;

use crate::error::Result;
use crate::geometry::Window;
use crate::runtime::Scratch;
use crate::storage::{Address, File, FileVersion, Storage};

/// How a raster's pixels are stored, and so who decodes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    Tiff(tiff::Layout),
    Gdal(fallback::Layout),
    #[cfg(feature = "zarr")]
    Zarr(std::sync::Arc<zarr::Layout>),
    #[cfg(feature = "hdf5")]
    Hdf5(std::sync::Arc<hdf5::Layout>),
}

/// What reading the start of a file gave: a header for each step in time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    /// For a local file, its tag stands for the sidecar files.
    #[serde(rename = "stamp")]
    pub version: FileVersion,
    pub headers: Box<[Header]>,
}

impl Description {
    /// Whether `describe` could have given it. One from a saved index is not used otherwise.
    pub(crate) fn is_sound(&self) -> bool {
        let is_sound =
            |header: &Header| header.check().is_ok() && header.is_consistent(self.version.len);
        !self.headers.is_empty() && self.headers.iter().all(is_sound)
    }
}

/// Reads the header of a file, or of an array inside a container.
pub(crate) fn describe(storage: &Storage, address: &Address, hints: &Hints) -> Result<Description> {
    let description = match Container::of(address) {
        None => {
            let (version, header) = describe_file(storage, address, hints)?;
            Description { version, headers: [header.with_overviews_placed()].into() }
        }
        #[cfg(feature = "zarr")]
        Some(Container::Zarr) => zarr::describe(storage, address, hints)?,
        #[cfg(feature = "hdf5")]
        Some(Container::Hdf5 { file, inner }) => hdf5::describe(address, &file, &inner, hints)?,
        #[cfg(not(all(feature = "hdf5", feature = "zarr")))]
        Some(other) => return Err(other.not_built(address)),
    };
    // Steps in time differ in nothing else.
    description.headers[0].check().map_err(|error| error.at(address))?;
    Ok(description)
}

fn describe_file(
    storage: &Storage,
    address: &Address,
    hints: &Hints,
) -> Result<(FileVersion, Header)> {
    if address.path().is_some_and(|path| !path.is_file()) {
        let version = version(address)?;
        let header = fallback::describe(storage, address, &version, hints)?;
        return Ok((version, header));
    }
    let sidecars = address.path().map(Sidecars::beside).unwrap_or_default();
    let mut file = storage.open(address, None)?;
    let version = sidecars.mark(file.version().clone());
    let own = tiff::describe(address, version.len, &mut |at, out| file.read_table(at, out), hints)?;
    drop(file);
    let header = match own {
        Some(own) if own.is_whole && !sidecars.change(&own.header, hints) => own.header,
        Some(own) => own.completed_by(fallback::describe(storage, address, &version, hints)?),
        None => fallback::describe(storage, address, &version, hints)?,
    };
    Ok((version, header))
}

/// The version that `describe` would give a local file now, found without reading it. It also
/// changes with the sidecar files that `describe` heeds.
pub(crate) fn version(address: &Address) -> Result<FileVersion> {
    let Some(path) = address.path() else { return Ok(FileVersion::default()) };
    match Container::of(address) {
        None => {
            let file = fallback::subdataset(path).map_or(path.into(), |found| found.file);
            Ok(Sidecars::beside(&file).mark(FileVersion::of_path(&file)?))
        }
        #[cfg(feature = "zarr")]
        Some(Container::Zarr) => zarr::version(address),
        #[cfg(feature = "hdf5")]
        Some(Container::Hdf5 { file, .. }) => FileVersion::of_path(file.path().unwrap_or(path)),
        #[cfg(not(all(feature = "hdf5", feature = "zarr")))]
        Some(other) => Err(other.not_built(address)),
    }
}

/// A header, and the file that it describes.
pub(crate) struct Raster {
    /// Unique in the process.
    pub id: u64,
    pub address: Address,
    /// That of its description.
    pub version: FileVersion,
    pub header: Header,
}

/// A stretch of stored bytes.
pub(crate) struct Extent {
    pub address: Address,
    pub version: Option<FileVersion>,
    /// It may run past the end of a file whose length is not known.
    pub range: Range<u64>,
}

/// A thread's buffers and codec state.
#[derive(Default)]
pub(crate) struct Decoder {
    /// One buffer for all uses, so that it never outgrows the largest single need.
    scratch: Scratch,
    codecs: codec::Codecs,
}

/// What a decode is asked for.
#[derive(Clone, Copy)]
struct Request<'a> {
    raster: &'a Raster,
    storage: &'a Storage,
    window: &'a Window,
    bands: &'a [usize],
}

impl Raster {
    pub(crate) fn new(address: Address, version: FileVersion, header: Header) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Relaxed), address, version, header }
    }

    /// Decodes `bands`, counted from 0, of `window`: a block cut to the raster's shape, or any
    /// window inside the raster if it is direct.
    pub(crate) fn decode<'a>(
        &self,
        storage: &Storage,
        window: &Window,
        bands: &[usize],
        decoder: &'a mut Decoder,
    ) -> Result<Pixels<'a>> {
        let request = Request { raster: self, storage, window, bands };
        match &self.header.encoding {
            Encoding::Tiff(layout) => layout.decode(request, decoder),
            Encoding::Gdal(layout) => layout.decode(request, decoder),
            #[cfg(feature = "zarr")]
            Encoding::Zarr(layout) => layout.decode(request, decoder),
            #[cfg(feature = "hdf5")]
            Encoding::Hdf5(layout) => layout.decode(request, decoder),
        }
    }

    /// The bytes that `decode` will read for the same arguments, where that can be told and the
    /// file may be remote.
    pub(crate) fn extents(
        &self,
        storage: &Storage,
        window: &Window,
        bands: &[usize],
    ) -> Result<Vec<Extent>> {
        let request = Request { raster: self, storage, window, bands };
        match &self.header.encoding {
            Encoding::Tiff(layout) => layout.extents(request),
            Encoding::Gdal(_) => Ok(Vec::new()),
            #[cfg(feature = "zarr")]
            Encoding::Zarr(layout) => layout.extents(request),
            #[cfg(feature = "hdf5")]
            Encoding::Hdf5(_) => Ok(Vec::new()),
        }
    }

    /// The most memory that `decode` takes for a block, or for `pixels` pixels if it is direct.
    pub(crate) fn decode_bytes(&self, pixels: usize, bands: &[usize]) -> usize {
        match &self.header.encoding {
            Encoding::Tiff(layout) => layout.decode_bytes(&self.header, pixels, bands),
            Encoding::Gdal(layout) => layout.decode_bytes(&self.header, bands),
            #[cfg(feature = "zarr")]
            Encoding::Zarr(layout) => layout.decode_bytes(bands),
            #[cfg(feature = "hdf5")]
            Encoding::Hdf5(layout) => layout.decode_bytes(pixels, bands),
        }
    }

    /// About how much memory an idle handle on it holds.
    pub(crate) fn handle_bytes(&self) -> usize {
        match &self.header.encoding {
            Encoding::Tiff(_) => 0,
            Encoding::Gdal(layout) => layout.handle_bytes(),
            #[cfg(feature = "zarr")]
            Encoding::Zarr(layout) => layout.handle_bytes(),
            #[cfg(feature = "hdf5")]
            Encoding::Hdf5(layout) => layout.handle_bytes(),
        }
    }

    /// Who decodes it: `tiff`, `gdal`, `zarr` or `hdf5`.
    pub(crate) fn reader(&self) -> &'static str {
        match &self.header.encoding {
            Encoding::Tiff(_) => "tiff",
            Encoding::Gdal(_) => "gdal",
            #[cfg(feature = "zarr")]
            Encoding::Zarr(_) => "zarr",
            #[cfg(feature = "hdf5")]
            Encoding::Hdf5(_) => "hdf5",
        }
    }

    /// Its compression in lower case, such as `deflate` or `none`.
    pub(crate) fn codec(&self) -> String {
        match &self.header.encoding {
            Encoding::Tiff(layout) => layout.codec.name().into(),
            Encoding::Gdal(layout) => layout.codec.to_string(),
            #[cfg(feature = "zarr")]
            Encoding::Zarr(layout) => layout.codec().into(),
            #[cfg(feature = "hdf5")]
            Encoding::Hdf5(layout) => layout.codec().into(),
        }
    }

    pub(crate) fn metadata(&self, storage: &Storage) -> Result<Metadata> {
        match &self.header.encoding {
            Encoding::Tiff(_) | Encoding::Gdal(_) => fallback::metadata(storage, self),
            #[cfg(feature = "zarr")]
            Encoding::Zarr(layout) => zarr::metadata(storage, self, layout),
            #[cfg(feature = "hdf5")]
            Encoding::Hdf5(layout) => hdf5::metadata(self, layout),
        }
    }

    /// The version of the file alone, as storage knows it.
    fn file_version(&self) -> FileVersion {
        let tag = self.version.tag.as_ref().filter(|_| self.address.is_remote()).cloned();
        FileVersion { tag, ..self.version }
    }
}

impl<'a> Request<'a> {
    fn open(&self) -> Result<File<'a>> {
        self.storage.open(&self.raster.address, Some(&self.raster.file_version()))
    }
}

/// `N` buffers of the given lengths, each aligned for any value.
fn carve<const N: usize>(scratch: &mut Scratch, lengths: [usize; N]) -> Result<[&mut [u8]; N]> {
    let padded = |len: usize| len.next_multiple_of(64);
    let mut rest = scratch.bytes(lengths.into_iter().map(padded).sum())?;
    Ok(lengths.map(|len| {
        let part;
        (part, rest) = std::mem::take(&mut rest).split_at_mut(padded(len));
        &mut part[..len]
    }))
}

/// The product, or the largest number that is still safe to add to.
fn product(factors: impl IntoIterator<Item = usize>) -> usize {
    factors.into_iter().fold(1, usize::saturating_mul).min(usize::MAX >> 6)
}
