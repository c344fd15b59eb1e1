//! The types that all formats share: a raster, its header, and the trait that decodes it.

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};

use super::{
    DataType, Decoder, Meaning, Metadata, Number, Pixels, Steps, Times, UNSCALED, product,
};
use crate::error::{Error, Result, error};
use crate::geometry::{Affine, Grid, Index, Window, X, Y, Z};
use crate::storage::{Address, File, FileVersion, Storage};

/// How a raster's pixels are stored, and the way to decode them. Each format implements it.
pub(crate) trait Encoding: std::any::Any + ToJson + Send + Sync {
    /// The reader's name, which is also its key in a saved index.
    fn name(&self) -> &'static str;

    /// The compression in lower case, such as `deflate` or `none`.
    fn codec(&self) -> &str;

    /// Whether a file of `len` bytes could have given it with `header`. A saved index may be
    /// damaged, and `decode` relies on this.
    fn fits(&self, header: &Header, len: u64) -> bool;

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>>;

    /// The most memory that `decode` takes for a block, or for `pixels` pixels if it is direct.
    fn decode_bytes(&self, header: &Header, pixels: usize, bands: &[usize]) -> usize;

    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata>;

    /// The version of those of its files that the raster's own version leaves out.
    fn contents_version(&self, _: &Storage, _: &Raster) -> Result<Option<String>> {
        Ok(Some(String::new()))
    }

    /// The bytes that `decode` will read, so that those of a remote file can be fetched ahead.
    fn extents(&self, _: Request<'_>) -> Result<Vec<Extent>> {
        Ok(Vec::new())
    }

    /// About how much memory an idle handle on the raster holds.
    fn handle_bytes(&self) -> usize {
        0
    }
}

/// `Serialize` for trait objects.
pub(crate) trait ToJson {
    fn to_json(&self) -> serde_json::Result<serde_json::Value>;
}

impl<T: Serialize> ToJson for T {
    fn to_json(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(self)
    }
}

impl fmt::Debug for dyn Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// As `{name: fields}`, which `registry` reads back.
impl Serialize for dyn Encoding {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map([(self.name(), ToJson::to_json(self).map_err(S::Error::custom)?)])
    }
}

/// One array of bands on one grid. It holds no address, so that a saved index can move.
///
/// Every file has one, so what few of them say is kept behind a pointer and not saved if absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    /// That of one step in time.
    pub shape: Index,
    /// Whether it has a z axis.
    pub is_volume: bool,
    pub bands: usize,
    pub data_type: DataType,
    /// Without a CRS, it gives the voxel size and offset in the file's own space.
    pub grid: Option<Grid>,
    /// Why it has no grid although it has coordinates, as in "`lat` is not evenly spaced".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub irregular: Option<Arc<String>>,
    /// Whether a grid without a CRS places it beside other files, as a world file does.
    pub shares_plane: bool,
    /// The nanometres in the unit that the file names for a grid without a CRS. That grid is then
    /// in nanometres.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid_unit: Option<f64>,
    /// It may be NaN, and is always a value of the data type.
    pub nodata: Option<Number>,
    /// Where the bands do not agree on one: each band's own, in place of `nodata`.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub band_nodata: Box<[Option<Number>]>,
    pub meaning: Arc<Meaning>,
    /// The band, from 0, whose zeros mark the others as invalid.
    pub alpha: Option<usize>,
    /// A mask for all bands: one band of `u8` in the same shape, 0 where they are invalid.
    pub mask: Option<Box<Header>>,
    /// From fine to coarse, each with its own grid. Filled only on request.
    pub overviews: Vec<Header>,
    /// Whether values of this overview are known to be picked from the original, not blended.
    pub keeps_values: bool,
    /// When it was acquired, as the file's tags spell it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<Box<str>>,
    /// When its coordinates say that its steps are, or all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<Box<Times>>,
    /// Whether an EXIF tag has viewers show it turned or mirrored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_turned: bool,
    /// Its time axis, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Box<Steps>>,
    /// The tiling from the origin in which it is decoded. Without a z axis, z counts steps.
    pub block: Index,
    /// Whether any window can be read alone, at the cost of its own bytes.
    pub is_direct: bool,
    pub encoding: Arc<dyn Encoding>,
}

impl Header {
    /// A raster of which nothing else is known.
    pub(super) fn new(
        shape: Index,
        bands: usize,
        data_type: DataType,
        block: Index,
        encoding: Arc<dyn Encoding>,
    ) -> Self {
        Self {
            shape,
            is_volume: false,
            bands,
            data_type,
            grid: None,
            shares_plane: false,
            grid_unit: None,
            meaning: Arc::default(),
            nodata: None,
            band_nodata: Box::default(),
            alpha: None,
            mask: None,
            overviews: Vec::new(),
            keeps_values: false,
            date: None,
            times: None,
            is_turned: false,
            irregular: None,
            steps: None,
            block,
            is_direct: false,
            encoding,
        }
    }

    /// The nodata value of `bands`, counted from 0. Where they differ, it is that of most.
    pub(crate) fn nodata_of(&self, bands: &[usize]) -> Option<Number> {
        let mut own = self.own_nodata(bands);
        own.sort_unstable_by_key(|value| value.map(|value| value.to_f64().to_bits()));
        let commonest = own.chunk_by(are_same).max_by_key(|same| same.len());
        commonest.map_or(self.nodata, |same| same[0])
    }

    fn own_nodata(&self, bands: &[usize]) -> Vec<Option<Number>> {
        bands.iter().filter_map(|&band| self.band_nodata.get(band).copied()).collect()
    }

    /// Takes each band's nodata value.
    pub(super) fn set_band_nodata(&mut self, values: impl Iterator<Item = Option<Number>>) {
        let own: Box<[_]> = values.map(|value| self.data_type.nodata(value?)).collect();
        match own.iter().any(|value| !are_same(value, &own[0])) {
            true => (self.nodata, self.band_nodata) = (None, own),
            false => self.set_nodata(own.first().copied().flatten()),
        }
    }

    /// Takes `value` as nodata, if the data type has such a value. It adds to the meaning.
    pub(super) fn set_nodata(&mut self, value: Option<Number>) {
        self.nodata = value.and_then(|number| self.data_type.nodata(number));
        if let Some(other) = self.nodata.and_then(|nodata| self.data_type.unrounded(nodata))
            && !self.meaning.missing.contains(&other)
        {
            Arc::make_mut(&mut self.meaning).missing.push(other);
        }
    }

    /// Sorts overviews that cover the same ground, and hands down what they share with this.
    pub(super) fn with_overviews_placed(mut self) -> Self {
        self.overviews.sort_by_key(|overview| -overview.shape[X]);
        for overview in &mut self.overviews {
            let ratio = [X, Y].map(|axis| self.shape[axis] as f64 / overview.shape[axis] as f64);
            let coarser =
                |grid: Grid| Grid { affine: grid.affine.after(&Affine::scaling(ratio)), ..grid };
            overview.grid = self.grid.clone().map(coarser);
            (overview.nodata, overview.alpha) = (self.nodata, self.alpha);
            overview.meaning = self.meaning.clone();
            if let Some(mask) = &mut overview.mask {
                mask.grid.clone_from(&overview.grid);
            }
        }
        if let Some(mask) = &mut self.mask {
            mask.grid.clone_from(&self.grid);
        }
        self
    }

    /// One if it has no time axis.
    pub(crate) fn step_count(&self) -> u32 {
        self.steps.as_ref().map_or(1, |steps| steps.count)
    }

    /// The slices from one step to the next. Each step of a volume starts a new block.
    fn step_pitch(&self) -> i64 {
        let slices = if self.is_volume { self.block[Z] } else { 1 };
        (self.shape[Z] as u64).next_multiple_of(slices as u64) as i64
    }

    /// A window of one step, in the slices by which `decode` counts.
    pub(crate) fn at_step(&self, step: u32, window: &Window) -> Window {
        window.shifted([i64::from(step) * self.step_pitch(), 0, 0])
    }

    /// The step that such a slice belongs to, and its slice there.
    pub(super) fn step_of(&self, slice: i64) -> [i64; 2] {
        [slice / self.step_pitch(), slice % self.step_pitch()]
    }

    /// The pixels to which the blocks around such a slice are cut.
    pub(crate) fn extent_around(&self, slice: i64) -> Window {
        let mut extent = Window::of_shape(self.shape);
        if self.is_volume {
            return self.at_step(self.step_of(slice)[0] as u32, &extent);
        }
        extent.end[Z] = self.step_count().into();
        extent
    }

    pub(super) fn block_pixels(&self) -> usize {
        product(self.block.map(|side| side as usize))
    }
}

fn are_same(a: &Option<Number>, b: &Option<Number>) -> bool {
    a.zip(*b).map_or(a == b, |(a, b)| a.is_same(b))
}

/// A header, and the file that it describes.
pub(crate) struct Raster {
    /// Unique in the process.
    pub id: u64,
    pub address: Address,
    /// That of its description.
    pub version: FileVersion,
    pub header: Header,
    #[cfg_attr(not(feature = "zarr"), allow(dead_code))]
    pub opened: SystemTime,
}

/// A stretch of stored bytes.
pub(crate) struct Extent {
    pub address: Address,
    pub version: Option<FileVersion>,
    /// It may run past the end of a file whose length is not known.
    pub range: Range<u64>,
}

/// What a decode is asked for.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub raster: &'a Raster,
    pub storage: &'a Storage,
    pub window: &'a Window,
    pub bands: &'a [usize],
}

impl Raster {
    pub(crate) fn new(address: Address, version: FileVersion, header: Header) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Relaxed), address, version, header, opened: SystemTime::now() }
    }

    /// Decodes `bands`, counted from 0, of `window`: a block cut to the raster's shape, or any
    /// window inside one step if it is direct. [`Header::at_step`] says where a step lies.
    pub(crate) fn decode<'a>(
        &self,
        storage: &Storage,
        window: &Window,
        bands: &[usize],
        decoder: &'a mut Decoder,
    ) -> Result<Pixels<'a>> {
        self.header.encoding.decode(Request { raster: self, storage, window, bands }, decoder)
    }

    /// The bytes that `decode` will read for the same arguments, where that can be told.
    pub(crate) fn extents(
        &self,
        storage: &Storage,
        window: &Window,
        bands: &[usize],
    ) -> Result<Vec<Extent>> {
        self.header.encoding.extents(Request { raster: self, storage, window, bands })
    }

    pub(crate) fn decode_bytes(&self, pixels: usize, bands: &[usize]) -> usize {
        self.header.encoding.decode_bytes(&self.header, pixels, bands)
    }

    pub(crate) fn handle_bytes(&self) -> usize {
        self.header.encoding.handle_bytes()
    }

    pub(crate) fn reader(&self) -> &'static str {
        self.header.encoding.name()
    }

    pub(crate) fn codec(&self) -> String {
        self.header.encoding.codec().into()
    }

    /// Changes with its pixels, even where `version` does not. `None` if that cannot be known.
    /// It may look at every chunk.
    pub(crate) fn contents_version(&self, storage: &Storage) -> Result<Option<String>> {
        self.header.encoding.contents_version(storage, self)
    }

    pub(crate) fn metadata(&self, storage: &Storage) -> Result<Metadata> {
        let mut metadata = self.header.encoding.metadata(storage, self)?;
        let Header { meaning, bands, .. } = &self.header;
        metadata.band_names.clone_from(&meaning.band_names);
        metadata.band_names.resize(*bands, String::new());
        if meaning.scaling.iter().any(|&pair| pair != UNSCALED) {
            metadata.scaling = Some(meaning.scaling.clone());
        }
        if self.header.grid_unit.is_some() {
            metadata.unit = Some("nanometer".into());
        }
        Ok(metadata)
    }

    /// A key for handles that no other raster may use, even one of the same files.
    #[cfg(feature = "zarr")]
    pub(super) fn own_key(&self) -> FileVersion {
        FileVersion { len: self.id, ..FileVersion::default() }
    }

    /// The version of the file alone, as storage knows it.
    pub(super) fn file_version(&self) -> FileVersion {
        let tag = self.version.tag.as_ref().filter(|_| self.address.is_remote()).cloned();
        FileVersion { tag, ..self.version }
    }
}

impl<'a> Request<'a> {
    pub(super) fn open(&self) -> Result<File<'a>> {
        self.storage.open(&self.raster.address, Some(&self.raster.file_version()))
    }

    /// The error for a block that cannot be decoded.
    pub(super) fn damaged(&self, cause: impl Display) -> Error {
        let [z, y, x] = self.window.start;
        let header = &self.raster.header;
        let [step, z] = header.step_of(z);
        let step = header.steps.as_ref().map_or(String::new(), |_| format!("step {step}, "));
        let slice = if header.is_volume { format!("{step}slice {z}, ") } else { step };
        error!(
            Read,
            "{}: the block at {slice}row {y}, column {x} is damaged: {cause}; copy or write the file \
         again",
            self.raster.address
        )
    }
}
