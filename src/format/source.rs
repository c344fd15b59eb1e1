//! Pixels that the user's own code supplies.

use std::sync::Arc;

use indexmap::IndexMap;
use ndarray::ArrayViewMut4;
use serde::Serialize;

use super::array::{ArrayDescription, voxels};
use super::{
    ArraySpec, DataType, Decoder, Description, Element, Encoding, Header, Hints, MemoryArray,
    Metadata, Pixels, Raster, Request, describe, product, split_buffers,
};
use crate::error::{ErrorKind, Result, bail, error};
use crate::geometry::nanometres;
use crate::runtime::catch_panic;
use crate::storage::{Address, FileVersion, Storage};

/// The side of the blocks in which surveys go over a source that has none.
const BLOCK_SIDE: usize = 512;

/// A raster or volume that your own code reads, and that a layer uses like a file.
///
/// Give it to [`Layer::source`](crate::Layer::source). Its pixels must not change while a dataset
/// uses it, and the memory that it holds is outside the budget.
///
/// ```
/// use quadrat::{ArraySpec, Config, DataType, Kind, Layer, PixelRequest, PixelSource, Result};
///
/// struct RowNumbers;
///
/// impl PixelSource for RowNumbers {
///     fn spec(&self) -> Result<ArraySpec> {
///         Ok(ArraySpec::new(&[1000, 2000], DataType::U16))
///     }
///
///     fn read(&self, request: PixelRequest<'_>) -> Result<()> {
///         let [_, top, _] = request.start;
///         for ((_, _, row, _), value) in request.output::<u16>()?.indexed_iter_mut() {
///             *value = (top + row) as u16;
///         }
///         Ok(())
///     }
/// }
///
/// let layer = Layer::of_kind(Kind::Image).source("rows", RowNumbers);
/// let data = Config::new().layer("image", layer).open()?;
/// # Ok::<(), quadrat::Error>(())
/// ```
pub trait PixelSource: Send + Sync + 'static {
    /// Its shape, type, place and nodata value. It is asked once, when a dataset is opened.
    fn spec(&self) -> Result<ArraySpec>;

    /// The z, y and x of the blocks in which it is read and cached, for pixels that are costly to
    /// make. By default any window may be asked for, and nothing is cached.
    fn block(&self) -> Option<[usize; 3]> {
        None
    }

    /// Fills the request's [`output`](PixelRequest::output). Many threads call it at once.
    fn read(&self, request: PixelRequest<'_>) -> Result<()>;
}

/// A window that a [`PixelSource`] is asked for. It lies wholly inside the source.
pub struct PixelRequest<'a> {
    /// Its first pixel, as z, y and x. A raster has only z = 0.
    pub start: [usize; 3],
    /// Its sides along z, y and x.
    pub shape: [usize; 3],
    /// The bands, counted from 0, in the order of the output.
    pub bands: &'a [usize],
    data_type: DataType,
    bytes: &'a mut [u8],
}

impl<'a> PixelRequest<'a> {
    /// The zeroed array to fill, with the axes band, z, y and x. `T` must be the source's type.
    pub fn output<T: Element>(self) -> Result<ArrayViewMut4<'a, T>> {
        if T::TYPE != self.data_type {
            bail!(
                Config,
                "gives {} values, but its spec says {}; make them agree",
                T::TYPE,
                self.data_type
            );
        }
        let [z, y, x] = self.shape;
        ArrayViewMut4::from_shape((self.bands.len(), z, y, x), bytemuck::cast_slice_mut(self.bytes))
            .map_err(|_| {
                error!(Config, "changed the request's shape or bands; leave them as given")
            })
    }
}

/// It is never stored in a saved index.
#[derive(Serialize)]
struct SourceEncoding {
    #[serde(skip)]
    source: Arc<dyn PixelSource>,
    #[serde(skip)]
    metadata: Metadata,
}

/// Pixels that are in no file.
#[derive(Clone)]
pub(crate) enum Supplied {
    Pixels(Arc<dyn PixelSource>),
    Array(Arc<MemoryArray>),
}

/// A layer's sources, by name.
pub(crate) type Sources = IndexMap<Arc<str>, Supplied>;

/// Describes one of `sources`, or else a file.
pub(crate) fn describe_among(
    sources: &Sources,
    storage: &Storage,
    address: &Address,
    hints: &Hints,
) -> Result<Description> {
    let Address::Supplied(name) = address else { return describe(storage, address, hints) };
    let header = match &sources[name] {
        Supplied::Pixels(source) => describe_source(source),
        Supplied::Array(array) => array.describe(hints),
    };
    let header = header.and_then(|header| header.check().map(|()| header));
    Ok(Description { version: FileVersion::default(), header: header.map_err(|it| it.at(name))? })
}

fn describe_source(source: &Arc<dyn PixelSource>) -> Result<Header> {
    let spec = catch_panic(ErrorKind::Read, || source.spec())?;
    let (shape, is_volume) = spec.extent()?;
    let bands = spec.bands.unwrap_or(1);
    let block = source.block();
    if spec.mask {
        bail!(Config, "a source has no mask; mark its invalid pixels with `nodata`");
    }
    if shape.contains(&0) || block.is_some_and(|block| block.contains(&0)) {
        bail!(Config, "its shape or its block has a side of 0; make each at least 1");
    }
    let sides =
        block.unwrap_or([1, BLOCK_SIDE, BLOCK_SIDE]).map(|side| side.min(i64::MAX as usize) as i64);
    let mut array = ArrayDescription::of_bands(shape, is_volume, bands, spec.data_type, sides);
    array.is_direct = block.is_none();
    array.fill = spec.nodata;
    array.shares_plane = !is_volume;
    array.grid = spec.grid()?;
    let metadata = spec.metadata();
    metadata.check(bands, spec.data_type, spec.nodata)?;
    array.meaning.band_names.clone_from(&metadata.band_names);
    array.meaning.scaling = metadata.scaling.clone().unwrap_or_default();
    if let Some(grid) = array.grid.as_mut().filter(|_| is_volume) {
        array.grid_unit = spec.unit.as_deref().and_then(nanometres);
        voxels::to_nanometres(grid, array.grid_unit.unwrap_or(1.0));
    }
    array.header(Arc::new(SourceEncoding { source: source.clone(), metadata }))
}

impl Encoding for SourceEncoding {
    fn name(&self) -> &'static str {
        "source"
    }

    fn codec(&self) -> &str {
        "none"
    }

    fn fits(&self, _: &Header, _: u64) -> bool {
        true
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        let Request { raster, storage, window, bands } = request;
        let data_type = raster.header.data_type;
        let len = product([window.volume(), bands.len(), data_type.size()]);
        let [bytes] = split_buffers(&mut decoder.scratch, [len])?;
        // A source that skips pixels must not show those of an earlier read.
        bytes.fill(0);
        let [start, shape] = [window.start, window.shape()].map(|index| index.map(|n| n as usize));
        let request = PixelRequest { start, shape, bands, data_type, bytes };
        catch_panic(ErrorKind::Read, || self.source.read(request))
            .map_err(|error| error.at(&raster.address))?;
        storage.count(len);
        Ok(Pixels::planar(bytes, window, data_type.size()))
    }

    fn decode_bytes(&self, header: &Header, pixels: usize, bands: &[usize]) -> usize {
        let pixels = if header.is_direct { pixels } else { header.block_pixels() };
        product([pixels, bands.len(), header.data_type.size()])
    }

    fn metadata(&self, _: &Storage, _: &Raster) -> Result<Metadata> {
        Ok(self.metadata.clone())
    }
}
