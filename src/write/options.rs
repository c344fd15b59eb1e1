//! What to write, and how to store it.

use serde::{Deserialize, Serialize};

use crate::budget::Budget;
use crate::error::Result;
use crate::geometry::Size;
use crate::parse::setting::{keywords, options};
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

options! {
    /// How an output is stored, and what writing it may use.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "cli", derive(clap::Args))]
    pub struct WriteOptions {
        /// The size of a tile or chunk: by default 512 for a raster and 64 for a volume, halved
        /// until a block of all bands is at most 8 MiB.
        #[arg(long, value_name = "SIZE")]
        block: Option<Size> => into(Size),
        /// The size of a Zarr shard, a multiple of the block. By default a chunk is a file.
        #[arg(long, value_name = "SIZE")]
        shard: Option<Size> => into(Size),
        /// The compression: `zstd`, `deflate` or `none`. The default is `zstd`.
        #[arg(long)]
        codec: Option<Codec> => set(Codec),
        /// The codec's effort: by default 1 for `zstd` and 6 for `deflate`.
        #[arg(long)]
        level: Option<u8> => set(u8),
        /// Whether a GeoTIFF stores differences between neighbours; by default, unless it has
        /// colours.
        #[arg(long, value_name = "BOOL", hide_possible_values = true)]
        #[arg(value_parser = clap::builder::BoolishValueParser::new())]
        predictor: Option<bool> => set(bool),
        /// The most overviews to build. They end with the first that fits in one block. By default
        /// a GeoTIFF gets all and a Zarr store none.
        #[arg(long, value_name = "N")]
        overviews: Option<usize> => set(usize),
        /// How overviews are made: `average`, `nearest` or `mode`. The default is the mode for
        /// values with colours and for one band of whole numbers with no scale, and else the average.
        #[arg(long)]
        resampling: Option<Reduction> => set(Reduction),
        /// The memory budget; by default 512 MiB, or a quarter of a container's limit.
        #[arg(long, value_name = "SIZE")]
        memory: Option<Bytes> => set(Bytes),
        /// The most threads to use; by default the number of cores.
        #[arg(long, value_name = "N")]
        threads: Option<usize> => set(usize),
        /// Replaces an earlier output, but no folder that holds anything else.
        #[arg(long)]
        force: bool => set(bool),
        /// A budget to share with other work, in place of `memory`.
        #[serde(skip)]
        #[arg(skip)]
        budget: Option<Budget> => set(Budget),
    }
}

impl WriteOptions {
    /// The defaults, which each setter names.
    pub fn new() -> Self {
        Self::default()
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
