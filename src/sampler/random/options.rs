//! The settings of windows at random positions.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::draws::{Draws, Pool};
use super::focus::Focus;
use super::proposals::{Proposals, file_weights};
use super::{Align, Weight};
use crate::dataset::{Dataset, Kind, SampleShape};
use crate::error::{Result, bail};
use crate::geometry::Size;
use crate::parse::setting::{self, keywords, options};
use crate::parse::stored::changed_settings;
use crate::sampler::deformations::{Deformations, Elastic};
use crate::sampler::filter::Filter;
use crate::sampler::sequence::{Reads, check_count};
use crate::sampler::warnings::nothing_fits;
use crate::sampler::{SampleSpace, Sampler};
use crate::survey::Measure;

const USUAL_MIX: u32 = 16;
const MAX_VIEWS: u32 = 64;
const MAX_JITTER: u32 = 1 << 20;
/// The side of a neighbourhood, in windows: of a raster, and of a volume.
const NEIGHBOURHOOD: [i64; 2] = [8, 4];

keywords! {
    /// The order in which random windows come.
    Order {
        /// Each is independent of all others.
        Random = "random",
        /// They come from a few neighbourhoods at a time, so that fewer blocks are decoded. Every
        /// position is as likely as before, but a model may learn less from each step.
        Pooled = "pooled",
    }
}

options! {
    /// The settings of a [`Sampler`] that draws evenly over every position that a window can take.
    ///
    /// ```
    /// # let data = quadrat::Config::load("data/quadrat.toml")?.open()?;
    /// let sampler = quadrat::RandomSampler::new(64).count(1000).seed(7).build(&data)?;
    /// assert_eq!(sampler.len(), 1000);
    /// # Ok::<(), quadrat::Error>(())
    /// ```
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "cli", derive(clap::Args), group(skip))]
    pub struct RandomSampler {
        /// The window in pixels: one number, y,x or z,y,x. `all` spans each file.
        #[arg(long, default_value = "256")]
        size: Size = 256.into(),
        /// The samples in an epoch, over all ranks. The default is as many as would tile the data.
        #[arg(long, value_name = "N")]
        count: Option<u64> => set(u64),
        /// Decides every position, flip and date.
        #[arg(long, default_value_t = 0)]
        seed: u64 => set(u64),
        /// Gives the same samples in every epoch, for validation.
        #[arg(skip)]
        fixed: bool => set(bool),
        /// Pads windows where a scene is too small for them, or a wider layer runs out.
        #[arg(long)]
        pad: bool => set(bool),
        /// `block` keeps to positions that touch as few blocks as possible; `none` takes any.
        #[arg(long, default_value = "none")]
        align: Align = Align::None => set(Align),
        /// `random`, or `pooled` for a few neighbourhoods at a time.
        #[arg(long, default_value = "random")]
        order: Order = Order::Random => set(Order),
        /// The neighbourhoods that a pooled order keeps open at once. The default is 16.
        #[arg(long, value_name = "N", default_value_t = USUAL_MIX, hide_default_value = true)]
        mix: u32 = USUAL_MIX => set(u32),
        /// The least share of a window's pixels that must be valid.
        #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
        min_valid: f64 => set(f64),
        /// The layers in which a pixel must be valid to count. The default is all images.
        #[serde(deserialize_with = "setting::texts")]
        #[arg(long, value_name = "LAYER", value_delimiter = ',')]
        valid_in: Vec<String> => texts(),
        /// Spreads windows evenly by `position`, `area` or `file`.
        #[arg(long, default_value = "position")]
        weight: Weight = Weight::Position => set(Weight),
        /// Draws each file in proportion to the weight of the first regular expression that its
        /// name matches, or to 1.
        #[arg(skip)]
        file_weights: IndexMap<String, f64> => named(f64),
        /// Centres windows on pixels drawn in proportion to this layer's values.
        #[arg(long, value_name = "LAYER")]
        weight_layer: Option<String> => into(String),
        /// Centres windows on each class of this layer equally often, or by `shares`.
        #[arg(long, value_name = "LAYER")]
        balance: Option<String> => into(String),
        /// How often each class is drawn under `balance`. Others are never drawn.
        #[arg(skip)]
        shares: IndexMap<String, f64> => named(f64),
        /// Centres windows on the features of this vector layer.
        #[arg(long, value_name = "LAYER")]
        centre_on: Option<String> => into(String),
        /// How many pixels a chosen pixel or feature may lie from the window's centre, on each
        /// axis.
        #[arg(long, value_name = "N", default_value_t = 0)]
        jitter: u32 => set(u32),
        /// Rotates windows by up to this many degrees either way, or by an angle in a range
        #[serde(deserialize_with = "setting::numbers")]
        #[arg(long, value_name = "N|LOW,HIGH", value_delimiter = ',', allow_hyphen_values = true)]
        rotate: Vec<f64>,
        /// The same about the y and x axes of a volume
        #[serde(deserialize_with = "setting::numbers")]
        #[arg(long, value_name = "N|LOW,HIGH", value_delimiter = ',', allow_hyphen_values = true)]
        tilt: Vec<f64>,
        /// Enlarges what windows show by a factor in this range
        #[serde(deserialize_with = "setting::numbers")]
        #[arg(long, value_name = "LOW,HIGH", value_delimiter = ',')]
        scale: Vec<f64>,
        /// Bends windows smoothly: points that lie a spacing apart move by about sigma pixels.
        #[arg(long, value_name = "SPACING/SIGMA")]
        elastic: Option<Elastic> => set(Elastic),
        /// Reads each position this many times, each with its own augmentation and dates. Arrays
        /// then have the views as their second axis.
        #[arg(long, value_name = "N", default_value_t = 1)]
        views: u32 = 1 => set(u32),
    }
}

impl RandomSampler {
    /// Windows of `size` pixels, in each layer that has no size of its own.
    pub fn new(size: impl Into<Size>) -> Self {
        Self { size: size.into(), ..Self::default() }
    }

    /// Rotates windows by an angle in this range, in degrees. Above 0, what they show turns
    /// anticlockwise.
    #[must_use]
    pub fn rotate(self, degrees: RangeInclusive<f64>) -> Self {
        Self { rotate: setting::ends(degrees), ..self }
    }

    /// The same about the y and x axes of a volume.
    #[must_use]
    pub fn tilt(self, degrees: RangeInclusive<f64>) -> Self {
        Self { tilt: setting::ends(degrees), ..self }
    }

    /// Enlarges what windows show by a factor in this range.
    #[must_use]
    pub fn scale(self, factors: RangeInclusive<f64>) -> Self {
        Self { scale: setting::ends(factors), ..self }
    }

    /// Finds where windows can lie in a dataset or a part. It fails if there is no such place.
    pub fn build(&self, dataset: &Dataset) -> Result<Sampler> {
        let mut space = SampleSpace::new(dataset, self.size.clone())?;
        space.shape.pad = self.pad;
        let ranges = [&self.rotate[..], &self.tilt, &self.scale];
        space.deformations =
            Deformations::new(dataset, &space.shape, ranges, self.elastic.as_ref())?;
        space.views = self.views as usize;
        let shape = &space.shape;
        let file_weights = file_weights(dataset, &self.file_weights)?;
        self.check(shape, file_weights.is_some())?;
        dataset.formats()?;
        let proposals = Proposals::new(&space, self.align, self.weight, file_weights.as_deref())?;
        if proposals.positions == 0 {
            return Err(nothing_fits(&space, &self.size));
        } else if proposals.is_empty() {
            bail!(Config, "every file of {} has a weight of 0; give one more", dataset.title());
        }
        let side =
            |side: i64| if side > 1 { NEIGHBOURHOOD[usize::from(shape.has_depth)] } else { 1 };
        let mut draws = Draws {
            space: space.clone(),
            count: self.count.unwrap_or(proposals.tiles.ceil() as u64),
            is_fixed: self.fixed,
            focus: self.focus(dataset)?,
            filter: Filter::new(dataset, self.min_valid, &self.valid_in)?,
            pool: (self.order == Order::Pooled)
                .then(|| Pool { mix: self.mix.into(), windows: shape.anchor().map(side) }),
            proposals,
            unfit: 0.0,
        };
        draws.unfit = draws.try_deformations(self.seed)?;
        draws.try_out(self.seed)?;
        let mix = draws.pool.as_ref().map(|pool| pool.mix);
        let reads = Reads { layers: draws.layers(), filter: draws.filter.clone(), mix };
        Sampler::reading(&space, draws, self.seed, &changed_settings(self), reads)
    }

    fn check(&self, shape: &SampleShape, has_file_weights: bool) -> Result<()> {
        self.count.map_or(Ok(()), check_count)?;
        if !(1..=MAX_VIEWS).contains(&self.views) {
            bail!(Config, "views is {}; it must be from 1 to {MAX_VIEWS}", self.views);
        }
        if self.mix == 0 {
            bail!(Config, "mix is 0; it must be at least 1");
        }
        if self.mix != USUAL_MIX && self.order != Order::Pooled {
            bail!(Config, "`mix` needs a pooled order; set order to `pooled`");
        }
        if self.jitter > MAX_JITTER {
            bail!(Config, "jitter is {}; it must be at most {MAX_JITTER} pixels", self.jitter);
        }
        if has_file_weights && self.weight == Weight::Area {
            bail!(Config, "weights by area cannot be combined with weights by file; keep one");
        }
        let is_focused = self.balance.is_some() || self.centre_on.is_some();
        let rivals = [
            (is_focused, "balance or centre_on"),
            (self.weight_layer.is_some(), "weight_layer"),
            (self.order == Order::Pooled, "a pooled order"),
            (
                has_file_weights || self.weight != Weight::Position || self.align == Align::Block,
                "align, weight or weights by file",
            ),
        ];
        if let [first, second, ..] =
            Vec::from_iter(rivals.iter().filter(|rival| rival.0).map(|rival| rival.1))[..]
        {
            bail!(
                Config,
                "{first} cannot be combined with {second}, as each decides where windows lie; \
                 keep one"
            );
        }
        if self.order == Order::Pooled && shape.follows_files() {
            bail!(Config, "a pooled order needs a size in pixels, not `all`");
        }
        if self.balance.is_none() && !self.shares.is_empty() {
            bail!(Config, "`shares` needs `balance`, the layer whose classes they are");
        }
        if self.jitter > 0 && !is_focused && self.weight_layer.is_none() {
            bail!(
                Config,
                "`jitter` needs balance, centre_on or weight_layer; other windows have no centre \
                 to leave"
            );
        }
        if self.balance.as_ref().zip(self.centre_on.as_ref()).is_some_and(|(a, b)| a != b) {
            bail!(
                Config,
                "balance and centre_on name different layers; name the same, or only one"
            );
        }
        Ok(())
    }

    fn focus(&self, dataset: &Dataset) -> Result<Option<Focus>> {
        if let Some(name) = &self.weight_layer {
            let measure = Measure::Weights(Measure::with_pixels(dataset, name)?);
            return Focus::on_pixels(dataset, measure, &self.shares, self.jitter).map(Some);
        }
        let Some(name) = self.centre_on.as_ref().or(self.balance.as_ref()) else { return Ok(None) };
        let number = dataset.layer_number(name)?;
        match &dataset.layers()[number] {
            layer if layer.kind == Kind::Mask && self.centre_on.is_none() => {
                Focus::on_pixels(dataset, Measure::Classes(number), &self.shares, self.jitter)
            }
            layer if layer.labels().is_some() => Focus::on_features(
                dataset,
                number,
                self.balance.as_ref().map(|_| &self.shares),
                self.jitter,
            ),
            _ => bail!(
                Config,
                "layer `{name}` has no features to centre on; name a vector layer, or a mask to \
                 balance"
            ),
        }
        .map(Some)
    }
}
