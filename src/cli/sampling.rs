//! The flags that say which windows are read.

use std::path::PathBuf;

use clap::Args;

use super::reading::Reading;
use super::values::{self, set_given};
use super::{Outcome, console, data};
use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::geometry::Size;
use crate::loader::Loader;
use crate::sampler::{Align, GridSampler, Order, RandomSampler, Sampler, Weight};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    Random,
    Grid,
}

#[derive(Args)]
#[command(next_help_heading = "Sampling")]
pub(super) struct Sampling {
    /// The window in pixels: one number, y,x or z,y,x. `all` spans each file
    #[arg(long, default_value = "256")]
    size: Size,
    /// Random samples in an epoch, over all ranks [default: as many as tile the data]
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Random windows, or a grid that covers every pixel
    #[arg(long, default_value = "random")]
    sampler: Method,
    /// The step of the grid [default: the size]
    #[arg(long, value_name = "N")]
    stride: Option<Size>,
    /// Give the grid's windows in a seeded order
    #[arg(long)]
    shuffle: bool,
    /// A split file, or polygons with a `part` column
    #[arg(long, value_name = "FILE", requires = "part")]
    pub split: Option<PathBuf>,
    /// The part to sample. `a,b` joins parts, and `not:a` is all others
    #[arg(long, value_name = "NAME", requires = "split")]
    part: Option<String>,
    #[arg(long, default_value_t = 0, help = "Decides every position and flip")]
    seed: u64,
    #[arg(long, default_value_t = 0, help = "The epoch to read")]
    epoch: u64,
    #[arg(long, default_value_t = 0, help = "This process's number, from 0")]
    rank: u64,
    #[arg(long, default_value_t = 1, help = "The number of processes that share the epoch")]
    world_size: u64,
    /// `random`, or `pooled` for a few neighbourhoods at a time [default: random]
    #[arg(long)]
    order: Option<Order>,
    /// The neighbourhoods of a pooled order [default: 16]
    #[arg(long, value_name = "N")]
    mix: Option<u32>,
    /// `none`, or `block` to touch as few blocks as possible [default: none]
    #[arg(long)]
    align: Option<Align>,
    /// The least share of valid pixels in a window
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    min_valid: f64,
    /// The layers in which pixels must be valid [default: all images]
    #[arg(long, value_name = "LAYER", value_delimiter = ',')]
    valid_in: Vec<String>,
    /// Pad windows where no whole one fits, as a grid does by default
    #[arg(long)]
    pad: bool,
    /// Keep only a grid's whole windows
    #[arg(long, conflicts_with = "pad")]
    no_pad: bool,
    /// Spread windows evenly by `position`, `area` or `file` [default: position]
    #[arg(long)]
    weight: Option<Weight>,
    /// Draw files whose names match in proportion to a weight; may be repeated
    #[arg(long, value_name = "REGEX=WEIGHT", value_parser = values::weighted)]
    file_weights: Vec<(String, f64)>,
    /// Centre windows on pixels in proportion to this layer's values
    #[arg(long, value_name = "LAYER")]
    weight_layer: Option<String>,
    /// Centre windows on each class of this layer equally often
    #[arg(long, value_name = "LAYER")]
    balance: Option<String>,
    /// How often each class is drawn under --balance
    #[arg(long, value_name = "CLASS=SHARE", value_delimiter = ',', value_parser = values::weighted)]
    shares: Vec<(String, f64)>,
    /// Centre windows on the features of this layer
    #[arg(long, value_name = "LAYER")]
    centre_on: Option<String>,
    /// How far a centre may be off, in pixels
    #[arg(long, value_name = "N")]
    jitter: Option<u32>,

    #[command(flatten)]
    reading: Reading,
}

impl Sampling {
    /// A loader that is set to the epoch. No sample is dropped, however the ranks come out.
    pub(super) fn loader(&self, dataset: &Dataset, batch_size: usize) -> Outcome<Loader> {
        let split =
            self.split.as_deref().map(|path| data::load_split(path, dataset)).transpose()?;
        let part = |name: Option<&str>| match (&split, name) {
            (_, None) => Ok(dataset.clone()),
            (Some(split), Some(name)) => split.part(name),
            (None, Some(name)) => {
                bail!(Config, "there is no part `{name}` without --split; use `all`")
            }
        };
        let sampler = self.sampler(&part(self.part.as_deref())?)?;
        console::warn(sampler.warnings());

        let stats = |name: &str| part(Some(name).filter(|name| *name != "all"))?.stats();
        let options = self.reading.options(stats)?.batch_size(batch_size).ragged(batch_size > 1);
        let options = options.rank(self.rank).world_size(self.world_size).drop_last(false);
        let loader = options.build(&sampler)?;
        console::warn(loader.warnings());
        loader.set_epoch(self.epoch);
        Ok(loader)
    }

    fn sampler(&self, dataset: &Dataset) -> Result<Sampler> {
        let for_random = [
            ("--count", self.count.is_some()),
            ("--order", self.order.is_some_and(|order| order != Order::Random)),
            ("--mix", self.mix.is_some()),
            ("--align", self.align.is_some_and(|align| align != Align::None)),
            ("--weight", self.weight.is_some()),
            ("--file-weights", !self.file_weights.is_empty()),
            ("--weight-layer", self.weight_layer.is_some()),
            ("--balance", self.balance.is_some()),
            ("--shares", !self.shares.is_empty()),
            ("--centre-on", self.centre_on.is_some()),
            ("--jitter", self.jitter.is_some()),
        ];
        let for_grid = [("--stride", self.stride.is_some()), ("--shuffle", self.shuffle)];
        let (misplaced, other) = if self.sampler == Method::Grid {
            (&for_random[..], "random")
        } else {
            (&for_grid[..], "grid")
        };
        if let Some((flag, _)) = misplaced.iter().find(|(_, is_given)| *is_given) {
            bail!(
                Config,
                "{flag} applies only to --sampler {other}; remove it, or change the sampler"
            );
        }
        if self.sampler == Method::Grid {
            let mut grid = GridSampler::new(self.size.clone()).shuffle(self.shuffle);
            grid = grid.seed(self.seed).min_valid(self.min_valid).valid_in(&self.valid_in);
            set_given!(grid, self, stride);
            return if self.pad || self.no_pad { grid.pad(self.pad) } else { grid }.build(dataset);
        }
        let mut random = RandomSampler::new(self.size.clone()).pad(self.pad);
        random = random.seed(self.seed).min_valid(self.min_valid).valid_in(&self.valid_in);
        random = random.file_weights(self.file_weights.clone()).shares(self.shares.clone());
        set_given!(random, self, count, order, mix, align, weight);
        set_given!(random, self, weight_layer, balance, centre_on, jitter);
        random.build(dataset)
    }
}
