//! What is known of a raster without its pixels.

use serde::{Deserialize, Serialize};

use super::{Encoding, product};
use crate::error::{Error, Result, bail, error};
use crate::format::DataType;
use crate::geometry::{Affine, Grid, Index, X, Y, Z};
use crate::runtime::Bytes;

/// The most pixels along an axis.
pub(crate) const MAX_SIDE: i64 = i32::MAX as i64;
pub(crate) const MAX_BANDS: usize = 65_535;
/// The most that a block may take when decoded.
pub(super) const MAX_BLOCK_BYTES: usize = 1 << 34;

/// What the user says of a file, and wants to know of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hints {
    /// The names of an array's axes, such as `zcyx`, in place of those that it gives itself.
    pub axes: Option<String>,
    /// Whether to look for overviews, and for the coarser levels of a multiscale image.
    pub overviews: bool,
}

/// One array of bands on one grid. It holds no address, so that a saved index can move.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub shape: Index,
    /// Whether it has a z axis.
    pub is_volume: bool,
    pub bands: usize,
    pub data_type: DataType,
    /// Without a CRS, it gives the voxel size and offset in the file's own space.
    pub grid: Option<Grid>,
    /// It may be NaN, and is always a value of the data type.
    #[serde(with = "crate::parse::setting::any_float")]
    pub nodata: Option<f64>,
    /// Where the bands do not agree on one: the bits of each band's own, in place of `nodata`.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub band_nodata: Box<[Option<u64>]>,
    /// The band, from 0, whose zeros mark the others as invalid.
    pub alpha: Option<usize>,
    /// A mask for all bands: one band of `u8` in the same shape, 0 where they are invalid.
    pub mask: Option<Box<Header>>,
    /// From fine to coarse, each with its own grid. Filled only on request.
    pub overviews: Vec<Header>,
    /// Whether values of this overview are known to be picked from the original, not blended.
    pub keeps_values: bool,
    /// When it was acquired, as the file's tags spell it.
    pub date: Option<String>,
    /// Its place on the array's time axis, if that has one.
    pub step: Option<u32>,
    /// The tiling from the origin in which it is decoded.
    pub block: Index,
    /// Whether any window can be read alone, at the cost of its own bytes.
    pub is_direct: bool,
    pub encoding: Encoding,
}

impl Header {
    /// A raster of which nothing else is known.
    pub(super) fn new(
        shape: Index,
        bands: usize,
        data_type: DataType,
        block: Index,
        encoding: Encoding,
    ) -> Self {
        Self {
            shape,
            is_volume: false,
            bands,
            data_type,
            grid: None,
            nodata: None,
            band_nodata: Box::default(),
            alpha: None,
            mask: None,
            overviews: Vec::new(),
            keeps_values: false,
            date: None,
            step: None,
            block,
            is_direct: false,
            encoding,
        }
    }

    /// The nodata value of `bands`, counted from 0. Where they differ, it is that of most.
    pub(crate) fn nodata_of(&self, bands: &[usize]) -> Option<f64> {
        let mut own = self.own_nodata(bands);
        own.sort_unstable();
        match own.chunk_by(PartialEq::eq).max_by_key(|same| same.len()) {
            Some(commonest) => commonest[0].map(f64::from_bits),
            None => self.nodata,
        }
    }

    /// Says so if `bands` do not all have one nodata value.
    pub(crate) fn nodata_conflict(&self, bands: &[usize]) -> Option<String> {
        let own = self.own_nodata(bands);
        own.iter().any(|value| *value != own[0]).then(|| {
            let taken = self.nodata_of(bands).map_or("none".into(), |value| value.to_string());
            format!(
                "its bands have different nodata values, and all are given that of most: {taken}"
            )
        })
    }

    fn own_nodata(&self, bands: &[usize]) -> Vec<Option<u64>> {
        bands.iter().filter_map(|&band| self.band_nodata.get(band).copied()).collect()
    }

    /// Takes each band's nodata value.
    pub(super) fn set_band_nodata(&mut self, values: impl Iterator<Item = Option<f64>>) {
        let mut fitted = |value| {
            self.set_nodata(value);
            self.nodata.map(f64::to_bits)
        };
        let own: Box<[_]> = values.map(&mut fitted).collect();
        if own.iter().any(|value| *value != own[0]) {
            (self.nodata, self.band_nodata) = (None, own);
        }
    }

    /// Takes `value` as nodata, if the data type has such a value.
    pub(super) fn set_nodata(&mut self, value: Option<f64>) {
        self.nodata = value.and_then(|value| match self.data_type {
            DataType::F32 | DataType::C64 if value.is_finite() => {
                // The largest float is often written with a few digits only.
                let largest = f64::from(f32::MAX).copysign(value);
                let value = if (value / largest - 1.0).abs() < 1e-10 { largest } else { value };
                Some(f64::from(value as f32)).filter(|value| value.is_finite())
            }
            data_type => data_type.holds(value).then_some(value),
        });
    }

    /// Marks the last band as alpha, for those rasters in which GDAL would heed it.
    pub(super) fn set_alpha(&mut self, last_is_alpha: bool) {
        let heeded = matches!((self.bands, self.data_type), (2 | 4, DataType::U8 | DataType::U16));
        self.alpha = (last_is_alpha && heeded).then(|| self.bands - 1);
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
            if let Some(mask) = &mut overview.mask {
                mask.grid.clone_from(&overview.grid);
            }
        }
        if let Some(mask) = &mut self.mask {
            mask.grid.clone_from(&self.grid);
        }
        self
    }

    /// Refuses sizes beyond the limits.
    pub(super) fn check(&self) -> Result<()> {
        let [depth, height, width] = self.shape;
        if self.shape.iter().chain(&self.block).any(|side| !(1..=MAX_SIDE).contains(side)) {
            bail!(
                Read,
                "has {depth} x {height} x {width} pixels in blocks of {:?}, but each side must be \
                 from 1 to {MAX_SIDE}; check that the file is whole",
                self.block
            );
        }
        if !(1..=MAX_BANDS).contains(&self.bands) {
            bail!(Read, "has {} bands, but the limit is {MAX_BANDS}; check its axes", self.bands);
        }
        let bytes = product([self.block_pixels(), self.data_type.size()]);
        if !self.is_direct && bytes > MAX_BLOCK_BYTES {
            return Err(oversized(bytes));
        }
        self.mask.as_deref().into_iter().chain(&self.overviews).try_for_each(Self::check)
    }

    /// Whether its parts agree with each other as the decoders expect, for a file of `len` bytes.
    /// It comes after `check`.
    pub(super) fn is_consistent(&self, len: u64) -> bool {
        let is_mask = |mask: &Self| {
            (mask.shape, mask.bands, mask.data_type) == (self.shape, 1, DataType::U8)
                && mask.is_consistent(len)
        };
        let is_level = |level: &Self| {
            (level.is_volume, level.bands, level.data_type)
                == (self.is_volume, self.bands, self.data_type)
                && level.is_consistent(len)
        };
        (self.is_volume || [self.shape[Z], self.block[Z]] == [1; 2])
            && self.alpha.is_none_or(|band| band < self.bands)
            && self.grid.as_ref().is_none_or(|grid| grid.depth.step.is_normal())
            && self.mask.as_deref().is_none_or(is_mask)
            && self.overviews.iter().all(is_level)
            && match &self.encoding {
                Encoding::Tiff(layout) => layout.fits(self, len),
                Encoding::Gdal(layout) => layout.fits(self),
                #[cfg(feature = "zarr")]
                Encoding::Zarr(layout) => layout.fits(self),
                #[cfg(feature = "hdf5")]
                Encoding::Hdf5(layout) => layout.fits(self, len),
            }
    }

    pub(super) fn block_pixels(&self) -> usize {
        product(self.block.map(|side| side as usize))
    }
}

/// The error for blocks of `bytes`, which is over the limit.
pub(super) fn oversized(bytes: usize) -> Error {
    let [bytes, limit] = [bytes, MAX_BLOCK_BYTES].map(Bytes::rounded);
    error!(Read, "has blocks of {bytes}, but the limit is {limit}; store it in smaller blocks")
}
