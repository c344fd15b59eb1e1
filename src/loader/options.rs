//! The settings of a loader.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Intensity, Normalize, Sample};
use crate::budget::Budget;
use crate::error::Result;
use crate::parse::setting::{self, options};
use crate::runtime::Bytes;
use crate::survey::{LayerStats, Stats};

type Change = dyn Fn(&mut Sample<'_>) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Transform(pub Arc<Change>);

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transform")
    }
}

options! {
    /// The settings of a [`Loader`](super::Loader). None of them changes which windows a sample has.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "cli", derive(clap::Args), group(skip))]
    pub struct LoaderOptions {
        /// The samples in a batch, for this rank.
        #[arg(skip)]
        batch_size: usize = 1 => set(usize),
        /// Drops a last step that cannot be filled. By default only several ranks do so, and only
        /// in training; they pad a [fixed](crate::Sampler::is_fixed) sampler, and mark the padding.
        #[arg(skip)]
        drop_last: Option<bool> => set(bool),
        /// This process's number. It takes the samples `rank`, `rank + world_size` and so on.
        #[arg(long, default_value_t = 0)]
        rank: u64 => set(u64),
        /// The number of processes that share each epoch.
        #[arg(long, default_value_t = 1)]
        world_size: u64 = 1 => set(u64),
        /// The ranks that share this machine's cores and memory, unless their launcher says so.
        #[arg(skip)]
        local_ranks: Option<usize> => set(usize),
        /// The further batches that the caller would like to work on at once. The budget counts as
        /// many as it has room for, and [`Batches::ahead`](super::Batches::ahead) tells them.
        #[arg(skip)]
        ahead: usize => set(usize),
        /// The most threads to use. The default is one for each of this rank's cores.
        #[arg(long, value_name = "N")]
        threads: Option<usize> => set(usize),
        /// The size of a budget of its own. The default is the dataset's setting, or else
        /// [what the job needs](Self::default_memory).
        #[arg(skip)]
        memory: Option<Bytes> => set(Bytes),
        /// The most files that a budget of its own keeps open. The default is a quarter of the
        /// limit, up to 1,024.
        #[arg(long, value_name = "N")]
        max_open_files: Option<usize> => set(usize),
        /// Gives images as float32 after their scale and offset, with 0 where they are invalid.
        /// Classes become int64, with `no_label` where there is no label or no image.
        #[arg(long)]
        cast: bool => set(bool),
        #[arg(skip)]
        normalize: IndexMap<String, Normalize>,
        #[arg(skip)]
        remap: IndexMap<String, BTreeMap<i64, i64>>,
        /// Casts labels, and gives them this value wherever they or an image are invalid. Unlike
        /// `no_label`, it also replaces a mask's own nodata value, which may be its background.
        #[arg(long, value_name = "CLASS", allow_negative_numbers = true)]
        ignore: Option<i64> => set(i64),
        /// The class that a cast gives where there is no label or no image, unless `ignore` is set.
        /// The default is -100, which PyTorch's cross-entropy leaves out.
        #[arg(long, value_name = "CLASS", allow_negative_numbers = true)]
        no_label: Option<i64> => set(i64),
        /// Mirrors each sample at random along each axis.
        #[arg(long)]
        flips: bool => set(bool),
        /// Turns each sample by a random number of quarter turns.
        #[arg(long)]
        turns: bool => set(bool),
        /// Changes the gain, shift, gamma and noise of images at random. They must be cast.
        #[arg(skip)]
        intensity: Intensity => set(Intensity),
        /// Leaves out boxes of which a window shows less than this share.
        #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
        min_visible: f64 => set(f64),
        /// Adds `LAYER_valid` for each layer: 1 where a pixel is valid, else 0.
        #[arg(long)]
        valid: bool => set(bool),
        /// Adds `counted`, which is 1 just once for each pixel of the part over a grid's epoch.
        #[arg(long)]
        counted: bool => set(bool),
        /// Gives each label just once over an epoch of all ranks, so that a plain metric is right.
        /// Where a grid's pixel comes again or is padding, masks hold the `ignore` value, and a
        /// sample with boxes or instances is blank. Ranks drop no sample and add none.
        #[arg(long)]
        once: bool => set(bool),
        /// Lets samples differ in shape, and pads them to the largest of their batch.
        #[arg(skip)]
        ragged: bool => set(bool),
        /// Adds what models ask for beside pixels: `lonlat`, and for each image layer `LAYER_date`,
        /// `LAYER_days`, `LAYER_gsd` and `LAYER_wavelengths`.
        #[arg(long)]
        metadata: bool => set(bool),
        /// Adds these small arrays, which lie beside the first image layer's array in each file.
        #[serde(deserialize_with = "setting::texts")]
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        side_arrays: Vec<String> => texts(),
        /// Puts the attributes of each sample's file into its [`Meta`](super::Meta).
        #[arg(skip)]
        attributes: bool => set(bool),
        /// A budget to share with other work. The default is the dataset's, if that has one.
        #[serde(skip)]
        #[arg(skip)]
        budget: Option<Budget> => set(Budget),
        #[serde(skip)]
        #[arg(skip)]
        transform: Option<Transform>,
    }
}

impl LoaderOptions {
    /// Batches of one sample, with the files' own values, in the dataset's budget.
    pub fn new() -> Self {
        Self::default()
    }

    /// Casts an image layer to `f32`, and then normalises it.
    #[must_use]
    pub fn normalize(mut self, layer: impl Into<String>, normalize: Normalize) -> Self {
        self.normalize.insert(layer.into(), normalize);
        self
    }

    /// Normalises every image layer of real numbers with its figures, which should be the train
    /// part's.
    #[must_use]
    pub fn normalize_with(mut self, stats: &Stats) -> Self {
        let is_real_image =
            |layer: &LayerStats| !layer.bands.is_empty() && !layer.is_complex && !layer.is_mask;
        for (name, layer) in stats.layers.iter().filter(|(_, layer)| is_real_image(layer)) {
            let figures = layer
                .bands
                .iter()
                .map(|band| (band.mean, if band.std > 0.0 { band.std } else { 1.0 }));
            let (mean, std): (Vec<_>, Vec<_>) = figures.unzip();
            self.normalize.insert(name.clone(), Normalize::new(mean, std));
        }
        self
    }

    /// Casts a layer of classes to `i64`, and replaces those listed. Others stay as they are.
    #[must_use]
    pub fn remap(
        mut self,
        layer: impl Into<String>,
        classes: impl IntoIterator<Item = (i64, i64)>,
    ) -> Self {
        self.remap.insert(layer.into(), classes.into_iter().collect());
        self
    }

    /// Runs `transform` on each sample, on the loader's threads, after all else. For results that
    /// repeat, take randomness from the sample's [`seed`](super::Meta::seed).
    #[must_use]
    pub fn transform(
        mut self,
        transform: impl Fn(&mut Sample<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.transform = Some(Transform(Arc::new(transform)));
        self
    }
}
