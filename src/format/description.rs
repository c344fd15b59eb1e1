//! What describing a raster takes and gives, and the checks that the result must pass.

use serde::{Deserialize, Serialize};

use super::limits::{MAX_BANDS, MAX_BLOCK_BYTES, MAX_SIDE, oversized, product};
use super::{DataType, Header};
use crate::error::{Result, bail};
use crate::geometry::Z;
use crate::storage::{Address, FileVersion};

/// What the user says of a file, and wants to know of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hints {
    /// The names of an array's axes, such as `zcyx`, in place of those that it gives itself.
    pub axes: Option<String>,
    /// Whether to look for overviews, and for the coarser levels of a multiscale image.
    pub overviews: bool,
    /// Whether a scene that has only control points or RPCs is left as it is stored.
    pub ignore_control_points: bool,
}

/// An address that may lead into a file or a folder of arrays.
#[cfg_attr(not(feature = "hdf5"), allow(dead_code))]
pub(crate) struct ArrayPath<'a> {
    pub address: &'a Address,
    /// The file or folder.
    pub outer: Address,
    /// The rest of the address, which may be empty.
    pub inner: String,
}

/// What reading the start of a file gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    /// For a local file, its tag stands for the sidecar files.
    pub version: FileVersion,
    pub header: Header,
}

impl Description {
    /// Whether `describe` could have given it. One from a saved index is not used otherwise.
    pub(crate) fn is_sound(&self) -> bool {
        self.header.check().is_ok() && self.header.is_consistent(self.version.len)
    }
}

impl Header {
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
    fn is_consistent(&self, len: u64) -> bool {
        let is_mask = |mask: &Self| {
            (mask.shape, mask.bands, mask.data_type) == (self.shape, 1, DataType::U8)
                && mask.is_consistent(len)
        };
        let is_level = |level: &Self| {
            (level.is_volume, level.bands, level.data_type)
                == (self.is_volume, self.bands, self.data_type)
                && level.is_consistent(len)
        };
        (self.is_volume || (self.shape[Z] == 1 && (self.block[Z] == 1 || self.steps.is_some())))
            && self.times.as_ref().is_none_or(|times| times.fits(self.step_count() as usize))
            && self.meaning.fits(self.bands)
            && self.alpha.is_none_or(|band| band < self.bands)
            && self.grid.as_ref().is_none_or(|grid| grid.depth.step.is_normal())
            && self.mask.as_deref().is_none_or(is_mask)
            && self.overviews.iter().all(is_level)
            && self.encoding.fits(self, len)
    }
}
