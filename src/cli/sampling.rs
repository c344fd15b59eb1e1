//! The flags that say which windows are read, and how.

use clap::Args;

use super::{Outcome, console, data, values};
use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::geometry::Size;
use crate::loader::{Intensity, Loader, LoaderOptions};
use crate::parse::stored::changed;
use crate::sampler::{GridSampler, ListSampler, RandomSampler, Sampler};

/// The flags of a random sampler that a grid takes too.
const FOR_BOTH: [&str; 5] = ["size", "seed", "pad", "min_valid", "valid_in"];
/// Those that a list takes too.
const FOR_LISTS: [&str; 4] = ["size", "seed", "pad", "shuffle"];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    Random,
    Grid,
}

#[derive(Args)]
#[command(next_help_heading = "Sampling")]
pub(super) struct Sampling {
    #[command(flatten)]
    random: RandomSampler,
    /// Random windows, or a grid that covers every pixel
    #[arg(long, default_value = "random")]
    sampler: Method,
    /// The step of the grid [default: the size]
    #[arg(long, value_name = "N")]
    stride: Option<Size>,
    /// Give the grid's windows in a seeded order
    #[arg(long)]
    shuffle: bool,
    #[command(flatten)]
    pub part: data::Part,
    /// The epoch to read
    #[arg(long, default_value_t = 0)]
    epoch: u64,
    /// Keep only a grid's whole windows
    #[arg(long, conflicts_with = "pad")]
    no_pad: bool,
    /// Draw files whose names match in proportion to a weight; may be repeated
    #[arg(long, value_name = "REGEX=WEIGHT", value_parser = values::weighted)]
    file_weights: Vec<(String, f64)>,
    /// How often each class is drawn under --balance
    #[arg(long, value_name = "CLASS=SHARE", value_delimiter = ',', value_parser = values::weighted)]
    shares: Vec<(String, f64)>,

    #[command(flatten, next_help_heading = "Places, in place of random windows")]
    list: ListSampler,

    #[command(flatten, next_help_heading = "Reading")]
    loader: LoaderOptions,
    #[command(flatten)]
    intensity: Intensity,
    /// Normalise images with the mean and deviation of this part, or of `all` the data
    #[arg(long, value_name = "PART")]
    normalize: Option<String>,
    /// Replace classes of the layer `mask`, or of another with LAYER:FROM=TO
    #[arg(long, value_name = "FROM=TO", value_delimiter = ',', value_parser = values::remapped_in_layer, allow_hyphen_values = true)]
    remap: Vec<(String, (i64, i64))>,
}

impl Sampling {
    /// A loader that is set to the epoch. No sample is dropped, however the ranks come out.
    pub(super) fn loader(
        &self,
        dataset: &Dataset,
        batch_size: usize,
        writes_chips: bool,
    ) -> Outcome<Loader> {
        let split =
            self.part.split.as_deref().map(|path| data::load_split(path, dataset)).transpose()?;
        let part = |name: Option<&str>| match (&split, name) {
            (_, None) => Ok(dataset.clone()),
            (Some(split), Some(name)) => split.part(name),
            (None, Some(name)) => {
                bail!(Config, "there is no part `{name}` without --split; use `all`")
            }
        };
        let sampler = self.sampler(&part(self.part.part.as_deref())?)?;
        console::warn(sampler.warnings());

        let options = self.loader.clone().intensity(self.intensity.clone());
        let mut options = options.batch_size(batch_size).ragged(batch_size > 1);
        for (layer, (from, to)) in &self.remap {
            options.remap.entry(layer.clone()).or_default().insert(*from, *to);
        }
        if let Some(name) = self.normalize.as_deref() {
            options = options.normalize_with(&part((name != "all").then_some(name))?.stats()?);
        }
        if writes_chips {
            // Chips are read with their flags, so a refusal must name the memory for those too.
            options.clone().valid(true).build(&sampler)?;
        }
        let loader = options.drop_last(false).build(&sampler)?;
        console::warn(loader.warnings());
        loader.set_epoch(self.epoch);
        Ok(loader)
    }

    fn sampler(&self, dataset: &Dataset) -> Result<Sampler> {
        let random = self.random.clone();
        let random = random.file_weights(self.file_weights.clone()).shares(self.shares.clone());
        let grid = GridSampler {
            stride: self.stride.clone(),
            shuffle: self.shuffle,
            ..GridSampler::default()
        };
        if let Some(key) = changed(&self.list).keys().next() {
            if self.list.places.is_none() {
                bail!(Config, "--{} needs --places; add it", key.replace('_', "-"));
            }
            let others = changed(&random).into_iter().chain(changed(&grid)).map(|it| it.0);
            let mut others =
                others.chain(matches!(self.sampler, Method::Grid).then(|| "sampler".into()));
            if let Some(key) = others.find(|key| !FOR_LISTS.contains(&key.as_str())) {
                bail!(Config, "--{} does not apply to --places; remove it", key.replace('_', "-"));
            }
            let list = self.list.clone().size(random.size).seed(random.seed).pad(random.pad);
            return list.shuffle(self.shuffle).build(dataset);
        }
        let (set, other) = match self.sampler {
            Method::Grid => (changed(&random), "random"),
            Method::Random => (changed(&grid), "grid"),
        };
        if let Some(key) = set.keys().find(|key| !FOR_BOTH.contains(&key.as_str())) {
            let flag = key.replace('_', "-");
            bail!(
                Config,
                "--{flag} applies only to --sampler {other}; remove it, or change the sampler"
            );
        }
        let RandomSampler { size, seed, pad, min_valid, valid_in, .. } = random.clone();
        let pad = (pad || self.no_pad).then_some(pad);
        match self.sampler {
            Method::Random => random.build(dataset),
            Method::Grid => {
                GridSampler { size, seed, pad, min_valid, valid_in, ..grid }.build(dataset)
            }
        }
    }
}
