//! What to write, and how to store it.

use serde::{Deserialize, Serialize};

use crate::budget::Budget;
use crate::error::Result;
use crate::geometry::Size;
use crate::parse::setting::{keywords, setters, text_setters};
use crate::runtime::{Bytes, MemoryPlan, container};

keywords! {
    /// How blocks are compressed.
    Codec {
        /// Zstandard, at levels 1 to 22.
        Zstd = "zstd",
        /// DEFLATE, at levels 1 to 12. Zarr calls it gzip.
        Deflate = "deflate",
        /// Not at all.
        None = "none",
    }
}

keywords! {
    /// How the pixels of one level make those of the next overview.
    Reduction {
        /// The mean of the valid pixels.
        Average = "average",
        /// The first pixel.
        Nearest = "nearest",
        /// The commonest valid value, which suits classes.
        Mode = "mode",
    }
}

/// How an output is stored, and what writing it may use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct WriteOptions {
    /// The size of a tile or chunk [default: 512, and 64 for volumes]
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE"))]
    pub(crate) block: Option<Size>,
    /// Group Zarr chunks into files of this size
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE"))]
    pub(crate) shard: Option<Size>,
    /// `zstd`, `deflate` or `none` [default: zstd]
    #[cfg_attr(feature = "cli", arg(long))]
    pub(crate) codec: Option<Codec>,
    /// The codec's effort [default: 1 for zstd, 6 for deflate]
    #[cfg_attr(feature = "cli", arg(long))]
    pub(crate) level: Option<u8>,
    /// Store differences between neighbours in a GeoTIFF [default: true, but not for classes]
    #[cfg_attr(feature = "cli", arg(long, value_name = "BOOL", hide_possible_values = true))]
    #[cfg_attr(feature = "cli", arg(value_parser = clap::builder::BoolishValueParser::new()))]
    pub(crate) predictor: Option<bool>,
    /// The most overviews to build [default: all for a GeoTIFF, 0 for Zarr]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub(crate) overviews: Option<usize>,
    /// `average`, `nearest` or `mode`, for overviews [default: average, but mode for classes]
    #[cfg_attr(feature = "cli", arg(long))]
    pub(crate) resampling: Option<Reduction>,
    /// The memory budget [default: 512MiB, or a quarter of a container's limit]
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE"))]
    pub(crate) memory: Option<Bytes>,
    /// The most threads to use [default: the number of cores]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub(crate) threads: Option<usize>,
    /// Replace an existing output
    #[cfg_attr(feature = "cli", arg(long))]
    pub(crate) force: bool,
    #[serde(skip)]
    #[cfg_attr(feature = "cli", arg(skip))]
    pub(crate) budget: Option<Budget>,
}

impl WriteOptions {
    /// The defaults, which each setter names.
    pub fn new() -> Self {
        Self::default()
    }

    text_setters! {
        /// The size of a tile or chunk: by default 512 for a raster and 64 for a volume, halved
        /// until a block of all bands is at most 8 MiB.
        block: Size,
        /// The size of a Zarr shard, a multiple of the block. By default a chunk is a file.
        shard: Size,
    }

    setters! {
        /// The compression; Zstandard by default.
        codec: Codec,
        /// The codec's effort: by default 1 for Zstandard and 6 for DEFLATE.
        level: u8,
        /// Whether a GeoTIFF stores differences between neighbours; by default, unless it holds
        /// classes.
        predictor: bool,
        /// The most overviews to build. They end with the first that fits in one block. By default
        /// a GeoTIFF gets all and a Zarr store none.
        overviews: usize,
        /// How overviews are made: by default the mode for classes, and else the average.
        resampling: Reduction,
        /// The memory budget; by default 512 MiB, or a quarter of a container's limit.
        memory: Bytes,
        /// A budget to share with other work, in place of `memory`.
        budget: Budget,
        /// The most threads to use; by default the number of cores.
        threads: usize,
        /// Whether to replace an output that exists.
        force: bool,
    }

    pub(super) fn choose_budget(&self) -> Result<Budget> {
        Budget::choose(self.budget.as_ref(), self.memory, None, container::default_budget())
    }

    /// A job may use up a budget of its own, but not one that it shares.
    pub(super) fn leave_room(&self, plan: &mut MemoryPlan) {
        if self.budget.is_some() {
            plan.leave(plan.spare() / 2);
        }
    }
}
