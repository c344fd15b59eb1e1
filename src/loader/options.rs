//! The settings of a loader.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Normalize, Sample};
use crate::budget::Budget;
use crate::error::Result;
use crate::parse::setting::setters;
use crate::runtime::Bytes;
use crate::survey::{LayerStats, Stats};

type Change = dyn Fn(&mut Sample<'_>) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(super) struct Transform(pub Arc<Change>);

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transform")
    }
}

/// The settings of a [`Loader`](super::Loader). None of them changes which windows a sample has.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoaderOptions {
    pub(super) batch_size: usize,
    pub(super) drop_last: Option<bool>,
    pub(super) rank: u64,
    pub(super) world_size: u64,
    pub(super) threads: Option<usize>,
    pub(super) memory: Option<Bytes>,
    pub(super) max_open_files: Option<usize>,
    pub(super) cast: bool,
    pub(super) normalize: IndexMap<String, Normalize>,
    pub(super) remap: IndexMap<String, BTreeMap<i64, i64>>,
    pub(super) ignore: Option<i64>,
    pub(super) flips: bool,
    pub(super) turns: bool,
    pub(super) valid: bool,
    pub(super) counted: bool,
    pub(super) once: bool,
    pub(super) ragged: bool,
    pub(super) attributes: bool,
    #[serde(skip)]
    pub(super) budget: Option<Budget>,
    #[serde(skip)]
    pub(super) transform: Option<Transform>,
}

impl Default for LoaderOptions {
    fn default() -> Self {
        Self {
            batch_size: 1,
            drop_last: None,
            rank: 0,
            world_size: 1,
            threads: None,
            memory: None,
            max_open_files: None,
            cast: false,
            normalize: IndexMap::new(),
            remap: IndexMap::new(),
            ignore: None,
            flips: false,
            turns: false,
            valid: false,
            counted: false,
            once: false,
            ragged: false,
            attributes: false,
            budget: None,
            transform: None,
        }
    }
}

impl LoaderOptions {
    /// Batches of one sample, with the files' own values, in the dataset's budget.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The samples in a batch, for this rank.
        batch_size: usize,
        /// Drops a last step that cannot be filled. By default only several ranks do so, and only
        /// in training; they pad a [fixed](crate::Sampler::is_fixed) sampler, and mark the padding.
        drop_last: bool,
        /// This process's number. It takes the samples `rank`, `rank + world_size` and so on.
        rank: u64,
        /// The number of processes.
        world_size: u64,
        /// The most threads to use. The default is one for each core.
        threads: usize,
        /// The size of a budget of its own. The default is the dataset's setting.
        memory: Bytes,
        /// The most files that a budget of its own keeps open.
        max_open_files: usize,
        /// A budget to share with other work. The default is the dataset's, if that has one.
        budget: Budget,
        /// Gives images as `f32` after their layer's scale and offset, with 0 where they are
        /// invalid, and masks as `i64`.
        cast: bool,
        /// Gives masks as `i64`, with this value where they or an image are invalid.
        ignore: i64,
        /// Mirrors each sample at random along each axis.
        flips: bool,
        /// Turns each sample by a random number of quarter turns.
        turns: bool,
        /// Adds `LAYER_valid` for each layer: 1 where a pixel is valid, else 0.
        valid: bool,
        /// Adds `counted`, which is 1 just once for each pixel of the part over a grid's epoch.
        counted: bool,
        /// Gives each label just once over an epoch of all ranks, so that a plain metric is right.
        /// Where a grid's pixel comes again or is padding, masks hold [`ignore`](Self::ignore), and
        /// a sample with boxes or instances is blank. Ranks drop no sample and add none.
        once: bool,
        /// Lets samples differ in shape, and pads them to the largest of their batch.
        ragged: bool,
        /// Puts the attributes of each sample's file into its [`Meta`](super::Meta).
        attributes: bool,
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
        let is_real_image = |layer: &LayerStats| !layer.bands.is_empty() && !layer.is_complex;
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
