//! The flags that say how windows are read, and what a sample holds.

use clap::Args;

use super::values::{self, set_given};
use crate::error::Result;
use crate::loader::LoaderOptions;
use crate::survey::Stats;

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub(super) struct Reading {
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The most files to keep open [default: a quarter of the limit, up to 1024]
    #[arg(long, value_name = "N")]
    max_open_files: Option<usize>,
    /// Give images as float32 after their scale and offset, and masks as int64
    #[arg(long)]
    cast: bool,
    /// Normalise images with the mean and deviation of this part, or of `all` the data
    #[arg(long, value_name = "PART")]
    normalize: Option<String>,
    /// Replace classes of the layer `mask`, or of another with LAYER:FROM=TO
    #[arg(long, value_name = "FROM=TO", value_delimiter = ',', value_parser = values::remapped_in_layer, allow_hyphen_values = true)]
    remap: Vec<(String, (i64, i64))>,
    /// Give masks this value where they or an image are invalid
    #[arg(long, value_name = "CLASS", allow_negative_numbers = true)]
    ignore: Option<i64>,
    /// Mirror samples at random
    #[arg(long)]
    flips: bool,
    /// Turn samples by random quarter turns
    #[arg(long)]
    turns: bool,
    /// Add LAYER_valid, which marks each layer's valid pixels
    #[arg(long)]
    valid: bool,
    /// Add `counted`, which marks each pixel in just one window of the grid
    #[arg(long)]
    counted: bool,
    /// Give each label just once: masks get the --ignore value where windows overlap
    #[arg(long)]
    once: bool,
}

impl Reading {
    /// `stats` measures the part of a name.
    pub(super) fn options(
        &self,
        stats: impl FnOnce(&str) -> Result<Stats>,
    ) -> Result<LoaderOptions> {
        let mut options = LoaderOptions::new()
            .cast(self.cast)
            .flips(self.flips)
            .turns(self.turns)
            .valid(self.valid)
            .counted(self.counted)
            .once(self.once);
        set_given!(options, self, threads, max_open_files, ignore);
        for (layer, ..) in &self.remap {
            let pairs = self.remap.iter().filter(|pair| pair.0 == *layer);
            options = options.remap(layer, pairs.map(|pair| pair.1));
        }
        let stats = self.normalize.as_deref().map(stats).transpose()?;
        Ok(stats.iter().fold(options, LoaderOptions::normalize_with))
    }
}
